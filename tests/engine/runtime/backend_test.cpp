#include "engine/runtime/backend.h"

#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include "engine/api/model_io.h"
#include "engine/api/plugins.h"
#include "engine/partition/placement/partitioner.h"
#include "engine/runtime/npy.h"
#include "engine/runtime/profile.h"
#include "tests/support/nets.h"
#include "tests/support/programs.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// The size of `p`, and so of all after it, is known only once toy has run.
constexpr std::string_view mixedNet = R"(input x float32[6]; weight w float32[6] 1 1 1 1 1 1; weight two float32[] 2
    a = Mul(x, two); b = Add(a, w); p = toy.Positives(b); m = Mul(p, two); y = Neg(m); output y)";

std::string pluginPath(std::string_view name) { return binaryFolder() / fmt::format("lib{}.so", name); }

Executor executorOn(const Model& net, std::string_view device) {
    return Executor(net.graph, {.schedule = scheduleOn(*net.graph, openDevice(device))});
}

/// "Mul cpu, Add toy"
std::string devicesIn(const ToolResult& profile) {
    std::vector<std::string> ops;
    for (const QJsonValue op : QJsonDocument::fromJson(profile.output.c_str())["ops"].toArray())
        ops.push_back((op["type"].toString() + " " + op["device"].toString()).toStdString());
    return fmt::format("{}{}", fmt::join(ops, ", "), profile.errors);
}

/// Stands for a runtime that is given each subgraph as a file.
class FileDevice final : public Device {
public:
    FileDevice(Model model, Path folder) : m_model(std::move(model)), m_folder(std::move(folder)) {}

    std::string name() const override { return "file"; }
    std::vector<Refusal> refusals(const Shapes& shapes) const override {
        std::vector<Refusal> found;
        for (const Node& node : shapes.graph->nodes) found.push_back(node.type == "Tanh" ? Refusal("no") : Refusal());
        return found;
    }
    std::unique_ptr<CompiledSubgraph> compileSubgraph(const Subgraph& subgraph, const RunOptions& /*options*/,
                                                      const Progress& /*progress*/) const override {
        Model part = m_model;
        part.graph = subgraph.graph;
        const GraphPtr read = loadModel(saveModel(part, m_folder / fmt::format("{}.onnx", m_files++))).graph;
        return openDevice(hostDevice)->compileSubgraph({read}, {}, {});
    }

private:
    Model m_model;
    Path m_folder;
    mutable int m_files = 0;
};

}  // namespace

class BackendTest : public QObject {
    Q_OBJECT

    const ScratchFolder m_folder;
    const std::string m_net = m_folder / "net.onnx";

private Q_SLOTS:
    void initTestCase() {
        QVERIFY(!traitsOf("toy"));
        init();
        loadPlugins();
        saveModel(parseNet(mixedNet), m_net);
    }
    void init() { qputenv("KERF_PLUGINS", pluginPath("toy_backend").c_str()); }

    void onlyTheBackendReadsTheSuffix() {
        COMPARE_TEXT(openDevice("TOY:Quiet")->name(), "toy:quiet");
        COMPARE_TEXT(findTarget("toy:quiet").device, "toy:quiet");
        COMPARE_TEXT(openDevice("cpu:0")->name(), "cpu");
        VERIFY_ERROR(openDevice("toy:loud"), "the devices are cpu, dnnl, cuda, opencl, toy");
        QVERIFY(builtInTarget("cuda:3") && !builtInTarget("cuda:x") && !builtInTarget("cpu:0"));
    }

    void runsKerfsOpsAfterShapesThatOnlyTheDeviceKnows() {
        Executor executor = executorOn(parseNet(mixedNet), "toy");
        const auto run = [&](const char* x) { return executor.run(Tensors{parseTensor(x)})[0]; };
        for (int round = 0; round < 2; ++round) {
            VERIFY_CLOSE(run("float32[6] 1 -1 2 -2 3 -3"), parseTensor("float32[3] -6 -10 -14"));
            VERIFY_CLOSE(run("float32[6] 4 -1 -1 -1 -1 -1"), parseTensor("float32[1] -18"));
            VERIFY_CLOSE(run("float32[6] -1 -1 -1 -1 -1 -1"), parseTensor("float32[0]"));
        }
    }

