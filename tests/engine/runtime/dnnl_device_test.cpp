#include <random>

#include "engine/runtime/executor.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// Runs the net on dnnl and gives how it differs from cpu, and the labels of its computing steps.
std::pair<std::string, std::string> compareWithCpu(const Model& net, double tolerance = 1e-4, RunOptions options = {},
                                                   bool hasNaN = false) {
    const NamedTensors inputs = drawInputs(*inferShapes(net.graph));
    if (hasNaN) inputs.at("x").span<float>().back() = NAN;
    const Tensors expected = runNet(net, inputs);
    Executor executor(net.graph, {.schedule = scheduleOn(*net.graph, openDevice("dnnl")), .options = options});
    std::vector<TimedStep> steps;
    std::string differences, labels;
    for (int run = 0; run < 2; ++run) {
        const Tensors actual = executor.run(executor.inputsFrom(Workspace(inputs)), run == 0 ? nullptr : &steps);
        for (size_t i = 0; i < actual.size(); ++i) differences += differenceOf(actual[i], expected[i], tolerance);
    }
    for (const TimedStep& step : steps)
        labels += step.kind != Step::Kind::Compute ? "" : labels.empty() ? step.label : " " + step.label;
    return {differences, labels};
}

Tensor runOnDnnl(const Model& net, const NamedTensors& inputs, RunOptions options = {}) {
    Executor executor(net.graph, {.schedule = scheduleOn(*net.graph, openDevice("dnnl")), .options = options});
    return executor.run(executor.inputsFrom(Workspace(inputs)))[0];
}

/// Puts `outlier` at one place of x. Gives the first output that dnnl gets wrong, holding those that the outlier leaves
/// alone on cpu to the tolerance of an ordinary run.
std::string spreadOf(float outlier, int64_t place, const Model& net, RunOptions options, double tolerance) {
    const NamedTensors inputs = drawInputs(*inferShapes(net.graph));
    const std::vector<double> ordinary = runNet(net, inputs)[0].toDoubles();
    const std::span<float> x = inputs.at("x").span<float>();
    x[place % x.size()] = outlier;
    const std::vector<double> expected = runNet(net, inputs)[0].toDoubles();
    const std::vector<double> actual = runOnDnnl(net, inputs, options).toDoubles();
    const double scale = std::max(std::ranges::max(ordinary), -std::ranges::min(ordinary));
    for (size_t i = 0; i < actual.size(); ++i) {
        if (actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]))) continue;
        const bool isReached = expected[i] != ordinary[i] && std::isfinite(expected[i]) && std::isfinite(outlier);
        if (std::abs(actual[i] - expected[i]) <= tolerance * (isReached ? std::abs(outlier) : scale)) continue;
        return fmt::format("with {} at {}, element {} is {}, not {}", outlier, place, i, actual[i], expected[i]);
    }
    return {};
}

/// As the processor itself says, so that no fault of dnnl can pass for a lack of the type.
bool processorHasBFloat16() {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512bf16");
#else
    return false;
#endif
}

/// Grows a net of image ops, each reading tensors in whatever layout the ops before it left them.
class RandomImageNet {
public:
    explicit RandomImageNet(int seed) : m_random(seed) {
        m_text = fmt::format("input t0 float32[{},{},{},{}]", pick({1, 1, 2}), pick({3, 16, 32}), pick({1, 7, 12}),
                             pick({5, 12}));
        for (int step = 0; step < 14; ++step) grow();
    }

    std::string text() const {
        return fmt::format("{}; output t{}, t{}, t{}", m_text, m_count - 1, m_count - 3, m_count / 2);
    }

private:
    int64_t pick(const Ints& choices) { return choices[m_random() % choices.size()]; }
    Ints dimsOf(int tensor) const {
        const ShapesPtr shapes = inferShapes(parseNet(m_text).graph);
        return toInts(shapes->type(shapes->graph->findValue(fmt::format("t{}", tensor)))->shape);
    }
    std::string weight(std::string_view type, const Ints& dims, const Ints& values = {}) {
        m_text +=
            fmt::format("; weight w{} {}{} {}", ++m_weights, type, dims, fmt::format("{}", fmt::join(values, " ")));
        return fmt::format("w{}", m_weights);
    }
    std::string ints(const Ints& values) { return weight("int64", {int64_t(values.size())}, values); }

