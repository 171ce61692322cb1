#include "engine/api/model_io.h"
#include "engine/transform/optimize.h"
#include "engine/transform/surgery.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/nets.h"
#include "tests/support/rewritten.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

constexpr int caffe2Net = 0;

const std::string image = "input x float32[n,4,6,6]; ";
const std::string matrix = "input x float32[n,4]; ";
const std::string filters = "weight w float32[4,4,3,3]; weight b float32[4]; ";
const std::string statistics =
    "weight s float32[4]; weight t float32[4]; weight m float32[4]; weight v float32[4] 1 2 3 4; ";
const std::string padding = "weight p int64[8] 0 0 1 1 0 0 1 1; q = Pad(";
const std::string layerNorm =
    matrix + statistics +
    "weight two float32[] 2; weight e float32[] 0.001; a = ReduceMean<axes=[-1]>(x); d = Sub(x, a);"
    "p = Pow(d, two); q = ReduceMean<axes=[-1]>(p); r = Add(q, e); u = Sqrt(r); z = Div(d, u);"
    "f = Mul(z, s); y = Add(f, t)";
const std::string gelu = matrix +
                         "weight r float32[] 1.4142135; weight one float32[] 1; weight half float32[] 0.5;"
                         "a = Div(x, r); b = Erf(a); c = Add(b, one); d = Mul(x, c); y = Mul(d, half)";

void row(const char* name, int opset, const std::string& net, const char* ops) {
    QTest::newRow(name) << opset << QString::fromStdString(net + "; output y") << QString(ops);
}