    void sharesACutWithKerfsDevices() {
        const Model net = parseNet(mixedNet);
        const Plan plan{.target = findTarget("toy"), .pins = {{{"a", "Mul"}, defaultDevice()->name()}}};
        const Schedule schedule = scheduleOf(plan, Partitioner(inferShapes(net.graph)).cut(plan));
        const Profile profile = profileNet(net.graph, schedule, {{"x", parseTensor("float32[6]")}}, {.runs = 2});
        std::vector<std::string> steps;
        for (const TimedStep& step : profile.steps) {
            if (step.kind == Step::Kind::Compute)
                steps.push_back(net.graph->label(step.nodes.at(0).first) + " " + step.device);
        }
        COMPARE_TEXT(fmt::to_string(fmt::join(steps, ", ")),
                     "a " + defaultDevice()->name() + ", b toy, p toy, m cpu, y toy");
    }

    void keepsRoundingBeforeAStepInALaterSubgraph() {
        const Model net = parseNet(R"(input x float32[1,2]; weight a float32[2] 0.3 0.3; weight b float32[2] 7 7
            m = Mul(x, a); n = Mul(m, b); r = Relu(n); y = Ceil(r); output y)");
        const Schedule schedule{{defaultDevice(), {NodeId(0), NodeId(1)}}, {openDevice("toy"), {NodeId(2), NodeId(3)}}};
        VERIFY_CLOSE(Executor(net.graph, {.schedule = schedule}).run(Tensors{parseTensor("float32[1,2] 10 10")})[0],
                     parseTensor("float32[1,2] 21 21"));
    }

    void timesASubgraphThatGivesNoSteps() {
        std::vector<TimedStep> steps;
        executorOn(parseNet(mixedNet), "toy:quiet").run(Tensors{parseTensor("float32[6]")}, &steps);
        const TimedStep& step = *std::ranges::find(steps, "toy:quiet", &TimedStep::device);
        QCOMPARE(step.nodes.size(), 2);
        QVERIFY(step.nodes[0].first == 1 && step.nodes[1].first == 2);
        QCOMPARE(step.nodes[0].second + step.nodes[1].second, 1.0);
    }

    void errorsNameTheUsersOp() {
        const Model net = parseNet("input x float32[2]; input z float32[1]; t = Tanh(x); y = Add(t, z); output y");
        VERIFY_ERROR(executorOn(net, "toy").run(Tensors{parseTensor("float32[2]"), parseTensor("float32[1]")}),
                     "Add \"y\": toy does not broadcast");
        VERIFY_ERROR(executorOn(net, "toy").run(Tensors{parseTensor("int64[2]"), parseTensor("float32[1]")}),
                     "input \"x\" must be float32[2]");
        const Model other = parseNet("input x float32[2]; r = Relu(x); y = toy.Other(r); output y");
        VERIFY_ERROR(executorOn(other, "toy").run(Tensors{parseTensor("float32[2]")}),
                     "Other \"y\": Kerf does not know this op");
    }

    void sequencesAndDefaultsReachPastASubgraph() {
        Model net = parseNet(R"(input x float32[2]; weight w float32[2] 10 20; weight i int64[] 1
            t = Abs(x); s = SequenceConstruct(x, t); r = Add(t, w); e = SequenceAt(s, i); y = Mul(e, r); output y)");
        const auto graph = std::make_shared<Graph>(*net.graph);
        graph->inputs.push_back(graph->findValue("w"));
        net.graph = graph;
        Executor executor = executorOn(net, "toy");
        const Tensor x = parseTensor("float32[2] -1 2");
        VERIFY_CLOSE(executor.run(Tensors{x, Tensor()})[0], parseTensor("float32[2] 11 44"));
        VERIFY_CLOSE(executor.run(Tensors{x, parseTensor("float32[2] 0 1")})[0], parseTensor("float32[2] 1 6"));
    }

    void subgraphsCanBeWrittenOut() {
        const Model net = parseNet(R"(input x float32[batch,4]; weight w float32[4,4]
            v = Transpose(w); a = MatMul(x, v); t = Tanh(a); y = MatMul(t, v); output y)");
        const ScratchFolder files;
        Executor executor(net.graph,
                          {.schedule = scheduleOn(*net.graph, std::make_shared<FileDevice>(net, files.path()))});
        const Tensor x = parseTensor("float32[3,4]");
        VERIFY_CLOSE(executor.run(Tensors{x})[0], runNet(net, {{"x", x}})[0]);
        const GraphPtr second = loadModel(files / "1.onnx").graph;
        QCOMPARE(second->inputs.size(), 1);
        COMPARE_TEXT(toString(second->values[second->inputs[0]].declared.value()), "float32[3,4]");
    }

