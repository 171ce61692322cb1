#include "engine/ir/shapes/shape_inference.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// `net` makes `y`, which must be `expected`.
void addRow(const char* name, const std::string& net, const std::string& expected, int opset = 21) {
    QTest::newRow(name) << net << expected << opset;
}

void addNarrowFloatRows() {
    const std::string matrices = "weight a float16[1,2] 200 200; weight b float16[2,1] 256 256; ";
    addRow("Gemm scales before rounding", matrices + "y = Gemm<alpha=0.125>(a, b)", "float16[1,1] 12800");
    addRow("FusedMatMul scales before rounding", matrices + "y = com.microsoft.FusedMatMul<alpha=0.125>(a, b)",
           "float16[1,1] 12800");
    addRow("Gemm adds before rounding", matrices + "weight c float16[1] -51200; y = Gemm(a, b, c)",
           "float16[1,1] 51200");
    addRow("Gemm scales its bias", matrices + "weight c float16[1] -51200; y = Gemm<beta=1.5>(a, b, c)",
           "float16[1,1] 25600");
    addRow("Gemm with a bias for each column",
           "weight a float16[2,2] 1 2 3 4; weight c float16[2] 10 20; y = Gemm<transA=1>(a, a, c)",
           "float16[2,2] 20 34 24 40");
    addRow("FusedGemm activates before rounding",
           matrices + "n = Neg(a); y = com.microsoft.FusedGemm<activation=LeakyRelu activation_alpha=0.125>(n, b)",
           "float16[1,1] -12800");
    addRow("Gemm of bfloat16",
           "weight a bfloat16[1,2] 256 1; weight b bfloat16[2,1] 1 1; weight c bfloat16[1] -256; y = Gemm(a, b, c)",
           "bfloat16[1,1] 1");
    addRow("FusedConv adds before rounding",
           "weight x float16[1,1,1] 320; weight z float16[1,1,1] -51200; y = "
           "com.microsoft.FusedConv<activation=Relu>(x, x, , z)",
           "float16[1,1,1] 51200");
    addRow("Einsum of three", matrices + "weight c float16[1] 0.125; y = Einsum<equation=ij,jk,k->i>(a, b, c)",
           "float16[1] 12800");
    const std::string large = "weight p float16[1] 60000; weight n float16[1] -60000; ";
    addRow("Sum of three", large + "y = Sum(p, p, n)", "float16[1] 60000");
    addRow("Mean", large + "y = Mean(p, p)", "float16[1] 60000");
    addRow("BiasAdd", large + "y = com.microsoft.BiasAdd(p, p, n)", "float16[1] 60000");
    addRow("Affine", large + "y = Affine<alpha=2.0 beta=-100000.0>(p)", "float16[1] 20000");
    addRow("tiny slope", "weight x float16[1] -32768; y = LeakyRelu<alpha=7.450580596923828e-9>(x)",
           "float16[1] -0.000244140625");
    addRow("huge alpha", "weight x float16[1] 3; y = Elu<alpha=100000.0>(x)", "float16[1] 3");
    addRow("summed embeddings",
           "weight i int32[1,1] 0; weight e float16[1,2] 60000 -60000; weight g float16[2] 1 1\n"
           "y = com.microsoft.EmbedLayerNormalization(i, , e, e, , g, g)",
           "float16[1,1,2] 2 0");
    const std::string batch = "weight x float16[2,1] 600 -600; weight one float32[1] 1; weight zero float32[1] 0; ";
    addRow("variance past float16", batch + "weight v float32[1] 90000; y = BatchNormalization(x, one, zero, zero, v)",
           "float16[2,1] 2 -2");
    addRow("variance of a batch", batch + "y, m, v = BatchNormalization<training_mode=1>(x, one, zero, zero, one)",
           "float16[2,1] 1 -1");
    addRow("RMS norm with a wider scale",
           "weight x float16[2] 3 4; weight s float32[2] 1 1; y = SimplifiedLayerNormalization<epsilon=0.0>(x, s)",
           "float32[2] 0.84852814 1.1313709");
    addRow("QuantizeLinear divides in float32",
           "weight x float16[1] 200; weight s float16[] 0.3; weight z int16[] 0; y = QuantizeLinear(x, s, z)",
           "int16[1] 667");
}