void addLayerRows() {
    row("BatchNorm, scale and shift fold into Conv", 17,
        image + filters + statistics +
            "weight k float32[4,1,1]; c = Conv(x, w); d = BatchNormalization(c, s, t, m, v);"
            "e = Mul(k, d); y = Sub(k, e)",
        "Conv");
    row("BatchNorm folds into a grouped ConvTranspose", 17,
        image + statistics +
            "weight w float32[4,2,3,3]; c = ConvTranspose<group=2>(x, w); y = BatchNormalization(c, s, t, m, v)",
        "ConvTranspose");
    row("a Conv that others read stays", 17,
        image + filters + statistics + "c = Conv(x, w, b); d = BatchNormalization(c, s, t, m, v); y = Add(c, d)",
        "Conv BatchNormalization Add");
    row("a scale along the width stays", 17, image + filters + "c = Conv(x, w); y = Mul(c, b)", "Conv Mul");
    row("a scale folds into BatchNorm", 17,
        image + statistics + "weight k float32[4,1,1]; d = BatchNormalization(x, s, t, m, v); y = Mul(d, k)",
        "BatchNormalization");
    row("BatchNorm folds into Gemm", 17,
        "input x float32[n,3]; weight w float32[4,3]; " + statistics +
            "g = Gemm<transB=1 beta=0.5>(x, w); y = BatchNormalization(g, s, t, m, v)",
        "Gemm");
    row("a scale folds into a 16-bit Gemm", 17,
        "input x float16[n,2]; weight w float16[2,2] 1 2 3 4; weight b float16[2] 1 2; weight s float16[2] 2 4\n"
        "g = Gemm(x, w, b); y = Mul(g, s)",
        "Gemm");
    row("scales merge", 17, matrix + statistics + "a = Mul(x, s); b = Add(a, t); c = Div(b, v); y = Neg(c)", "Mul Add");
    row("a rounding trick stays", 17, matrix + "weight k float32[] 12582912; a = Add(x, k); y = Sub(a, k)", "Add Sub");
    row("Pad folds into Conv", 17, image + filters + padding + "x, p); y = Conv<pads=[1 0 1 0]>(q, w)", "Conv");
    row("Pad folds into AveragePool", 17, image + padding + "x, p); y = AveragePool<kernel_shape=[3 3]>(q)",
        "AveragePool");
    row("zeros before MaxPool stay", 17, image + padding + "x, p); y = MaxPool<kernel_shape=[3 3]>(q)", "Pad MaxPool");
    row("zeros after Relu fold into MaxPool", 17,
        image + "r = Relu(x);" + padding + "r, p); y = MaxPool<kernel_shape=[3 3]>(q)", "Relu MaxPool");
    row("a pool that rounds up keeps its Pad", 17,
        image + padding + "x, p); y = AveragePool<kernel_shape=[3 3] strides=[2 2] ceil_mode=1>(q)", "Pad AveragePool");
    row("MatMul and Add become Gemm", 17,
        matrix + "input w float32[3,4]; weight b float32[3]; t = Transpose(w); m = MatMul(x, t); y = Add(b, m)",
        "Gemm");
    row("an Add that broadcasts the product stays", 17,
        "input x float32[1,4]; weight w float32[4,3]; weight b float32[5,3]; m = MatMul(x, w); y = Add(m, b)",
        "MatMul Add");
    row("LayerNorm", 17, layerNorm, "LayerNormalization");
    row("no LayerNorm before opset 17", 16, layerNorm, "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add");
    row("Gelu", 20, gelu, "Gelu");
    row("no Gelu before opset 20", 17, gelu, "Div Erf Add Mul Mul");
    row("Gelu by tanh", 20,
        matrix +
            "weight k float32[] 0.044715; weight r float32[] 0.7978846; weight one float32[] 1; weight half float32[] "
            "0.5;"
            "a = Mul(k, x); b = Mul(x, a); c = Mul(x, b); d = Add(x, c); e = Mul(r, d); f = Tanh(e); g = Add(one, f);"
            "h = Mul(half, g); y = Mul(x, h)",
        "Gelu");
    row("HardSwish", 14, matrix + "g = HardSigmoid<alpha=0.16666667 beta=0.5>(x); y = Mul(x, g)", "HardSwish");
    row("HardSwish before its opset", 13,
        matrix +
            "weight zero float32[] 0; weight three float32[] 3; weight six float32[] 6;"
            "a = Add(x, three); c = Clip(a, zero, six); m = Mul(x, c); y = Div(m, six)",
        "HardSigmoid Mul");
    row("HardSwish that clips to 2", 14,
        matrix +
            "weight zero float32[] 0; weight one float32[] 1; weight two float32[] 2; weight three float32[] 3;"
            "d = Div(x, three); s = Add(d, one); g = Clip(s, zero, two); m = Mul(x, g); y = Div(m, two)",
        "HardSwish");
    row("a gate with a slope is no Swish", 24,
        matrix + "weight k float32[] 1.702; m = Mul(x, k); g = Sigmoid(m); y = Mul(x, g)", "Mul Sigmoid Mul");
    row("Swish", 24, matrix + "g = Sigmoid(x); y = Mul(x, g)", "Swish");
    row("no Swish where ONNX Runtime cannot load it", 25, matrix + "g = Sigmoid(x); y = Mul(x, g)", "Sigmoid Mul");
    row("another slope is no HardSwish", 14, matrix + "g = HardSigmoid(x); y = Mul(x, g)", "HardSigmoid Mul");
    row("zero states go", 17,
        "input x float32[5,2,3]; weight w float32[1,4,3]; weight r float32[1,4,4]; weight s int64[3] 1 2 4;"
        "h = ConstantOfShape(s); y = RNN<hidden_size=4>(x, w, r, , , h)",
        "RNN");
}