    void showsUpInDevicesAndTargets() {
        VERIFY_CONTAINS(runKerf({"devices"}).output, "Four ops, for tests");
        VERIFY_CONTAINS(runKerf({"targets"}).output, "Kerf's toy device");
        VERIFY_CONTAINS(runKerf({"check", "--device", "toy"}).output, "check it on a net");
        qunsetenv("KERF_PLUGINS");
        QVERIFY(runKerf({"devices"}).output.find("toy") == std::string::npos);
    }

    void showsUpInTheCut() {
        const ToolResult cut = runKerf({"partition", m_net, "--target", "toy", "--json"});
        const QJsonArray groups = QJsonDocument::fromJson(cut.output.c_str())["groups"].toArray();
        QCOMPARE(groups.size(), 4);
        QCOMPARE(groups[1]["device"].toString(), "toy");
        QCOMPARE(groups[1]["ops"].toArray().size(), 2);
        VERIFY_CONTAINS(cut.output, "toy has no Mul");
    }

    void showsUpInRunAndProfile() {
        writeTensorFolder(m_folder / "in", {{"x", parseTensor("float32[6] 1 -1 2 -2 3 -3")}});
        const ToolResult run =
            runKerf({"run", m_net, "--device", "toy", "--inputs", m_folder / "in", "--outputs", m_folder / "out"});
        COMPARE_TEXT(run.errors, "");
        VERIFY_CLOSE(readNpy(m_folder / "out/y.npy"), parseTensor("float32[3] -6 -10 -14"));
        for (const char* option : {"--device", "--target"}) {
            COMPARE_TEXT(devicesIn(runKerf({"profile", m_net, option, "toy", "--runs", "2", "--json"})),
                         "Mul cpu, Add toy, Positives toy, Mul cpu, Neg toy");
        }
        VERIFY_CONTAINS(runKerf({"run", m_net, "--device", "toy", "--precision", "fp16"}).errors,
                        "toy computes in fp32, not in fp16");
    }

    void showsUpInTune() {
        const std::string plan = m_folder / "tuned.plan";
        const ToolResult tuned = runKerf({"tune", m_net, "--devices", "cpu,toy", "-o", plan});
        QVERIFY2(tuned.exitCode == 0, tuned.errors.c_str());
        VERIFY_CONTAINS(tuned.output, "all on toy");
        QVERIFY(tuned.output.find("not run") == std::string::npos);
        VERIFY_CONTAINS(devicesIn(runKerf({"profile", plan, "--runs", "2", "--json"})), "Positives toy");
    }

    void loadsTheExampleBesideAnother() {
        qputenv("KERF_PLUGINS", (pluginPath("relu_device") + ":" + pluginPath("toy_backend")).c_str());
        const std::string sample = sourceFolder() / "resources/samples/keyword_spotter";
        VERIFY_CONTAINS(devicesIn(runKerf({"profile", sample, "--device", "relu", "--runs", "1", "--json"})),
                        "Relu relu");
        QCOMPARE(runKerf({"check", sample, "--device", "relu"}).exitCode, 0);
    }

    void refusesBadPlugins() {
        const auto errorFor = [](const std::string& paths) {
            qputenv("KERF_PLUGINS", paths.c_str());
            const ToolResult result = runKerf({"devices"});
            return result.exitCode == 1 ? result.errors : "";
        };
        VERIFY_CONTAINS(errorFor(m_folder / "none.so"), "KERF_PLUGINS: " + (m_folder / "none.so").string());
        VERIFY_CONTAINS(errorFor(m_net), "net.onnx cannot be loaded");
        copy_file(Path(pluginPath("toy_backend")), m_folder / "twin.so");
        VERIFY_CONTAINS(errorFor(pluginPath("toy_backend") + ":" + (m_folder / "twin.so").string()),
                        "a second backend \"toy\"");
    }
};

KERF_SUITE(BackendTest);

#include "backend_test.moc"