void addWideTypeRows() {
    addRow("odd float32 exponent", "weight b float16[1] -1; weight e float32[1] 2049; y = Pow(b, e)", "float16[1] -1");
    addRow("odd int32 exponent", "weight b float32[1] -1; weight e int32[1] 16777217; y = Pow(b, e)", "float32[1] -1");
    addRow("int64 exponent", "weight b int32[1] 0; weight e int64[1] 4294967296; y = Pow(b, e)", "int32[1] 0");
    const std::string huge = "weight x uint64[3] 9223372036854775808 3 13835058055282163712; ";
    addRow("ArgMax of uint64", huge + "y = ArgMax(x)", "int64[1] 2");
    addRow("ArgMin of uint64", huge + "y = ArgMin(x)", "int64[1] 1");
    addRow("ReduceMax of uint64", huge + "y = ReduceMax(x)", "uint64[1] 13835058055282163712");
    addRow("ReduceMin of uint64", huge + "y = ReduceMin(x)", "uint64[1] 3");
    addRow("scattered max of uint64", huge + "weight i int64[3] 1 0 2; y = ScatterElements<reduction=max>(x, i, x)",
           "uint64[3] 9223372036854775808 9223372036854775808 13835058055282163712");
    addRow("uint64 to bfloat16", huge + "y = Cast<to=16>(x)", "bfloat16[3] 9223372036854775808 3 13835058055282163712");
    addRow("mean whose sum overflows", "weight x int64[2] 4611686018427387904 4611686018427387904; y = ReduceMean(x)",
           "int64[1] 4611686018427387904");
    addRow("missing value that a double would round",
           "weight x int64[1] 9007199254740992\n"
           "y = ai.onnx.ml.Imputer<replaced_value_int64=9007199254740993 imputed_value_int64s=[7]>(x)",
           "int64[1] 9007199254740992");
    addRow("Scaler of float64", "weight x float64[1] 1000000001; y = ai.onnx.ml.Scaler<offset=[1e9] scale=[1.0]>(x)",
           "float32[1] 1");
    addRow("Clip to the finite", "weight x float16[2] inf -1; weight low float16[] 0; y = Clip(x, low)",
           "float16[2] 65504 0");
}

/// With queries of zeros, the result is the mean of the values that a query sees.
void addAttentionRows() {
    const std::string cached = "weight k float32[1,1,3,1] 0 0 0; weight v float32[1,1,3,1] 1 2 6\n";
    const std::string causal = "y = com.microsoft.MultiHeadAttention<num_heads=1 unidirectional=1>(q, k, v)";
    addRow("one causal query sees all keys", cached + "weight q float32[1,1,1] 0\n" + causal, "float32[1,1,1] 3");
    addRow("two causal queries do not", cached + "weight q float32[1,2,1] 0 0\n" + causal, "float32[1,2,1] 1 1.5");
    const std::string grouped = "com.microsoft.GroupQueryAttention<num_heads=1 kv_num_heads=1";
    addRow("padding of a prompt",
           "weight q float32[1,3,1] 0 0 0; weight v float32[1,3,1] 1 2 6; weight n int32[1] 1; weight t int32[] 3\n"
           "y = " +
               grouped + ">(q, q, v, , , n, t)",
           "float32[1,3,1] 1 1.5 1.5");
    // Position p scales a key by p + 1.
    const std::string rotary =
        "weight x float32[1,2,2] 1 0 1 0; weight cos float32[4,1] 1 2 3 4; weight sin float32[4,1] 0 0 0 0; weight ids "
        "int64[1,2] 1 3\n";
    addRow("a first prompt reads one position id",
           rotary + "weight n int32[1] 1; weight t int32[] 2; o, y = " + grouped +
               " do_rotary=1>(x, x, x, , , n, t, cos, sin, ids)",
           "float32[1,1,2,2] 2 0 3 0");
    addRow("a later prompt reads all",
           rotary +
               "weight p float32[1,1,1,2] 9 9; weight n int32[1] 2; weight t int32[] 3\n"
               "o, y = " +
               grouped + " do_rotary=1>(x, x, x, p, p, n, t, cos, sin, ids)",
           "float32[1,1,3,2] 9 9 2 0 4 0");
    addRow("raw scores have no softcap", "weight x float32[1,1,1,1] 3; o, , , y = Attention<softcap=1.0>(x, x, x)",
           "float32[1,1,1,1] 9", 23);
    addRow("statistics of a skip layer norm",
           "weight x float32[1,1,2] 1 3; weight g float32[2] 1 1; o, m, i = com.microsoft.SkipLayerNormalization(x, x, "
           "g)\n"
           "y = Concat<axis=2>(m, i)",
           "float32[1,1,2] 4 0.5");
}

