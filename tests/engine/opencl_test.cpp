#include "engine/runtime/check/device_check.h"
#include "engine/runtime/profile.h"
#include "engine/runtime/sample_inputs.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

namespace kerf::test {
namespace {

constexpr std::string_view branchingNet = R"(
    input x float32[2,4,6,6]
    weight w float32[4,4,3,3]; weight b float32[4]; weight dense float32[288,5]; weight shape int64[2] 2 -1
    a = Conv<pads=[1 1 1 1]>(x, w, b); a = Relu(a)
    c = Conv<pads=[1 1 1 1]>(a, w); c = Add(c, x)
    d = MaxPool<kernel_shape=[3 3] pads=[1 1 1 1]>(a)
    joined = Concat<axis=1>(c, d)
    flat = Reshape(joined, shape)
    scores = MatMul(flat, dense)
    output scores, a)";

NamedTensors inputsFor(const Model& model) { return drawInputs(*inferShapes(model.graph, {})); }

}  // namespace

class OpenClTest : public QObject {
    Q_OBJECT

    DevicePtr m_device;

    Tensors run(const Model& model, const NamedTensors& inputs, std::vector<TimedStep>* steps = nullptr) const {
        Executor executor(model.graph, {.schedule = scheduleOn(*model.graph, m_device)});
        return executor.run(executor.inputsFrom(Workspace(inputs)), steps);
    }

    /// "to device, Add+Relu, to host", with the device's name before any step that ran elsewhere.
    std::string stepsOf(std::string_view net) const {
        const Model model = parseNet(net);
        std::vector<TimedStep> steps;
        run(model, inputsFor(model), &steps);
        std::string text;
        for (const TimedStep& step : steps) {
            if (step.device != "opencl" && step.kind == Step::Kind::Copy) continue;
            text += (text.empty() ? "" : ", ") + (step.device == "opencl" ? "" : step.device + " ") + step.label;
        }
        return text;
    }

private Q_SLOTS:
    void initTestCase() {
        const std::string error = errorOf([&] { m_device = openDevice("opencl"); });
        if (!m_device) QSKIP(error.c_str());
    }

    void matchesReferenceKernels_data() {
        QTest::addColumn<int>("index");
        int index = 0;
        for (const KernelCase& sample : kernelCases()) QTest::newRow(std::string(sample.name).c_str()) << index++;
    }
    void matchesReferenceKernels() {
        QFETCH(int, index);
        const CheckResult result = checkKernels(kernelCases()[index], *m_device);
        COMPARE_TEXT(result.refusal.value_or(result.failure), "");
    }