void addMovementRows() {
    row("constants fold", 17, matrix + statistics + "a = Exp(s); b = Mul(a, t); y = Max(x, b)", "Max");
    row("a large Tile stays", 17,
        "input x float32[1]; weight w float32[4]; weight r int64[1] 100000; t = Tile(w, r); y = Max(x, t)", "Tile Max");
    row("a dequantized weight stays", 17,
        matrix + "weight w int8[4]; weight s float32[] 0.5; d = DequantizeLinear(w, s); y = Max(x, d)",
        "DequantizeLinear Max");
    row("random ops are neither folded nor merged", 17,
        "a = RandomUniform<shape=[2]>(); b = RandomUniform<shape=[2]>(); y = Sub(a, b)",
        "RandomUniform RandomUniform Sub");
    row("dead code and no-ops go", 17,
        matrix +
            "weight one float32[] 1; a = Dropout(x); dead = Exp(a); b = Cast<to=1>(a); c = Relu(b); d = Mul(c, one); y "
            "= Identity(d)",
        "Relu");
    row("an output that is an input keeps its Identity", 17, matrix + "a = Identity(x); y = Identity(a)", "Identity");
    row("a zero that broadcasts stays", 17, "input x float32[1]; weight z float32[2] 0 0; y = Add(x, z)", "Add");
    row("common subexpressions merge", 17, matrix + "a = Exp(x); b = Exp(x); c = Tanh(a); d = Tanh(b); y = Max(c, d)",
        "Exp Tanh Max");
    row("other attributes keep ops apart", 17, matrix + "a = LeakyRelu(x); b = LeakyRelu<alpha=0.5>(x); y = Min(a, b)",
        "LeakyRelu LeakyRelu Min");
    row("shape arithmetic folds and stays dynamic", 17,
        "input x float32[n,s,6]; weight i int64[2] 0 1; weight k int64[2] 2 3; a = Shape(x); b = Gather(a, i);"
        "c = Concat<axis=0>(b, k); y = Reshape(x, c)",
        "Reshape");
    row("two swapped dynamic dims need their arithmetic", 17,
        "input x float32[n,s]; weight i int64[2] 1 0; a = Shape(x); b = Gather(a, i); y = Reshape(x, b)",
        "Shape Gather Reshape");
    row("a computed shape keeps its -1", 17,
        "input x float32[n,s,6]; weight i int64[1] 0; weight k int64[1] -1; a = Shape(x); b = Gather(a, i);"
        "c = Concat<axis=0>(b, k); y = Reshape(x, c)",
        "Reshape");
    row("dims that are named alike may differ", 17,
        "input x float32[n,n]; s = Shape(x); t = Transpose(x); y = Reshape(t, s)", "Shape Transpose Reshape");
    row("a dynamic dim may be 0", 17, matrix + "weight zero int64[] 0; s = Size(x); y = Equal(s, zero)", "Size Equal");
    row("the other dims of an empty tensor need not be 1", 11,
        "input x float32[n,0]; weight s int64[2] -1 1; a = Reshape(x, s); y = Squeeze<axes=[1]>(a)", "Reshape Squeeze");
    row("Reshapes merge across Relu", 11, image + "a = Flatten(x); b = Relu(a); y = Unsqueeze<axes=[1]>(b)",
        "Relu Reshape");
    row("Transposes merge", 17,
        "input x float32[3,3,3]; a = Transpose<perm=[1 0 2]>(x); y = Transpose<perm=[0 2 1]>(a)", "Transpose");
    row("Transposes cancel across Tanh", 17,
        image + "a = Transpose<perm=[0 2 3 1]>(x); b = Tanh(a); y = Transpose<perm=[0 3 1 2]>(b)", "Tanh");
    row("a reduction keeps its dims", 11, image + "a = ReduceMean<axes=[1] keepdims=0>(x); y = Unsqueeze<axes=[1]>(a)",
        "ReduceMean");
    row("a reduction drops its dims", 11, image + "a = ReduceL2<axes=[2 3]>(x); y = Flatten(a)", "ReduceL2");
    row("a Cast that loses nothing merges", 17, matrix + "a = Cast<to=11>(x); y = Cast<to=6>(a)", "Cast");
    row("a Cast through integers stays", 17, matrix + "a = Cast<to=6>(x); y = Cast<to=1>(a)", "Cast Cast");
    row("Slices merge", 9,
        image + "a = Slice<axes=[2] starts=[1] ends=[5]>(x); y = Slice<axes=[2 3] starts=[1 2] ends=[3 9]>(a)",
        "Slice");
    row("Slices become a Split", 9,
        matrix +
            "a = Slice<axes=[1] starts=[2] ends=[4]>(x); b = Slice<axes=[1] starts=[0] ends=[2]>(x); y = Sub(a, b)",
        "Split Sub");
    row("Concats merge", 17, matrix + "r = Relu(x); a = Concat<axis=1>(x, r); y = Concat<axis=-1>(r, a)",
        "Relu Concat");
    row("a Concat undoes a Split", 11, matrix + "a, b = Split<axis=1>(x); c = Concat<axis=1>(a, b); y = Exp(c)", "Exp");
    row("an Expand before Add goes", 17, matrix + "input z float32[4]; s = Shape(x); e = Expand(z, s); y = Add(x, e)",
        "Add");
}