void addEdgeRows() {
    addRow("quantized mean of a last window",
           "weight x uint8[1,1,3] 40 80 120; weight s float32[] 1; weight z uint8[] 0\n"
           "y = com.microsoft.QLinearAveragePool<kernel_shape=[2] strides=[2] ceil_mode=1 count_include_pad=1>(x, s, "
           "z, s, z)",
           "uint8[1,1,2] 60 60");
    const std::string image = "weight x float32[4,2] 0 1 2 3 4 5 6 7; ";
    addRow("shrinking and enlarging in opset 10", image + "weight s float32[2] 0.75 1.5; y = Resize(x, s)",
           "float32[3,3] 0 0 1 4 4 5 6 6 7", 10);
    addRow("scales that change no size", image + "weight s float32[2] 1.1 1; y = Resize<mode=linear>(x, , s)",
           "float32[4,2] 0 1 2 3 4 5 6 7");
    addRow("backwards to the largest end",
           "weight x float32[3] 1 2 3; weight m int64[1] -1; e = Constant<value_ints=[9223372036854775807]>(); y = "
           "Slice(x, m, e, , m)",
           "float32[3] 3 2 1");
    addRow("reshaping an empty batch", "weight x float32[0,2,4]; weight s int64[2] 0 -1; y = Reshape(x, s)",
           "float32[0,8]");
    addRow("Hardmax of nothing", "weight x float32[3,0]; y = Hardmax(x)", "float32[3,0]");
}

/// Of a Slice of x[size], where `size` is the symbol "n" or a number. The bounds may use `n`, the length of x.
Dim sliceLength(const std::string& size, const std::string& bounds) {
    const Model net = parseNet(fmt::format(
        "input x float32[{}]; n = Shape(x); weight one int64[1] 1; weight three int64[1] 3; weight last int64[1] 9e18\n"
        "back = Neg(one); first = Neg(last); {}; output y",
        size, bounds));
    return inferShapes(net.graph)->type(net.graph->outputs[0])->shape[0];
}

}  // namespace

/// Inputs on which a narrow intermediate, or a near miss of an op's rule, gives another answer than ONNX Runtime's.
class OnnxNumbersTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void computes_data() {
        QTest::addColumn<std::string>("net");
        QTest::addColumn<std::string>("expected");
        QTest::addColumn<int>("opset");
        addNarrowFloatRows();
        addWideTypeRows();
        addAttentionRows();
        addEdgeRows();
    }
    void computes() {
        QFETCH(std::string, net);
        QFETCH(std::string, expected);
        QFETCH(int, opset);
        const Tensor actual = runNet(parseNet(net + "; output y", Format::Onnx, opset))[0];
        VERIFY_CLOSE(actual, parseTensor(expected), 1e-6);
        QVERIFY(actual.dtype() == DType::Float32 || actual == parseTensor(expected));
    }

    void keepsAnExponentThatIsAnInput() {
        const Model net = parseNet("input b float16[1]; input e float32[1]; y = Pow(b, e); output y");
        VERIFY_CLOSE(runNet(net, {{"b", parseTensor("float16[1] -1")}, {"e", parseTensor("float32[1] 2049")}})[0],
                     parseTensor("float16[1] -1"));
    }

    void slicesAgreeAtEverySize_data() {
        QTest::addColumn<std::string>("bounds");
        QTest::newRow("reversed") << std::string("y = Slice(x, back, first, , back)");
        QTest::newRow("reversed from the middle") << std::string("s = Neg(three); y = Slice(x, s, first, , back)");
        QTest::newRow("from n - 1") << std::string("s = Sub(n, one); y = Slice(x, s, last)");
        QTest::newRow("from n - 3") << std::string("s = Sub(n, three); y = Slice(x, s, last)");
        QTest::newRow("up to n - 3") << std::string("e = Sub(n, three); y = Slice(x, first, e)");
        QTest::newRow("back to n - 3") << std::string("e = Sub(n, three); y = Slice(x, last, e, , back)");
        QTest::newRow("from 3 - n") << std::string("s = Sub(three, n); y = Slice(x, s, last)");
    }
    void slicesAgreeAtEverySize() {
        QFETCH(std::string, bounds);
        const Dim formula = sliceLength("n", bounds);
        for (int64_t size = Dim::symbol("n").lowest().value(); size < 8; ++size) {
            COMPARE_TEXT(toString(formula.substituted([&](const std::string&) { return Dim(size); })),
                         toString(sliceLength(std::to_string(size), bounds)));
        }
    }
};

KERF_SUITE(OnnxNumbersTest);
#include "onnx_numbers_test.moc"