    void grow() {
        const int source = std::max<int>(0, m_count - pick({1, 1, 1, 2, 3}));
        const std::string x = fmt::format("t{}", source);
        const Ints dims = dimsOf(source);
        const int other = std::max<int>(0, source - pick({0, 1, 2}));
        const std::string y = dimsOf(other) == dims ? fmt::format("t{}", other) : x;
        const std::string op = opOn(x, y, dims);
        m_text += fmt::format("; t{} = {}", m_count++, op);
    }

    std::string opOn(const std::string& x, const std::string& y, const Ints& dims) {
        const int64_t channels = dims[1];
        switch (m_random() % 16) {
        case 0:
        case 1:
            return fmt::format("Conv<pads=[1 1 1 1]>({}, {})", x,
                               weight("float32", {pick({channels, 8, 32}), channels, 3, 3}));
        case 2:
            return fmt::format("Conv({}, {}, {})", x, weight("float32", {16, channels, 1, 1}), weight("float32", {16}));
        case 3:
            return fmt::format("Conv<group={} pads=[1 0 1 2] strides=[1 2]>({}, {})", channels, x,
                               weight("float32", {channels, 1, 3, 3}));
        case 4: return fmt::format("{}({})", pick({0, 1}) ? "Relu" : "Neg", x);
        case 5:
            return fmt::format("{}({}, {})", pick({0, 1}) ? "Mul" : "Add",
                               weight("float32", pick({0, 1, 1}) ? Ints{channels, 1, 1} : Ints{dims[3]}), x);
        case 6:
        case 7: return fmt::format("{}({}, {})", pick({0, 1, 1}) ? "Add" : "Max", x, y);
        case 8: return fmt::format("Concat<axis={}>({}, {})", product(dims) > 20000 ? 0 : pick({1, 1, 2, 3}), x, y);
        case 9:
            return fmt::format("{}Pool<kernel_shape=[3 3] pads=[1 1 1 1] strides=[{} 1] ceil_mode=1>({})",
                               pick({0, 1}) ? "Max" : "Average", pick({1, 2}), x);
        case 10:
            return fmt::format("Transpose<perm=[{}]>({})", std::array{"0 2 3 1", "0 3 1 2", "0 1 3 2"}[m_random() % 3],
                               x);
        case 11:
            return fmt::format("Slice({}, {}, {}, {}, {})", x, ints({dims[1] / 2, -1}), ints({dims[1], -100}),
                               ints({1, 3}), ints({1, -1}));
        case 12:
            return fmt::format("Reshape({}, {})", x,
                               ints(pick({0, 1}) ? Ints{0, 0, dims[3], -1} : Ints{0, -1, 1, dims[3]}));
        case 13:
            return fmt::format("Reduce{}<axes=[{}]>({})", pick({0, 1}) ? "Mean" : "Max",
                               std::array{"2 3", "1", "0 2"}[m_random() % 3], x);
        case 14: return fmt::format("Pad({}, {})", x, ints({0, pick({0, 0, 1}), 1, 0, 0, 0, 0, 2}));
        default: return fmt::format("MatMul({}, {})", x, weight("float32", {dims[3], 6}));
        }
    }

    std::mt19937 m_random;
    std::string m_text;
    int m_count = 1;
    int m_weights = 0;
};

}  // namespace

class DnnlDeviceTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() {
        if (!errorOf([] { openDevice("dnnl"); }).empty()) QSKIP("this build has no oneDNN");
    }

    void fuses_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("steps");
        const QString image =
            "input x float32[1,16,6,6]; weight w float32[16,16,1,1]; weight a float32[16]; weight v float32[16] 1 2 3 "
            "4 5 6 7 8 9 1 2 3 4 5 6 7;";
        QTest::newRow("residual block")
            << image + "c = Conv(x, w); n = BatchNormalization(c, a, a, a, v); s = Add(n, x); y = Relu(s)"
            << "Conv+Add+Relu";
        QTest::newRow("a read result stays") << image + "c = Conv(x, w); r = Relu(c); y = Sub(r, c)" << "Conv Relu+Sub";
        const QString conv =
            image + "weight zero float32[] 0; weight three float32[] 3; weight six float32[] 6; c = Conv(x, w);";
        QTest::newRow("Swish") << conv + "g = Sigmoid(c); y = Mul(c, g)" << "Conv+Sigmoid+Mul";
        QTest::newRow("Swish with a slope")
            << conv + "m = Mul(three, c); g = Sigmoid(m); y = Mul(g, c)" << "Conv+Mul+Sigmoid+Mul";
        QTest::newRow("HardSwish") << conv + "h = HardSwish(c); y = Relu(h)" << "Conv+Mul+Add+Max+Min+Mul+Relu";
        QTest::newRow("HardSwish spelled out")
            << conv + "s = Add(c, three); g = Clip(s, zero, six); m = Mul(c, g); y = Div(m, six)"
            << "Conv+Add+Max+Min+Mul+Div";
        QTest::newRow("HardSwish that divides its gate")
            << conv + "s = Add(c, three); g = Clip(s, zero, six); d = Div(g, six); y = Mul(c, d)"
            << "Conv+Add+Max+Min+Div+Mul";
        QTest::newRow("HardSwish that clips to 2")
            << conv +
                   "weight one float32[] 1; weight two float32[] 2; d = Div(c, three); s = Add(d, one);"
                   "g = Clip(s, zero, two); m = Mul(c, g); y = Div(m, two)"
            << "Conv+Div+Add+Max+Min+Mul+Div";
        QTest::newRow("HardSwish that is never divided")
            << conv + "s = Add(c, three); g = Clip(s, zero, six); y = Mul(c, g)" << "Conv+Add+Max+Min+Mul";
        QTest::newRow("Gelu spelled out")
            << conv +
                   "weight r float32[] 1.4142135; weight one float32[] 1; weight half float32[] 0.5; h = Mul(c, half);"
                   "d = Div(c, r); e = Erf(d); g = Add(e, one); y = Mul(h, g)"
            << "Conv+Mul+Div+Erf+Add+Mul";
        QTest::newRow("Sub and Div fold into the weights") << conv + "s = Sub(three, c); y = Div(s, six)" << "Conv";
        QTest::newRow("a gated tensor that is read again stays apart")
            << conv + "n = Neg(c); g = Sigmoid(c); s = Mul(c, g); y = Sub(s, n)" << "Conv Neg+Sigmoid+Mul+Sub";
        QTest::newRow("another gate stays apart")
            << conv + "g = HardSigmoid(c); y = Mul(c, g)" << "Conv Mul+Add+Max+Min+Mul";
        QTest::newRow("a gate that is read twice stays apart")
            << conv + "g = Sigmoid(c); s = Mul(c, g); y = Sub(s, g)" << "Conv Sigmoid Mul+Sub";
        QTest::newRow("bias and activation") << "input x float32[2,3,8]; weight w float32[8,5]; weight b float32[5]; m "
                                                "= MatMul(x, w); s = Add(b, m); y = Tanh(s)"
                                             << "MatMul+Add+Tanh";
        QTest::newRow("spelled-out layer norm")
            << "input x float32[3,40]; weight two float32[] 2; weight e float32[] 0.001; weight g float32[40]; m = "
               "ReduceMean<axes=[-1]>(x); d = Sub(x, m);"
               "p = Pow(d, two); v = ReduceMean<axes=[-1]>(p); s = Add(v, e); r = Sqrt(s); n = Div(d, r); a = Mul(n, "
               "g); y = Add(a, g)"
            << "Normalize+Mul+Add";
        QTest::newRow("RMSNorm by the reciprocal")
            << "input x float32[3,40]; weight e float32[] 0.001; weight g float32[40]; p = Mul(x, x);"
               "v = ReduceMean<axes=[-1]>(p); s = Add(e, v); r = Sqrt(s); i = Reciprocal(r); n = Mul(x, i); y = Mul(g, "
               "n)"
            << "Normalize+Mul";
        QTest::newRow("attention with scaled queries and keys")
            << "input x float32[2,7,8]; input v float32[2,7,3]; weight k float32[] 0.3; t = Transpose<perm=[0 2 "
               "1]>(x); a = Mul(x, k); b = Mul(t, k);"
               "s = MatMul(a, b); p = Softmax(s); y = MatMul(p, v)"
            << "Mul+Mul+MatMul+Softmax+MatMul";
        const QString quantized = "input x uint8[1,16,9]; weight z uint8[] 3; input b int32[8,1]; input s float32[];";
        const QString scaled = "a = Add(c, b); f = Cast<to=1>(a); y = Mul(f, s)";
        QTest::newRow("8-bit weights less a zero point, which no 8-bit kernel takes")
            << quantized + "weight w uint8[8,16,3]; weight wz uint8[] 200; c = ConvInteger(x, w, z, wz);" + scaled
            << "Cast+Sub Conv+Add+Cast+Mul";
        QTest::newRow("concatenation in place")
            << "input x float32[1,4,3]; a = Relu(x); b = Neg(x); y = Concat<axis=1>(a, b)" << "Relu Neg";
    }
    void fuses() {
        QFETCH(QString, net);
        QFETCH(QString, steps);
        const auto [differences, labels] = compareWithCpu(parseNet(net.toStdString() + "; output y"));
        COMPARE_TEXT(differences, "");
        COMPARE_TEXT(labels, steps.toStdString());
    }

    void matchesCpu_data() {
        QTest::addColumn<QString>("net");
        QTest::newRow("grouped transposed convolution")
            << "input x float32[2,4,5,5]; weight w float32[4,3,3,3]; weight k float32[6,1,1]; c = "
               "ConvTranspose<group=2 strides=[2 2] pads=[1 0 1 0] output_padding=[1 1]>(x, w); y = Mul(c, k)";
        QTest::newRow("a gate after more than the kernel takes")
            << "input x float32[1,16,4,4]; input r float32[1,16,8,8]; weight w float32[16,16,2,2];"
               "c = ConvTranspose<strides=[2 2]>(x, w); s = Add(c, r); y = HardSwish(s)";
        QTest::newRow("a residual after a gate") << "input x float32[1,16,6,6]; weight w float32[16,16,1,1]; c = "
                                                    "Conv(x, w); g = Sigmoid(c); s = Mul(c, g); y = Add(s, x)";
        QTest::newRow("a gate after a product")
            << "input x float32[2,5,16]; weight w float32[16,24]; m = MatMul(x, w); g = Sigmoid(m); y = Mul(m, g)";
        QTest::newRow("dilated 1-d convolution")
            << "input x float32[1,4,30]; weight w float32[6,2,3]; y = Conv<group=2 dilations=[3] strides=[2]>(x, w)";
        QTest::newRow("Winograd") << "input x float32[1,64,30,30]; weight w float32[64,64,3,3]; c = Conv<pads=[1 1 1 "
                                     "1]>(x, w); s = Add(c, x); y = Relu(s)";
        QTest::newRow("one function twice with other parameters")
            << "input x float32[1,16,6,6]; weight w float32[16,16,1,1]; weight a float32[] 0.5; weight b float32[] 3; "
               "c = Conv(x, w); l = LeakyRelu<alpha=0.1>(c);"
               "m = Mul(l, a); t = Max(m, a); s = Sub(t, b); u = Min(s, a); y = LeakyRelu<alpha=0.7>(u)";
        QTest::newRow("dense block")
            << "input x float32[1,16,6,6]; weight w float32[16,16,1,1]; weight v float32[16,32,1,1]; a = Conv(x, w); b "
               "= Conv(a, w); c = Concat<axis=1>(a, b);"
               "d = Conv(c, v); e = Concat<axis=1>(c, d); f = Concat<axis=1>(c, a); y = Sub(e, f)";
        QTest::newRow("Winograd with ragged tiles and channels")
            << "input x float32[2,40,21,18]; input r float32[2,56,20,19]; weight w float32[56,40,3,3]; weight b "
               "float32[56];"
               "c = Conv<pads=[1 2 0 1]>(x, w, b); y = Add(c, r)";
        QTest::newRow("dilated transposed convolution")
            << "input x float32[1,4,5,9]; weight w float32[4,2,3,5]; weight b float32[2];"
               "c = ConvTranspose<dilations=[2 1] strides=[1 3] pads=[1 4 0 2]>(x, w, b); y = Relu(c)";
        QTest::newRow("local response") << "input x float32[1,16,5,5]; y = LRN<size=5 alpha=0.5>(x)";
        QTest::newRow("padding counts, overhang does not")
            << "input x float32[1,16,6,6]; y = AveragePool<kernel_shape=[3 3] strides=[2 2] pads=[1 1 1 1] ceil_mode=1 "
               "count_include_pad=1>(x)";
        QTest::newRow("channel shuffle")
            << "input x float32[1,12,9,9]; weight w float32[60,12,1,1]; weight a int64[5] 1 4 15 9 9; weight b "
               "int64[4] 1 60 9 9;"
               "c = Conv(x, w); r = Reshape(c, a); t = Transpose<perm=[0 2 1 3 4]>(r); y = Reshape(t, b)";
        QTest::newRow("attention") << "input x float32[2,7,4,8]; input mask float32[2,1,1,7]; weight k float32[] 0.3; "
                                      "q = Transpose<perm=[0 2 1 3]>(x); t = Transpose<perm=[0 2 3 1]>(x);"
                                      "s = MatMul(q, t); d = Div(s, k); m = Add(d, mask); p = Softmax(m); c = "
                                      "MatMul(p, q); y = Transpose<perm=[0 2 1 3]>(c)";
        QTest::newRow("broadcast batches") << "input a float32[3,1,4,5]; input b float32[2,5,6]; y = MatMul(a, b)";
        QTest::newRow("no images") << "input x float32[0,16,4,4]; weight w float32[16,16,1,1]; weight k float32[4]; c "
                                      "= Conv(x, w); m = Mul(c, k);"
                                      "p = MaxPool<kernel_shape=[2 2]>(m); j = Concat<axis=1>(p, p); y = Transpose(j)";
        QTest::newRow("one column")
            << "input x float32[2,8,20,1]; weight w float32[6,8,5,1]; y = Conv<strides=[2 1] pads=[1 0 2 0]>(x, w)";
        QTest::newRow("no rows") << "input x float32[0,8]; weight w float32[8,5]; m = MatMul(x, w); y = Relu(m)";
        QTest::newRow("8-bit product") << "input x uint8[5,64]; input z uint8[]; weight w int8[64,32]; m = "
                                          "MatMulInteger(x, w, z); y = Cast<to=1>(m)";
        QTest::newRow("8-bit convolution with a computed bias")
            << "input x uint8[1,16,9]; input z uint8[]; input b int32[8,1]; weight w int8[8,16,3];"
               "c = ConvInteger<pads=[1 1]>(x, w, z); a = Add(c, b); y = Cast<to=1>(a)";
        QTest::newRow("8-bit product of two inputs")
            << "input x uint8[2,5,64]; input z uint8[]; input w uint8[2,64,7]; m = MatMulInteger(x, w, z, z);"
               "y = Cast<to=1>(m)";
        QTest::newRow("one weight in two layouts")
            << "input x float32[3,200]; weight w float32[200,200]; a = Gemm(x, w); b = Gemm<transB=1>(a, w);"
               "c = Gemm(b, w); y = Gemm<transB=1>(c, w)";
        QTest::newRow("8-bit convolution") << "input x uint8[1,16,8,8]; weight w int8[16,16,3,3]; weight s float32[] "
                                              "0.125; weight t float32[] 1; weight z uint8[] 60; weight wz int8[] 0;"
                                              "y = QLinearConv<pads=[1 1 1 1]>(x, s, z, w, s, wz, t, z)";
    }
    void matchesCpu() {
        QFETCH(QString, net);
        COMPARE_TEXT(compareWithCpu(parseNet(net.toStdString() + "; output y")).first, "");
    }

    void keepsNaN_data() {
        QTest::addColumn<QString>("ops");
        QTest::newRow("Relu") << "c = Conv(x, w); y = Relu(c)";
        QTest::newRow("Clip") << "c = Conv(x, w); y = Clip(c, low, high)";
        QTest::newRow("residual before") << "c = Conv(x, w); n = Neg(r); s = Add(c, n); y = Relu(s)";
        QTest::newRow("NaN in the residual") << "c = Conv(r, w); n = Neg(x); s = Add(c, n); y = Relu(s)";
        QTest::newRow("scale and residual after") << "c = Conv(x, w); a = Relu(c); m = Mul(a, k); y = Add(m, r)";
        QTest::newRow("transposed") << "c = ConvTranspose<strides=[2 2]>(x, w); y = Relu(c)";
        QTest::newRow("HardSwish") << "c = Conv(x, w); y = HardSwish(c)";
        QTest::newRow("Swish and Relu") << "c = Conv(x, w); g = Sigmoid(c); s = Mul(c, g); y = Relu(s)";
        QTest::newRow("Relu and Swish") << "c = Conv(x, w); a = Relu(c); g = Sigmoid(a); y = Mul(a, g)";
        QTest::newRow("Relu, HardSwish and a residual")
            << "c = Conv(x, w); a = Relu(c); h = HardSwish(a); y = Add(h, r)";
        QTest::newRow("product") << "c = MatMul(x, v); y = Relu(c)";
        QTest::newRow("product of two inputs") << "c = MatMul(x, r); y = Relu(c)";
        QTest::newRow("smooth functions") << "c = Conv(x, w); s = Sigmoid(c); t = Tanh(s); y = com.microsoft.Gelu(t)";
        QTest::newRow("max pool") << "y = MaxPool<kernel_shape=[3 2] strides=[3 2]>(x)";
        QTest::newRow("made in the net") << "s = Sqrt(r); c = Conv(s, w); y = Relu(c)";
    }
    void keepsNaN() {
        QFETCH(QString, ops);
        const Model net = parseNet(
            "input x float32[1,32,24,24]; input r float32[1,32,24,24]; weight w float32[32,32,1,1]; weight k "
            "float32[32,1,1]; weight v float32[24,24]; weight low float32[] 0; weight high float32[] 2;" +
            ops.toStdString() + "; output y");
        for (const int threads : {1, 2}) COMPARE_TEXT(compareWithCpu(net, 1e-4, {threads}, true).first, "");
    }

    void keepsOutliersInTheirWindows_data() {
        QTest::addColumn<QString>("net");
        const QString image = "input x float32[1,32,24,24];";
        QTest::newRow("Winograd's F(4,3)") << image + "weight w float32[32,32,3,3]; y = Conv<pads=[1 1 1 1]>(x, w)";
        QTest::newRow("Winograd's F(2,3)")
            << "input x float32[1,64,6,6]; weight w float32[64,64,3,3]; y = Conv<pads=[1 1 1 1]>(x, w)";
        QTest::newRow("Winograd with ragged tiles, a residual and Relu")
            << "input x float32[2,40,22,18]; input r float32[2,56,21,19]; weight w float32[56,40,3,3]; weight b "
               "float32[56]; c = Conv<pads=[1 2 0 1]>(x, w, b); s = Add(c, r); y = Relu(s)";
        QTest::newRow("masked taps") << image +
                                            "weight v float32[32,32,3,3]; weight mask float32[3,3] 1 1 1 1 0 0 0 0 0;"
                                            "w = Mul(v, mask); y = Conv<pads=[1 1 1 1]>(x, w)";
        QTest::newRow("transposed") << "input x float32[2,6,5,7]; weight w float32[6,3,3,3]; weight b float32[6];"
                                       "c = ConvTranspose<group=2 strides=[2 2] pads=[1 0 1 0]>(x, w, b); y = Relu(c)";
        QTest::newRow("transposed, with a stride past the kernel")
            << "input x float32[1,3,9]; weight w float32[3,5,2]; y = ConvTranspose<strides=[3]>(x, w)";
        QTest::newRow("transposed, with whole phases") << "input x float32[1,5,6,6]; weight w float32[5,3,4,4]; y = "
                                                          "ConvTranspose<strides=[2 2] pads=[1 1 1 1]>(x, w)";
        QTest::newRow("odd channels")
            << "input x float32[2,3,9,11]; weight w float32[5,3,3,3]; y = Conv<strides=[2 1] pads=[1 1 1 1]>(x, w)";
        QTest::newRow("pointwise") << "input x float32[2,19,5,5]; weight w float32[21,19,1,1]; y = Conv(x, w)";
        QTest::newRow("groups") << "input x float32[1,15,9,9]; weight w float32[9,5,3,3]; y = Conv<group=3>(x, w)";
        QTest::newRow("depthwise")
            << "input x float32[1,19,9,9]; weight w float32[19,1,3,3]; y = Conv<group=19 dilations=[2 2]>(x, w)";
        QTest::newRow("product") << "input x float32[9,37]; weight w float32[37,21]; y = MatMul(x, w)";
        QTest::newRow("batched product") << "input x float32[3,9,37]; input w float32[3,37,5]; y = MatMul(x, w)";
        QTest::newRow("average pool") << image + "y = AveragePool<kernel_shape=[3 3] pads=[1 1 1 1] ceil_mode=1>(x)";
        QTest::newRow("max pool") << image + "y = MaxPool<kernel_shape=[3 3] strides=[2 2] pads=[1 1 1 1]>(x)";
        QTest::newRow("local response") << "input x float32[1,19,5,5]; y = LRN<size=5 alpha=0.5>(x)";
        QTest::newRow("masked attention")
            << "input x float32[2,3,8]; input q float32[2,3,8]; input v float32[2,3,4]; weight mask float32[3,3] 0 "
               "-inf "
               "-inf 0 0 -inf 0 0 0; k = Transpose<perm=[0 2 1]>(x); s = MatMul(q, k); m = Add(s, mask);"
               "p = Softmax(m); y = MatMul(p, v)";
        const QString conv = "input x float32[1,16,5,5]; weight w float32[16,16,1,1]; c = Conv(x, w);";
        for (const char* op : {"Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSwish", "com.microsoft.Gelu",
                               "com.microsoft.FastGelu", "com.microsoft.QuickGelu", "HardSigmoid"})
            QTest::newRow(op) << conv + QString("y = %1(c)").arg(op);
    }
    void keepsOutliersInTheirWindows() {
        QFETCH(QString, net);
        const Model model = parseNet(net.toStdString() + "; output y");
        std::mt19937 random(1);
        for (const float outlier : {3e3F, -1e9F, 1e30F, INFINITY, -INFINITY, NAN}) {
            for (const int threads : {1, 2}) COMPARE_TEXT(spreadOf(outlier, random(), model, {threads}, 1e-5), "");
        }
    }

    void keepsAnInfinityFromThePaddingOfATransposedConvolution() {
        const Model net = parseNet(
            "input x float32[1,1,3]; weight w float32[1,1,3] 2 1 4; y = ConvTranspose<strides=[2]>(x, w); output y");
        VERIFY_CLOSE(runOnDnnl(net, {{"x", parseTensor("float32[1,1,3] 1 inf 3")}}),
                     parseTensor("float32[1,1,7] 2 1 inf inf inf 3 12"));
    }

    void poolsAWindowOfMinusInfinity() {
        const Model net = parseNet("input x float32[1,2,4]; y = MaxPool<kernel_shape=[2] strides=[2]>(x); output y");
        VERIFY_CLOSE(runOnDnnl(net, {{"x", parseTensor("float32[1,2,4] -inf -inf 1 -inf 2 3 -inf -inf")}}),
                     parseTensor("float32[1,2,2] -inf 1 3 -inf"));
    }

    void dividesAfterAProductAsWritten() {
        // In float32, 41 * (1 / 41) is below 1.
        const Model net = parseNet(
            "input x float32[2,2]; weight w float32[2,2] 1 0 0 1; weight d float32[] 41; m = MatMul(x, w);"
            "q = Div(m, d); y = Floor(q); output y");
        VERIFY_CLOSE(runOnDnnl(net, {{"x", parseTensor("float32[2,2] 41 82 40 164")}}),
                     parseTensor("float32[2,2] 1 2 0 4"));
    }

    void matchesCpuOnRandomNets() {
        for (int seed = 0; seed < 120; ++seed) {
            const std::string text = RandomImageNet(seed).text();
            const std::string differences = compareWithCpu(parseNet(text), 1e-3).first;
            QVERIFY2(differences.empty(), (differences + " in " + text).c_str());
        }
    }

    void computesInBFloat16OnRequest() {
        const Model net = parseNet(
            "input x float32[1,16,8,8]; weight w float32[16,16,3,3]; weight m float32[2,5]; weight k float32[8,8]; "
            "weight g float32[8]; c = Conv(x, w); p = "
            "MaxPool<kernel_shape=[3 3] strides=[3 3]>(c);"
            "a = Abs(p); y = MatMul(a, m); q = MatMul(x, k); s = Add(q, x); n = LayerNormalization(s, g); output y, n");
        if (!processorHasBFloat16()) {
            VERIFY_ERROR(compareWithCpu(net, 0, {.precision = Precision::Bf16}),
                         "this processor has no bf16 instructions");
            QSKIP("this processor has no bf16");
        }
        COMPARE_TEXT(compareWithCpu(net, 0.03, {.precision = Precision::Bf16}).first, "");
        QVERIFY(!compareWithCpu(net, 1e-5, {.precision = Precision::Bf16}).first.empty());
    }
};

KERF_SUITE(DnnlDeviceTest);
#include "dnnl_device_test.moc"