void addDimRows() {
    const std::string namesakes = "input a float32[n,2]; input b float32[n,2]; s = Shape(a); t = Shape(b);";
    row("dims of one name may differ", 17, namesakes + "y = Concat<axis=0>(s, t)", "Shape Shape Concat");
    row("dims that a Concat joins are equal", 17,
        namesakes + "c = Concat<axis=1>(a, b); m = ReduceSum(c); u = Add(s, t); f = Cast<to=1>(u); y = Add(m, f)",
        "Shape Concat ReduceSum Add Cast Add");
    row("one of two namesakes may broadcast", 17, namesakes + "e = Expand(a, t); y = Concat<axis=0>(e, a)",
        "Shape Expand Concat");
    row("a computed 0 would keep the input's dim", 17,
        "input x float32[3,n,2]; weight i int64[1] 1; weight k int64[1] -1; a = Shape(x); b = Gather(a, i);"
        "c = Concat<axis=0>(b, k); y = Reshape(x, c)",
        "Shape Gather Concat Reshape");
    row("a name is no sum", 17,
        "input a float32[past]; input b float32[past+1]; s = Shape(a); t = Shape(b); y = Sub(t, s)", "Shape Shape Sub");
}

void addRoundingRows() {
    const std::string resampled =
        matrix + "weight a float32[] 16000; weight b float32[] 44100; p = Mul(x, a); q = Div(p, b);";
    row("scales before Relu merge", 17, resampled + "y = Relu(q)", "Mul Relu");
    row("scales before Ceil stay", 17, resampled + "r = Relu(q); t = Transpose(r); y = Ceil(t)",
        "Mul Div Relu Transpose Ceil");
    row("scales before an integer Cast stay", 17, resampled + "y = Cast<to=7>(q)", "Mul Div Cast");
    row("scales before a comparison stay", 17, resampled + "y = Less(q, x)", "Mul Div Less");
    row("scales before a product and Floor stay", 17,
        resampled + "weight w float32[4,4]; m = MatMul(q, w); y = Floor(m)", "Mul Div MatMul Floor");
    row("the shape of a value does not turn on its rounding", 17,
        resampled + "z = Tanh(q); s = Size(z); c = Cast<to=1>(s); f = Sqrt(c); g = Floor(f); y = Add(z, g)",
        "Mul Tanh Size Cast Sqrt Floor Add");
    const std::string product = matrix + "weight w float32[4,4]; weight k float32[4]; m = MatMul(x, w);";
    row("a scale between a product and Round stays", 17, product + "s = Mul(m, k); y = Round(s)", "MatMul Mul Round");
    row("a Neg before Round is exact", 17, product + "s = Neg(m); y = Round(s)", "MatMul Round");
    row("a bias between a product and Round stays", 17, product + "s = Add(m, k); y = Round(s)", "MatMul Add Round");
    row("a layer hides the rounding of the one before", 17,
        product + "weight u float32[4,4]; s = Mul(m, k); o = MatMul(s, u); y = Less(o, x)", "MatMul MatMul Less");
    row("a Gelu before Floor stays", 20, gelu.substr(0, gelu.rfind("y =")) + "g = Mul(d, half); y = Floor(g)",
        "Div Erf Add Mul Mul Floor");
    row("a constant that turns on the runtime's Log stays", 17,
        matrix + "weight k float32[4] 1 2 4 8; l = Log(k); f = Floor(l); y = Max(x, f)", "Log Floor Max");
    row("an exact constant folds through Floor", 17,
        matrix + "weight k float32[4] 1 2 4 8; l = Sqrt(k); f = Floor(l); y = Max(x, f)", "Max");

    const auto halfProduct = [](const char* weights, const char* factor) {
        return fmt::format(
            "input x float16[n,2]; weight w float16[2,2] {}; weight k float16[2] {};"
            "m = MatMul(x, w); y = Mul(m, k)",
            weights, factor);
    };
    row("a scale folds into float16", 17, halfProduct("1 2 3 4", "0.5 2"), "MatMul");
    row("a column would underflow float16", 17, halfProduct("1 0.001 3 0.002", "1 0.0001"), "MatMul Mul");
    row("a weight would overflow float16", 17, halfProduct("1 300 3 4", "1 300"), "MatMul Mul");
}