    void fusesAndFallsBack_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("steps");
        QTest::newRow("a value read twice stays in its kernel")
            << "input x float32[8]; a = Neg(x); s = Abs(a); y = Mul(a, s); output y"
            << "to device, Neg+Abs+Mul, to host";
        QTest::newRow("layer norm takes in its neighbours")
            << "input x float32[4,8]; weight g float32[8]; a = Neg(x); y = LayerNormalization(a, g, g); output y"
            << "to device, Neg+Normalize+Mul+Add, to host";
        QTest::newRow("a transpose moves nothing until it must")
            << "input x float32[4,8]; y = Transpose(x); output y" << "to device, Transpose, reorder, to host";
        QTest::newRow("a refused op runs on cpu")
            << "input x float32[4,8]; weight axis int64[] 1; a = Transpose(x); y = CumSum(a, axis); output y"
            << "to device, Transpose, reorder, to host, cpu Cumulative";
    }
    void fusesAndFallsBack() {
        QFETCH(QString, net);
        QFETCH(QString, steps);
        COMPARE_TEXT(stepsOf(net.toStdString()), steps.toStdString());
    }

    void givesTheBytesOfCopiesAndLayoutChanges() {
        const Model model = parseNet("input x float32[4,8]; y = Transpose(x); output y");
        std::vector<TimedStep> steps;
        run(model, inputsFor(model), &steps);
        std::map<Step::Kind, int64_t> bytes;
        for (const TimedStep& step : steps) bytes[step.kind] += step.bytes;
        QCOMPARE(bytes[Step::Kind::Copy], 2 * 128);
        QCOMPARE(bytes[Step::Kind::Layout], 128);
    }

    void profileNamesTheHardware() {
        const Model model = parseNet("input x float32[4,8]; y = Transpose(x); output y");
        const Profile profile =
            profileNet(model.graph, scheduleOn(*model.graph, m_device), inputsFor(model), {.runs = 2});
        VERIFY_CONTAINS(std::map(profile.conditions.begin(), profile.conditions.end())["opencl"], "CLBlast");
        COMPARE_TEXT(profile.ops[0].device, "opencl");
    }

    void namesTheOpWhoseLengthsAreWrong() {
        const Model model = parseNet(R"(input ids int64[3]; input lengths int32[2]; weight table float32[4,2]
                                        y = SparseLengthsSum(table, ids, lengths); output y)",
                                     Format::Caffe2);
        const auto runWith = [&](const char* ids, const char* lengths) {
            return run(model, {{"ids", parseTensor(ids)}, {"lengths", parseTensor(lengths)}});
        };
        VERIFY_ERROR(runWith("int64[3] 0 1 2", "int32[2] 2 2"), "the lengths do not divide up the 3 indices");
        VERIFY_ERROR(runWith("int64[3] 0 1 2", "int32[2] -1 4"), "the lengths do not divide up the 3 indices");
        VERIFY_ERROR(runWith("int64[3] 0 9 2", "int32[2] 1 2"), "index 9 is out of range for a table of 4 rows");
    }

    void saysWhyItRefuses() {
        const Model model = parseNet("input x int32[4]; y = Pow(x, x); output y");
        VERIFY_CONTAINS(m_device->refusals(*inferShapes(model.graph, {}))[0].value_or(""),
                        "opencl has no kernel for this op on int32 elements");
    }

    void namesTheOpThatMeetsBadData() {
        const Model model = parseNet("input i int64[2]; weight t float32[3] 5 6 7; y = Gather(t, i); output y");
        Executor executor(model.graph, {.schedule = scheduleOn(*model.graph, m_device)});
        const std::string error = errorOf([&] { executor.run(Tensors{parseTensor("int64[2] 1 3")}); });
        VERIFY_CONTAINS(error.c_str(), "Gather");
        VERIFY_CONTAINS(error.c_str(), "index 3 is out of range for a dim of 3");
        VERIFY_CLOSE(executor.run(Tensors{parseTensor("int64[2] -1 0")})[0], parseTensor("float32[2] 7 5"));

        const Model division = parseNet("input a int32[2]; y = Div(a, a); output y");
        VERIFY_ERROR(run(division, {{"a", parseTensor("int32[2] 4 0")}}), "an integer is divided by zero");
    }

    void namesTheOpThatRunsOutOfMemory() {
        // The product takes 68 GB, just under the limit of one tensor, and two kernels need it in memory.
        const Model huge = parseNet(R"(input a float32[130000,1]; input b float32[1,130000]
                                       p = MatMul(a, b); y = ReduceMax(p); z = ReduceMin(p); output y, z)");
        const std::string error = errorOf([&] { run(huge, inputsFor(huge)); });
        VERIFY_CONTAINS(error.c_str(), "MatMul");
        VERIFY_CONTAINS(error.c_str(), "opencl is out of memory");

        const Model model = parseNet("input x float32[4,8]; y = Transpose(x); output y");
        VERIFY_CLOSE(run(model, inputsFor(model))[0], runNet(model)[0]);
    }

    void randomCutsGiveTheSameOutputs() {
        std::vector<DevicePtr> devices{m_device};
        for (const DeviceInfo& info : listDevices()) {
            if (info.available && (info.name == "cpu" || info.name == "dnnl")) devices.push_back(openDevice(info.name));
        }
        std::mt19937 random(4);
        for (int cut = 0; cut < 24; ++cut) {
            const Model model = cut < 18 ? parseNet(branchingNet) : randomNet(random, 10, true);
            Schedule schedule;
            for (size_t node = 0; node < model.graph->nodes.size(); ++node) {
                if (node == 0 || random() % 2) schedule.push_back({devices[random() % devices.size()], {}});
                schedule.back().nodes.push_back(NodeId(node));
            }
            for (const CheckResult& result : checkNet(model.graph, schedule, inputsFor(model)))
                QVERIFY2(result.deviation < 1e-5, result.name.c_str());
        }
    }

    void refusesReducedPrecision() {
        VERIFY_CONTAINS(checkKernels(kernelCases()[0], *m_device, {.precision = Precision::Fp16}).failure,
                        "opencl computes in fp32, not in fp16");
    }

    void refusesADeviceThatIsNotThere() { VERIFY_ERROR(openDevice("opencl:99"), "the last one here is opencl:"); }

    void startsWithoutAPlatform() {
        const ScratchFolder noVendors;
        qputenv("OCL_ICD_VENDORS", noVendors.path().c_str());
        const ToolResult listed = runKerf({"devices"}), checked = runKerf({"check", "--device", "opencl"});
        qunsetenv("OCL_ICD_VENDORS");
        QCOMPARE(listed.exitCode, 0);
        VERIFY_CONTAINS(listed.output, "no OpenCL platform is installed");
        QCOMPARE(checked.exitCode, 1);
        VERIFY_CONTAINS(checked.errors, "no OpenCL platform is installed");
    }
};

KERF_SUITE(OpenClTest);

}  // namespace kerf::test

#include "opencl_test.moc"
