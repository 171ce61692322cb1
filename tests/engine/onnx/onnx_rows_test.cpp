#include "engine/ir/shapes/shape_inference.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

void addRow(const char* name, const std::string& net, const std::string& expected = {}, int opset = 17) {
    QTest::newRow(name) << net << expected << opset;
}

void addColumns() {
    QTest::addColumn<std::string>("net");
    QTest::addColumn<std::string>("expected");
    QTest::addColumn<int>("opset");
}

Model netOfRow(const std::string& outputs) {
    QFETCH(std::string, net);
    QFETCH(int, opset);
    return parseNet(net + "; output " + outputs, Format::Onnx, opset);
}

}  // namespace

/// What ONNX's node tests leave out: symbolic shapes, old opsets, and the other domains.
class OnnxRowsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void infersSymbolicShapes_data() {
        addColumns();
        const std::string x = "input x float32[batch,seq,8]; weight one int64[1] 1; weight zero int64[1] 0; ";
        addRow("slice to the end", x + "weight e int64[1] 9e18; y = Slice(x, one, e, one)",
               "float32[batch,max(seq-1,0),8]");
        addRow("slice backwards", x + "m = Neg(one); weight e int64[1] -9e18; y = Slice(x, m, e, one, m)",
               "float32[batch,seq,8]");
        addRow("last step", x + "m = Neg(one); weight e int64[1] 9e18; y = Slice(x, m, e, one)",
               "float32[batch,min(seq,1),8]");
        addRow("slice by data", x + "input e int64[1]; weight two int64[1] 2; y = Slice(x, zero, e, two)",
               "float32[batch,seq,?1]");
        addRow("range", x + "s = Shape(x); n = Gather(s, one); y = Range(zero, n, one)", "int64[seq]");
        addRow("resize", x + "weight s float32[3] 1 0.5 2; y = Resize(x, , s)", "float32[batch,seq/2,16]");
        addRow("einsum", x + "y = Einsum<equation=bqd,bkd->bqk>(x, x)", "float32[batch,seq,seq]");
        addRow("lstm",
               x + "weight w float32[2,12,8]; weight r float32[2,12,3]; y = LSTM<direction=bidirectional layout=1>(x, "
                   "w, r)",
               "float32[batch,seq,2,3]");
        addRow("attention with a cache",
               x + "input p float32[batch,2,past,4]; o, y = Attention<q_num_heads=2 kv_num_heads=2 is_causal=1>(x, x, "
                   "x, , p, p)",
               "float32[batch,2,past+seq,4]", 23);
        addRow("squeeze of unknown rank", x + "y = Squeeze(x)", "depends on whether batch is 1");
        addRow("unknown attribute", x + "y = Relu<strength=2>(x)", "attribute \"strength\"");
        addRow("unknown mode", x + "y = Gelu<approximate=fast>(x)", "approximate is \"fast\"", 20);
    }
    void infersSymbolicShapes() {
        QFETCH(std::string, expected);
        const ShapesPtr shapes = inferShapes(netOfRow("y").graph);
        const TensorType* type = shapes->type(shapes->graph->outputs[0]);
        VERIFY_CONTAINS(type ? toString(*type) : shapes->problems.at(0).message, expected);
    }

    void computes_data() {
        addColumns();
        const std::string x = "weight x float32[2,2] 1 4 3 2; ";
        addRow("softmax over a flattened tail", "weight x float32[1,2,2] 0 0 0 0; y = Softmax(x)",
               "float32[1,2,2] .25 .25 .25 .25", 11);
        addRow("slice by attributes", x + "y = Slice<starts=[1] ends=[9] axes=[1]>(x)", "float32[2,1] 4 2", 9);
        addRow("broadcast from an axis", x + "weight b float32[2] 10 20; y = Add<broadcast=1 axis=0>(x, b)",
               "float32[2,2] 11 14 23 22", 6);
        addRow("clip by attributes", x + "y = Clip<max=2.5>(x)", "float32[2,2] 1 2.5 2.5 2", 7);
        addRow("pad by attributes", x + "y = Pad<pads=[0 -1 0 1] value=9.0>(x)", "float32[2,2] 4 9 2 9", 7);
        addRow("linear upsample", x + "y = Upsample<scales=[1.0 2.0] mode=linear>(x)",
               "float32[2,4] 1 2.5 4 4 3 2.5 2 2", 7);
        addRow("lengths of a recurrent layer",
               "weight x float32[2,2,1] 1 1 1 1; weight w float32[1,1,1] 1; weight n int32[2] 2 1\n"
               "y = RNN<activations=[Relu] direction=reverse>(x, w, w, , n)",
               "float32[2,1,2,1] 2 1 1 0");
        addRow("4-bit weights",
               "weight a float32[1,2] 1 10; weight b uint8[1,1,8] 169 0 0 0 0 0 0 0; weight s float32[1] 0.5\n"
               "y = com.microsoft.MatMulNBits<K=2 N=1 bits=4 block_size=16>(a, b, s)",
               "float32[1,1] 10.5");
        addRow("quantized addition",
               "weight a uint8[2] 10 250; weight s float32[] 0.5; weight z uint8[] 4\n"
               "y = com.microsoft.QLinearAdd(a, s, z, a, s, z, s, z)",
               "uint8[2] 16 255");
        addRow("scaler", x + "y = ai.onnx.ml.Scaler<offset=[1.0 2.0] scale=[2.0]>(x)", "float32[2,2] 0 4 4 0");
        addRow("linear classifier",
               x + "y, s = ai.onnx.ml.LinearClassifier<coefficients=[1.0 0 0 1] intercepts=[0.0 0] classlabels_ints=[7 "
                   "9]>(x)",
               "int64[2] 9 7");
        addRow("support vectors",
               x + "y, s = ai.onnx.ml.SVMClassifier<vectors_per_class=[1 1] support_vectors=[0.0 4 4 0] "
                   "coefficients=[1.0 -1] "
                   "rho=[0.0] kernel_type=RBF kernel_params=[0.1 0 0] classlabels_ints=[7 9]>(x)",
               "int64[2] 7 9");
        addRow("undecided support vectors",
               x + "l, y = ai.onnx.ml.SVMClassifier<vectors_per_class=[1 0 0] support_vectors=[0.0 0] "
                   "coefficients=[1.0 1] "
                   "rho=[0.0 0 0] prob_a=[-1.0 -1 -1] prob_b=[0.0 0 0] classlabels_ints=[1 2 3]>(x)",
               "float32[2,3] .333333 .333333 .333333 .333333 .333333 .333333");
        const std::string stump =
            "nodes_treeids=[0 0 0] nodes_nodeids=[0 1 2] nodes_featureids=[1 0 0] nodes_values=[2.0 0 0] "
            "nodes_modes=[BRANCH_LEQ LEAF LEAF] nodes_truenodeids=[1 0 0] nodes_falsenodeids=[2 0 0] ";
        addRow("tree regressor",
               x + "y = ai.onnx.ml.TreeEnsembleRegressor<" + stump +
                   "target_treeids=[0 0] target_nodeids=[1 2] "
                   "target_ids=[0 0] target_weights=[10.0 20] base_values=[1.0] n_targets=1>(x)",
               "float32[2,1] 21 11");
        addRow("tree with one score for two classes",
               x + "l, y = ai.onnx.ml.TreeEnsembleClassifier<" + stump +
                   "class_treeids=[0 0] "
                   "class_nodeids=[1 2] class_ids=[0 0] class_weights=[0.25 1] classlabels_int64s=[7 9]>(x)",
               "float32[2,2] 0 1 .75 .25");
    }
    void computes() {
        QFETCH(std::string, expected);
        VERIFY_CLOSE(runNet(netOfRow("y"))[0], parseTensor(expected));
    }

    void fusedOpsEqualTheirParts_data() {
        addColumns();
        const std::string x =
            "weight x float32[2,3,8]; weight k float32[2,3,8]; weight g float32[8]; weight b float32[8]; ";
        addRow("skip layer norm", x + "y = com.microsoft.SkipLayerNormalization<epsilon=0.01>(x, k, g, b, g)\n"
                                      "s = Sum(x, k, g); z = LayerNormalization<epsilon=0.01>(s, g, b)");
        addRow("fast gelu", x + "y = com.microsoft.FastGelu(x, b); s = Add(x, b); z = Gelu<approximate=tanh>(s)", {},
               20);
        addRow("packed attention",
               x + "weight w float32[8,24]; weight n int32[2] 2 3; weight m bool[2,1,1,3] 1 1 0 1 1 1\n"
                   "y = com.microsoft.Attention<num_heads=2>(x, w, , n); p = MatMul(x, w); q, k, v = Split<axis=2 "
                   "num_outputs=3>(p)\n"
                   "z = Attention<q_num_heads=2 kv_num_heads=2>(q, k, v, m)",
               {}, 23);
        addRow("grouped attention",
               x + "weight v float32[2,3,4]; weight p float32[2,1,2,4]; weight n int32[2] 4 4; weight t int32[] 5\n"
                   "y = com.microsoft.GroupQueryAttention<num_heads=2 kv_num_heads=1>(x, v, v, p, p, n, t)\n"
                   "z = Attention<q_num_heads=2 kv_num_heads=1 is_causal=1>(x, v, v, , p, p)",
               {}, 23);
        addRow("dynamic product",
               x + "weight w int8[8,4]; weight s float32[] 0.5; y = com.microsoft.DynamicQuantizeMatMul(x, w, s)\n"
                   "q, qs, qz = DynamicQuantizeLinear(x); a = DequantizeLinear(q, qs, qz); r = DequantizeLinear(w, s); "
                   "z = MatMul(a, r)");
    }
    void fusedOpsEqualTheirParts() {
        const Tensors results = runNet(netOfRow("y, z"));
        VERIFY_CLOSE(results[0], results[1]);
    }

    void namesAnIndexOutOfRange() {
        VERIFY_ERROR(runNet(parseNet("weight x float32[2,2]; weight i int64[1,2] 0 2; y = GatherND(x, i); output y")),
                     "GatherND \"y\"");
    }

    void documentsEveryOp() {
        QVERIFY2(runKerf({"ops", "--markdown"}).output == readFile(sourceFolder() / "docs/ops.md"),
                 "docs/ops.md is out of date; run: build/bin/kerf ops --markdown > docs/ops.md");
    }
};

KERF_SUITE(OnnxRowsTest);
#include "onnx_rows_test.moc"
