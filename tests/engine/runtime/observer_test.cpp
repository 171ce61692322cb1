#include <malloc.h>

#include "engine/runtime/executor.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// Each of its tensors takes 4 MB.
Model chainOf(int length) {
    std::string text = "input v0 float32[1024,1024]; weight one float32[] 1";
    for (int i = 0; i < length; ++i) text += fmt::format("; v{} = Add(v{}, one)", i + 1, i);
    return parseNet(fmt::format("{}; output v{}", text, length));
}

size_t heapBytes() { return mallinfo2().uordblks + mallinfo2().hblkhd; }

}  // namespace

class ObserverTest : public QObject {
    Q_OBJECT

    DevicePtr m_device;

    Executor::Setup setupFor(const Model& net, TensorObserver observer) const {
        return {.schedule = scheduleOn(*net.graph, m_device), .observer = std::move(observer)};
    }

private Q_SLOTS:
    void initTestCase_data() {
        QTest::addColumn<QString>("device");
        for (const char* name : {"cpu", "dnnl", "opencl", "cuda"}) QTest::newRow(name) << name;
    }
    void init() {
        QFETCH_GLOBAL(QString, device);
        const std::string error = errorOf([&] { m_device = openDevice(device.toStdString()); });
        if (!error.empty()) QSKIP(error.c_str());
    }

    void seesEachTensorOnceInOrderAlsoWhenAGuardFails() {
        const Model net = parseNet(R"(input x float32[4]
            r = Relu(x); unused = Neg(r); at = NonZero(r); g = Gather(x, at); y = Neg(g); output y)");
        std::string seen;
        const auto note = [&](ValueId value, const Tensor& tensor) {
            seen += fmt::format("{}={} ", net.graph->values[value].name, fmt::join(tensor.toInts(), ","));
        };
        Executor executor(net.graph, setupFor(net, {note}));
        executor.run(Tensors{parseTensor("float32[4] -1 5 -1 6")});
        COMPARE_TEXT(std::exchange(seen, ""), "r=0,5,0,6 at=1,3 g=5,6 y=-5,-6 ");
        VERIFY_CLOSE(executor.run(Tensors{parseTensor("float32[4] 7 0 0 0")})[0], parseTensor("float32[1,1] -7"));
        COMPARE_TEXT(seen, "r=7,0,0,0 at=0 g=7 y=-7 ");
    }

    void seesChosenValuesOfEveryKind() {
        const Model net = parseNet(R"(input x float32[2]; weight w float32[2] 3 4
            c = Neg(w); a = Add(x, c); unused = Neg(a); y = Relu(a); output y)");
        NamedTensors kept;
        TensorObserver observer{[&](ValueId id, const Tensor& tensor) { kept[net.graph->values[id].name] = tensor; }};
        for (const char* name : {"unused", "x", "w", "c"}) observer.values.push_back(net.graph->findValue(name));
        Executor executor(net.graph, setupFor(net, observer));
        executor.run(Tensors{parseTensor("float32[2] 1 9")});
        const NamedTensors first = kept;
        executor.run(Tensors{parseTensor("float32[2] 0 0")});
        QCOMPARE(first.size(), 4);
        VERIFY_CLOSE(first.at("x"), parseTensor("float32[2] 1 9"));
        VERIFY_CLOSE(first.at("c"), parseTensor("float32[2] -3 -4"));
        VERIFY_CLOSE(first.at("unused"), parseTensor("float32[2] 2 -5"));
    }

    void memoryDoesNotGrowWithTheNet() {
        constexpr int length = 48;
        const Model net = chainOf(length);
        const Tensors inputs{Tensor::zeros(DType::Float32, {1024, 1024})};
        Executor(chainOf(2).graph, setupFor(chainOf(2), {})).run(inputs);  // The driver's own memory is not at issue.
        const size_t before = heapBytes();
        size_t peak = before;
        std::vector<float> lasts;
        Executor executor(net.graph, setupFor(net, {[&](ValueId /*value*/, const Tensor& tensor) {
                                                  lasts.push_back(tensor.span<float>().back());
                                                  peak = std::max(peak, heapBytes());
                                              }}));
        for (int run = 0; run < 2; ++run) executor.run(inputs);
        QCOMPARE(lasts.size(), 2 * length);
        for (int i = 0; i < 2 * length; ++i) QCOMPARE(lasts[i], float(i % length + 1));
        QVERIFY2(peak - before < length * inputs[0].bytes() / 3, std::to_string(peak - before).c_str());
    }
};

KERF_SUITE(ObserverTest);

#include "observer_test.moc"