void addCaffe2Rows() {
    row("Caffe2: channels last", caffe2Net,
        "input x float32[n,4,4,4]; weight w float32[4,3,3,4]; " + statistics +
            "c = Conv<kernel=3 order=NHWC>(x, w); c = SpatialBN<is_test=1 order=NHWC>(c, s, t, m, v); y = Relu(c)",
        "Conv Relu");
    row("Caffe2: legacy broadcast", caffe2Net,
        image + filters + statistics +
            "c = Conv<kernel=3>(x, w, b); c = Mul<broadcast=1 axis=1>(c, s); y = Add<broadcast=1>(c, t)",
        "Conv Add");
    row("Caffe2: Scale folds into FC", caffe2Net,
        image + "weight w float32[4,144]; weight b float32[4]; f = FC(x, w, b); y = Scale<scale=2.5>(f)", "FC");
    row("Caffe2: MatMul and Add", caffe2Net,
        matrix + "weight w float32[3,4]; weight b float32[3]; m = MatMul<trans_b=1>(x, w); y = Add(m, b)", "FC");
    row("Caffe2: PadImage", caffe2Net, image + filters + "p = PadImage<pad=1>(x); y = Conv<kernel=3 pad=1>(p, w, b)",
        "Conv");
    row("Caffe2: Dropout and layouts", caffe2Net,
        image + "a = NCHW2NHWC(x); a, mask = Dropout<is_test=1>(a); a = Relu(a); y = NHWC2NCHW(a)", "Relu");
    row("Caffe2: copies between devices stay", caffe2Net,
        matrix + "a = CopyCPUToGPU(x); b = Relu(a); y = CopyGPUToCPU(b)", "CopyCPUToGPU Relu CopyGPUToCPU");
    row("Caffe2: a Transpose becomes a flag", caffe2Net,
        image + "t = Transpose<axes=[0 1 3 2]>(x); y = BatchMatMul(x, t)", "BatchMatMul");
    row("Caffe2: Swish", caffe2Net, matrix + "g = Sigmoid(x); y = Mul(x, g)", "Swish");
}

Model withBranches(const std::string& net, const std::string& thenNet, const std::string& elseNet) {
    return withNestedNet(withNestedNet(parseNet(net), "y", "then_branch", thenNet), "y", "else_branch", elseNet);
}

OptimizeOptions with(const char* pass, ShapeHints shapes = {}) {
    OptimizeOptions options{.shapes = std::move(shapes)};
    options.passes.push_back(passNamed(pass));
    return options;
}

/// Also at each step on the way, and after saving.
void checkOptimizes(const Model& model, const std::string& ops, const OptimizeOptions& options = {}) {
    const Optimization result = optimize(model, options);
    COMPARE_TEXT(opTypes(*result.model.graph), ops);
    for (size_t count = 1; count < result.rewrites.size(); ++count)
        COMPARE_TEXT(mismatchOf(model, result.upTo(count).model), "");
    const Model saved = savedAndLoaded(result.model);
    COMPARE_TEXT(mismatchOf(model, saved), "");
    QCOMPARE(optimize(saved).rewrites.size(), size_t{0});
}

}  // namespace

class PassesTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void rewrites_data() {
        QTest::addColumn<int>("opset");
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("ops");
        addLayerRows();
        addMovementRows();
        addDimRows();
        addRoundingRows();
        addCaffe2Rows();
    }

    void rewrites() {
        QFETCH(int, opset);
        QFETCH(QString, net);
        QFETCH(QString, ops);
        checkOptimizes(parseNet(net.toStdString(), opset == caffe2Net ? Format::Caffe2 : Format::Onnx, opset),
                       ops.toStdString());
    }

    void keepsEveryOutputName() {
        const Model model =
            parseNet(matrix + "r = Relu(x); a = Identity(r); b = Identity(r); c = Identity(x); output c, a, b");
        const GraphPtr graph = savedAndLoaded(optimize(model).model).graph;
        std::string names;
        for (const ValueId output : graph->outputs) names += graph->values[output].source;
        COMPARE_TEXT(names, "cab");
        checkOptimizes(model, "Relu Identity Identity");
    }

    void rewritesInsideBranchesAndRenamesTheirCaptures() {
        checkOptimizes(
            withBranches(
                image +
                    "input c bool[]; weight w float32[4,4,1,1]; r = Relu(x); alias = Identity(r); y = If(c); output y",
                "input alias; input w; a = Conv(alias, w); b = Neg(a); output b",
                "input alias; input r; d = Exp(alias); e = Exp(r); f = Add(d, e); output f"),
            "Relu If{Conv}{Exp Add}");
    }

    void keepsTheRoundingOfWhatABranchFloors() {
        const std::string net = matrix +
                                "input c bool[]; weight a float32[] 3; weight b float32[] 7;"
                                "p = Mul(x, a); q = Div(p, b); y = If(c); output y";
        checkOptimizes(withBranches(net, "input q; f = Floor(q); output f", "input q; g = Abs(q); output g"),
                       "Mul Div If{Floor}{Abs}");
    }

    void keepsACaptureThatALoopInputShadows() {
        const std::string body = onnxValue("input", "i", "int64[]") + onnxValue("input", "go", "bool[]") +
                                 onnxValue("input", "state", "float32[2]") + onnxValue("output", "more", "bool[]") +
                                 onnxValue("output", "next", "float32[2]") + onnxNode("Identity", "go", "more") +
                                 onnxNode("Add", "state,alias", "next");
        const ScratchFolder folder;
        const Model model = loadModel(writeOnnx(
            folder / "net.onnx", onnxValue("input", "state", "float32[2]") + onnxValue("output", "y", "float32[2]") +
                                     "initializer { name: 'count' data_type: 7 int64_data: 3 } " +
                                     onnxNode("Identity", "state", "alias") +
                                     onnxNode("Loop", "count,-,state", "y", onnxNested("body", body))));
        const Model optimized = savedAndLoaded(optimize(model).model);
        COMPARE_TEXT(opTypes(*optimized.graph), "Loop{Identity Add}");
        VERIFY_CLOSE(runNet(optimized, {{"state", parseTensor("float32[2] 1 2")}})[0], parseTensor("float32[2] 4 8"));
    }

    void inlinesABranchThatShapesDecide() {
        checkOptimizes(
            withBranches(matrix + "weight i int64[] 1; weight four int64[] 4; s = Shape(x); d = Gather(s, i);"
                                  "c = Equal(d, four); y = If(c); output y",
                         "input x; a = Exp(x); b = Tanh(a); output b", "input x; a = Abs(x); output a"),
            "Exp Tanh");
    }

    void rewritesInsideCaffe2Branches() {
        const std::string branches = R"(
            op { type: "If" input: "c" output: "y"
                 arg { name: "then_net" n { op { type: "Scale" input: "x" output: "t" arg { name: "scale" f: 2 } }
                                            op { type: "Negative" input: "t" output: "y" } } }
                 arg { name: "else_net" n { op { type: "Copy" input: "x" output: "t" }
                                            op { type: "Tanh" input: "t" output: "y" } } } }
            external_input: "x" external_output: "y")";
        const ScratchFolder folder;
        const auto netWith = [&](const std::string& head) {
            writeFile(folder / "predict_net.pbtxt", head + branches);
            return setInputShapes(loadModel(folder.path()), parseShapeHints("x,2,3"));
        };
        checkOptimizes(netWith(R"(external_input: "c")"), "If{Mul}{Tanh}");
        checkOptimizes(netWith(R"(op { type: "GivenTensorBoolFill" output: "c" arg { name: "values" ints: 0 } })"),
                       "Tanh");
    }

    void foldsAnOverridableWeightOnlyOnRequest() {
        Model model = parseNet(matrix + "weight gain float32[4]; e = Exp(gain); y = Max(x, e); output y");
        Graph graph = *model.graph;
        graph.inputs.push_back(graph.findValue("gain"));
        model.graph = std::make_shared<const Graph>(graph);
        QCOMPARE(optimize(model).model.graph, model.graph);
        VERIFY_CONTAINS(optimize(model).notes.at(0), "freeze-initializers");
        checkOptimizes(model, "Max", with("freeze-initializers"));
    }

    void fixesShapesOnlyOnRequest() {
        const Model model = parseNet(matrix + "s = Shape(x); y = Cast<to=1>(s); output y");
        const ShapeHints hints = parseShapeHints("x,3,4");
        COMPARE_TEXT(opTypes(*optimize(model, {.shapes = hints}).model.graph), "Shape Cast");
        const Model fixed = optimize(model, with("fix-shapes", hints)).model;
        COMPARE_TEXT(opTypes(*fixed.graph), "");
        VERIFY_CLOSE(runNet(savedAndLoaded(fixed))[0], parseTensor("float32[2] 3 4"));
    }

    void storesWeightsAsHalfOnRequest() {
        const Model model = parseNet("input x float32[2,64]; weight w float32[64,64]; y = MatMul(x, w); output y");
        checkOptimizes(model, "Cast MatMul", with("fp16-weights"));
        QCOMPARE(totalsOf(*inferShapes(optimize(model, with("fp16-weights")).model.graph)).weightBytes, 64 * 64 * 2);
    }

    void keepsInFloat32WhatHalfCannotHold() {
        const auto opsWith = [](const std::function<float(int)>& element) {
            Model model = parseNet("input x float32[2,64]; weight w float32[64,64]; y = MatMul(x, w); output y");
            std::vector<float> values(64 * 64);
            for (int i = 0; i < 64 * 64; ++i) values[i] = element(i);
            Graph graph = *model.graph;
            graph.values[graph.findValue("w")].weight = std::make_shared<Weight>(Tensor::of({64, 64}, values));
            model.graph = std::make_shared<const Graph>(std::move(graph));
            return opTypes(*optimize(model, with("fp16-weights")).model.graph);
        };
        COMPARE_TEXT(opsWith([](int i) { return i == 5 ? 1e-9F : 0.3F; }), "Cast MatMul");
        COMPARE_TEXT(opsWith([](int i) { return i == 5 ? 1e5F : 0.3F; }), "MatMul");
        COMPARE_TEXT(opsWith([](int i) { return i % 64 == 5 ? 1e-9F : 0.3F; }), "MatMul");
        COMPARE_TEXT(opsWith([](int i) { return i / 64 == 5 ? 3e-7F : 0.3F; }), "MatMul");
    }

    void sharesEqualWeights() {
        const Model model =
            parseNet(matrix +
                     "weight a float32[4] 1 2 3 4; weight b float32[4] 1 2 3 4; weight c float32[4] 1 2 3 5;"
                     "y = Max(x, a, b, c); output y");
        QCOMPARE(totalsOf(*inferShapes(optimize(model).model.graph)).weightBytes, 32);
    }

    void leavesANetThatUpdatesItsWeights() {
        const Model model =
            parseNet("input x float32[4]; weight h float32[4]; h = Add(h, x); a = Copy(h); y = Relu(a); output y",
                     Format::Caffe2);
        QCOMPARE(optimize(model).model.graph, model.graph);
        VERIFY_CONTAINS(optimize(model).notes.at(0), "keeps state");
    }

    void shortensALongChain() {
        std::string net = "input t0 float32[2,3];";
        for (int i = 0; i < 3000; ++i) net += fmt::format("t{} = Transpose(t{});", i + 1, i);
        COMPARE_TEXT(opTypes(*optimize(parseNet(net + "y = Relu(t3000); output y")).model.graph), "Relu");
    }
};

KERF_SUITE(PassesTest);
#include "passes_test.moc"
