#include "engine/runtime/simplify.h"

#include "engine/runtime/host/cpu_device.h"
#include "engine/runtime/trace.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

struct Simplified {
    Tensor result;
    size_t steps;
};

/// Simplifies the net as for a device that fuses, and runs what is left with the reference kernels.
Simplified simplified(const std::string& text, const Tensor& x) {
    const Model net = parseNet(fmt::format("input x {}; {}; output y", x.type(), text));
    const Executor::Setup setup{.schedule = scheduleOn(*net.graph, makeCpuDevice()), .fetch = net.graph->outputs};
    const std::unique_ptr<Trace> trace = traceNet(*net.graph, setup, Tensors{x}, nullptr);
    simplify(trace->program, trace->results, [](const Instruction&, const Instruction&) { return true; }, [] {});
    return {trace->program.evaluate(trace->results[0]), liveInstructions(trace->program, trace->results).size()};
}

}  // namespace

class SimplifyTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void keepsTheResult_data() {
        QTest::addColumn<std::string>("net");
        QTest::addColumn<std::string>("x");
        QTest::addColumn<std::string>("expected");
        QTest::addColumn<int>("steps");
        const auto addRow = [](const char* name, const std::string& net, const std::string& x,
                               const std::string& expected,
                               int steps) { QTest::newRow(name) << net << x << expected << steps; };
        const auto scaledTwice = [](const char* a, const char* b) {
            return fmt::format("weight a float32[2] {0} {0}; weight b float32[2] {1} {1}; m = Mul(x, a); y = Mul(m, b)",
                               a, b);
        };
        addRow("ordinary scales merge", scaledTwice("2", "3"), "float32[1,2] 1 2", "float32[1,2] 6 12", 1);
        addRow("a chain becomes a Mul and an Add",
               "weight a float32[2] 2 4; s = Sub(x, a); d = Div(s, a); m = Mul(a, d); y = Sub(a, m)",
               "float32[1,2] 1 2", "float32[1,2] 3 6", 2);
        addRow("single numbers stay apart", "weight a float32[] 65536; s = Add(x, a); y = Sub(s, a)",
               "float32[1,2] 1.001 2", "float32[1,2] 1 2", 2);
        addRow("a grouped transposed convolution",
               "weight w float32[2,2,1] 1 2 3 4; weight k float32[4,1] 1 2 4 8; c = ConvTranspose<group=2>(x, w);"
               "d = Div(c, k); y = Sub(d, k)",
               "float32[1,2,1] 8 16", "float32[1,4,1] 7 6 8 0", 1);
        addRow("huge scales", scaledTwice("1e25", "1e25"), "float32[1,2] 1e-30 2e-30", "float32[1,2] 1e20 2e20", 2);
        addRow("tiny scales", scaledTwice("1e-25", "1e-25"), "float32[1,2] 1e30 2e30", "float32[1,2] 1e-20 2e-20", 2);
        addRow("scales before Ceil", scaledTwice("0.3", "7") + "; y = Ceil(y)", "float32[1,2] 10 10",
               "float32[1,2] 21 21", 3);
        addRow("rounding by a huge shift",
               "weight w float32[1,1,1] 1; weight up float32[] 12582912; weight down float32[] -12582912\n"
               "c = Conv(x, w); s = Add(c, up); y = Add(s, down)",
               "float32[1,1,2] 1.25 2.75", "float32[1,1,2] 1 3", 3);
        addRow("a convolution shields what is before it",
               "weight w float32[1,1,1] 1; weight s float32[] 2; c = Conv(x, w); m = Mul(c, s); d = Conv(m, w); y = "
               "Floor(d)",
               "float32[1,1,2] 1.25 2.75", "float32[1,1,2] 2 5", 3);
    }
    void keepsTheResult() {
        QFETCH(std::string, net);
        QFETCH(std::string, x);
        QFETCH(std::string, expected);
        QFETCH(int, steps);
        const Simplified actual = simplified(net, parseTensor(x));
        VERIFY_CLOSE(actual.result, parseTensor(expected));
        QCOMPARE(int(actual.steps), steps);
    }
};

KERF_SUITE(SimplifyTest);
#include "simplify_test.moc"
