#include "engine/base/limits.h"

#include "engine/base/running_job.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// Gives the net's first op a body.
Model withBody(Model model, const Model& body) {
    Graph graph = *model.graph;
    graph.nodes[0].attributes.push_back({"body", body.graph});
    model.graph = std::make_shared<Graph>(graph);
    return model;
}

constexpr std::string_view bodyInputs = "input i int64[]; input go bool[]; input v; ";

}  // namespace

/// Nets that load, but ask a run for too much or for nonsense.
class LimitsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void refusesByName_data() {
        QTest::addColumn<std::string>("net");
        QTest::addColumn<std::string>("message");
        const auto row = [](const char* title, const std::string& net, const std::string& message) {
            QTest::newRow(title) << net + "; output y" << message;
        };
        row("a tensor past the limit", "input x float32[1]; weight s int64[2] 1e6 1e6; y = Expand(x, s)",
            "Expand \"y\": a tensor of float32[1000000,1000000] is past the limit");
        row("an empty tensor with huge axes", "input x float32[0,1000000,1000000]; y = ReduceSum(x)",
            "input \"x\": shape [0,1000000,1000000] is too large");
        row("a window past the limit",
            "input x float32[1,1,2,2]; y = MaxPool<kernel_shape=[99999 99999] auto_pad=SAME_UPPER>(x)",
            "MaxPool \"y\": kernel [99999,99999] is past the limit");
        row("a box of too many samples",
            "input x float32[1,1,2,2]; weight b float32[1,4] 0 0 6e4 6e4; weight i int64[1] 0; y = RoiAlign(x, b, i)",
            "too many samples");
        row("an input of text", "input x string[2]; y = Identity(x)", "input \"x\": Kerf cannot draw string tensors");
    }
    void refusesByName() {
        QFETCH(std::string, net);
        QFETCH(std::string, message);
        VERIFY_ERROR(runNet(parseNet(net)), message);
    }

    void integersWrap_data() {
        QTest::addColumn<std::string>("op");
        for (const char* op : {"ReduceSum(x)", "CumSum(x, zero)", "MatMul(x, ones)",
                               "ScatterElements<reduction=add>(start, zeros, x)"}) {
            QTest::newRow(op) << std::string(op);
        }
    }
    void integersWrap() {
        QFETCH(std::string, op);
        const Model net = parseNet(
            "input x int64[2]; weight zero int64[] 0; weight start int64[1] 0; weight zeros int64[2] 0 0;"
            "weight ones int64[2] 1 1; y = " +
            op + "; output y");
        QCOMPARE(runNet(net, {{"x", Tensor::of(Ints{INT64_MAX, 1})}})[0].toInts().back(), INT64_MIN);
    }

    void resizesFromFarOutside() {
        const Model net = parseNet(
            "input x float32[2]; weight region float32[2] -1e30 1e30; weight size int64[1] 2;"
            "y = Resize<mode=linear coordinate_transformation_mode=tf_crop_and_resize extrapolation_value=7.0>"
            "(x, region, , size); output y");
        VERIFY_CLOSE(runNet(net)[0], parseTensor("float32[2] 7 7"));
    }

    void triesNoHugeInputsForANetThatFitsNone() {
        const Model net =
            parseNet("input x int64[1,seq,seq,seq,seq]; weight s int64[1] 7; y = Reshape(x, s); output y");
        QCOMPARE(drawInputs(*inferShapes(net.graph)).at("x").dims(), (Ints{1, 16, 16, 16, 16}));
    }

    void estimatesASizeThatDividesByZeroAtOne() {
        const Dim n = Dim::symbol("n");
        QVERIFY(!estimate(n / (n - 1)).isExact());
    }

    void endsAnEndlessLoop() {
        const Model net = withBody(parseNet("input x float32[1]; weight go bool[] 1; y = Loop(, go, x); output y"),
                                   parseNet(std::string(bodyInputs) + "output go, v"));
        VERIFY_ERROR(runNet(net), fmt::format("Loop \"y\": it runs past the limit of {}", limits::loopIterations));
    }

    void kernelsStopWithTheJobOfTheirThread() {
        const Model net = parseNet("input x float32[1]; y = Neg(x); output y");
        const std::stop_source source;
        const Progress progress{source.get_token()};
        source.request_stop();
        {
            const RunningJob job(progress);
            QVERIFY_THROWS_EXCEPTION(Cancelled, runNet(net));
        }
        QCOMPARE(runNet(net).size(), 1);
    }
};

KERF_SUITE(LimitsTest);
#include "limits_test.moc"
