#include "engine/api/model_io.h"
#include "engine/api/profile_io.h"
#include "engine/base/json.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// Writes events as ONNX Runtime does, each when it ends. Times are whole milliseconds.
class Events {
public:
    /// `inside` adds the events of its nested nets.
    Events& node(const std::string& name, const std::string& type, int index, int time,
                 const std::function<void()>& inside = {}) {
        const int64_t start = m_clock++;
        if (inside) inside();
        m_clock = std::max(m_clock, start + time * 1000) + 1;
        return add("Node", name + "_kernel_time", start, time * 1000,
                   {{"op_name", type}, {"node_index", std::to_string(index)}, {"provider", provider}});
    }
    Events& unnamed(const std::string& type, int index, int time, const std::function<void()>& inside = {}) {
        return node(fmt::format("{}_{}", type, index), type, index, time, inside);
    }
    /// Of the last node.
    Events& shapes(const Ints& input, const Ints& output) {
        m_events.back()["args"]["input_type_shape"] = Json::array({Json{{"float", input}}});
        m_events.back()["args"]["output_type_shape"] = Json::array({Json{{"float", output}}});
        return *this;
    }
    Events& gpuKernel(const std::string& type, int time) {
        return add("Kernel", "k", m_clock, time * 1000, {{"op_name", type}});
    }
    Events& endRun() {
        const int64_t start = std::exchange(m_runStart, m_clock + 1);
        return add("Session", "model_run", start, m_clock++ - start, Json::object());
    }

    Profile on(const Model& model) const {
        const ScratchFolder folder;
        writeFile(folder / "profile.json", jsonText(m_events));
        return loadProfile(folder / "profile.json", model.graph);
    }

    std::string provider = "CPUExecutionProvider";

private:
    Events& add(const char* category, const std::string& name, int64_t start, int64_t duration, const Json& details) {
        m_events.push_back(
            {{"cat", category}, {"name", name}, {"ts", start}, {"dur", duration}, {"tid", 1}, {"args", details}});
        return *this;
    }

    Json m_events = Json::array();
    int64_t m_clock = 0;
    int64_t m_runStart = 0;
};

/// "a=1 b=2 (layout)=1 (unplaced)=3"
std::string timesOf(const Profile& profile) {
    std::vector<std::string> parts;
    for (const OpTime& op : profile.ops) {
        if (op.time.count() > 0) parts.push_back(fmt::format("{}={:.0f}", op.name, op.time.count()));
    }
    for (const TimedStep& step : profile.steps) {
        if (step.kind == Step::Kind::Layout) parts.push_back(fmt::format("(layout)={:.0f}", step.time.count()));
    }
    for (const auto& [name, time] : profile.unmatched) parts.push_back(fmt::format("(unplaced)={:.0f}", time.count()));
    return fmt::to_string(fmt::join(parts, " "));
}

std::string nestedOf(const Profile& profile) {
    std::vector<std::string> parts;
    for (const NestedOpTime& op : profile.nested)
        parts.push_back(fmt::format("{}x{}={:.0f}", op.name, op.calls, op.time.count()));
    return fmt::to_string(fmt::join(parts, " "));
}

Model modelOf(std::string_view graph, std::string_view modelFields = {}) {
    const ScratchFolder folder;
    return loadModel(writeOnnx(folder / "model.onnx", graph, modelFields));
}

/// Each op is named after its output, with "node_" before it.
Model withNames(Model model) {
    Graph graph = *model.graph;
    for (Node& node : graph.nodes) node.name = "node_" + graph.values[node.outputs[0]].source;
    model.graph = std::make_shared<const Graph>(std::move(graph));
    return model;
}

const std::string twoConvolutions =
    "input x float32[1,2,8,8]; weight w5 float32[2,2,5,5]; weight w1 float32[2,2,1,1]; "
    "big = Conv<pads=[2 2 2 2]>(x, w5); small = Conv(x, w1); r = Relu(big); y = Add(r, small); output y";

/// MatMul, then a loop of a MatMul and an If.
Model nestedNet() {
    const std::string branches = onnxNested("then_branch", onnxNode("Tanh", "m", "t") + onnxValue("output", "t")) +
                                 onnxNested("else_branch", onnxNode("MatMul", "m,x", "e") + onnxValue("output", "e"));
    const std::string body = onnxValue("input", "i", "int64[]") + onnxValue("input", "go", "bool[]") +
                             onnxValue("input", "v") + onnxValue("output", "go") + onnxValue("output", "next") +
                             onnxNode("MatMul", "v,x", "m") + onnxNode("If", "c", "next", branches);
    return modelOf(onnxValue("input", "x", "float32[4,4]") + onnxValue("input", "n", "int64[]") +
                   onnxValue("input", "c", "bool[]") + onnxValue("output", "y") + onnxNode("MatMul", "x,x", "a") +
                   onnxNode("Loop", "n,-,a", "y", onnxNested("body", body)));
}

Model callsOfOneFunction(const std::string& productName) {
    return modelOf(onnxValue("input", "x", "float32[4,4]") + onnxValue("output", "y") +
                       onnxNode("F", "x", "a", "domain: 'f'") + onnxNode("F", "a", "y", "domain: 'f'"),
                   "opset_import { version: 17 } opset_import { domain: 'f' version: 1 } "
                   "functions { name: 'F' domain: 'f' input: 'p' output: 'q' " +
                       onnxNode("MatMul", "p,p", "q", "name: '" + productName + "'") + "}");
}

}  // namespace

class OnnxRuntimeProfileTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void followsTheNamesThatTheOptimizerGives() {
        const Model net = withNames(parseNet(twoConvolutions));
        Events quantized;
        quantized.node("Transpose", "Transpose", 8, 2).node("node_big_token_4", "QLinearConv", 7, 30);
        quantized.node("node_small_token_1", "QLinearConv", 5, 1)
            .node("node_y", "QLinearAdd", 4, 3)
            .node("Odd", "Odd", 9, 5);
        COMPARE_TEXT(timesOf(quantized.on(net)), "node_big=30 node_small=1 node_y=3 (layout)=2 (unplaced)=5");
        COMPARE_TEXT(timesOf(Events().node("small_nchwc", "Conv", 5, 1).node("r_nchwc", "Conv", 4, 30).on(net)),
                     "node_big=30 node_small=1");
    }

    void guessesNothingBetweenUnlikeOps() {
        Events events;
        events.unnamed("QLinearConv", 5, 30).unnamed("QLinearConv", 4, 1).unnamed("Relu", 2, 2).unnamed("Add", 3, 3);
        COMPARE_TEXT(timesOf(events.on(parseNet(twoConvolutions))), "r=2 y=3 (unplaced)=30 (unplaced)=1");
    }

    void tellsNamelessFusionsApartByOrderAndSize() {
        Events ordered;
        ordered.unnamed("QLinearConv", 5, 30).unnamed("Relu", 2, 2).unnamed("QLinearConv", 4, 1).unnamed("Add", 3, 3);
        COMPARE_TEXT(timesOf(ordered.on(parseNet(twoConvolutions))), "big=30 small=1 r=2 y=3");

        const Model products = parseNet(
            "input x float32[1,4]; weight u float32[4,2]; weight v float32[4,64]; a = MatMul(x, u); b = MatMul(x, v); "
            "output a, b");
        Events sized;
        sized.node("/MatMulAddFusion", "Gemm", 2, 9).shapes({1, 4}, {1, 64});
        sized.node("/MatMulAddFusion_token_0", "Gemm", 3, 1).shapes({1, 4}, {1, 2});
        COMPARE_TEXT(timesOf(sized.on(products)), "a=1 b=9");

        const Model chain = parseNet("input x float32[4]; a = Erf(x); b = Erf(a); output b");
        COMPARE_TEXT(timesOf(Events().node("Gelu_token_3", "Gelu", 3, 2).node("Gelu", "Gelu", 2, 7).on(chain)),
                     "a=2 b=7");
    }

    void givesAnExpandedOpAllItsKernels() {
        const Model net = parseNet("input x float32[4]; a = Relu(x); y = HardSwish(a); output y");
        COMPARE_TEXT(timesOf(Events().unnamed("Relu", 0, 1).unnamed("HardSigmoid", 2, 2).unnamed("Mul", 3, 3).on(net)),
                     "a=1 y=5");
    }

    void nestsEventsByTime() {
        Events events;
        for (const int scale : {9, 1}) {
            events.unnamed("MatMul", 0, 5 * scale).unnamed("Loop", 1, 40 * scale, [&] {
                for (int iteration = 0; iteration < 3; ++iteration) {
                    events.unnamed("MatMul", 0, 2);
                    events.unnamed("If", 1, 8, [&] {
                        iteration == 0 ? events.unnamed("Tanh", 0, 1) : events.unnamed("MatMul", 0, 7);
                    });
                }
            });
            events.endRun();
        }
        const Profile profile = events.on(nestedNet());
        COMPARE_TEXT(timesOf(profile), "a=5 y=40");
        COMPARE_TEXT(nestedOf(profile), "mx3=6 nextx3=24 tx1=1 ex2=14");
        QCOMPARE(profile.ops[1].flops.value_or(0), 5 * 128 + 16);
        QCOMPARE(profile.total.runs, 1);
    }

    void billsInlinedNodesToTheirCalls() {
        Events named;
        named.node("_inlfunc_F_mm", "MatMul", 2, 1)
            .node("_inlfunc_F_token_0_mm/MatMulScaleFusion/", "FusedMatMul", 4, 8);
        COMPARE_TEXT(timesOf(named.on(callsOfOneFunction("mm"))), "a=1 y=8");
        const Profile unnamed = Events().unnamed("MatMul", 2, 1).unnamed("MatMul", 3, 8).on(callsOfOneFunction(""));
        COMPARE_TEXT(timesOf(unnamed), "a=1 y=8");
        COMPARE_TEXT(nestedOf(unnamed), "qx1=1 qx1=8");
    }

    void takesTheTimeOfGpuKernels() {
        const Model net = parseNet("input x float32[4]; a = Tanh(x); b = Tanh(a); output b");
        Events after;
        after.unnamed("Tanh", 0, 1)
            .gpuKernel("Tanh", 20)
            .gpuKernel("Tanh", 30)
            .unnamed("Tanh", 1, 1)
            .gpuKernel("Tanh", 7)
            .gpuKernel("", 4);
        COMPARE_TEXT(timesOf(after.on(net)), "a=50 b=7 (unplaced)=4");
        Events before;
        before.gpuKernel("Tanh", 50).unnamed("Tanh", 0, 1).gpuKernel("Tanh", 7).unnamed("Tanh", 1, 1);
        COMPARE_TEXT(timesOf(before.on(net)), "a=50 b=7");
    }

    void sharesACompiledPartAmongItsOps() {
        const Model net = parseNet(
            "input x float32[64,64]; a = MatMul(x, x); b = MatMul(a, x); c = Erf(b); d = MatMul(c, x); output d");
        Events events;
        const auto part = [&](int index, int time) {
            events.provider = "TensorrtExecutionProvider";
            events.node(fmt::format("{}_TRTKernel_graph_{}", events.provider, index), "TRTKernel_graph", index, time);
            events.provider = "CPUExecutionProvider";
        };
        part(5, 20);
        events.unnamed("Erf", 2, 1);
        part(4, 3);
        const Profile profile = events.on(net);
        COMPARE_TEXT(timesOf(profile), "a=10 b=10 c=1 d=3");
        COMPARE_TEXT(profile.ops[1].device, "TensorrtExecutionProvider");
    }

    void countsAtTheShapesThatRan() {
        const Model net = parseNet("input x float32[batch,4]; weight w float32[4,2]; y = MatMul(x, w); output y");
        for (const bool isFused : {false, true}) {
            Events events;
            for (const int batch : {50, 50, 50, 7}) {
                isFused ? events.node("/MatMulAddFusion", "Gemm", 1, batch) : events.unnamed("MatMul", 0, batch);
                events.shapes({batch, 4}, {batch, 2}).endRun();
            }
            const Profile profile = events.on(net);
            COMPARE_TEXT(timesOf(profile), "y=50");
            QCOMPARE(profile.ops[0].flops.value_or(0), 50 * 4 * 2 * 2);
            QCOMPARE(profile.total.runs, 2);
        }
        QVERIFY(!Events().unnamed("MatMul", 0, 1).on(net).ops[0].flops);

        const std::string branch = onnxNode("Tanh", "x", "t") + onnxValue("output", "t");
        const Model choosing = modelOf(
            onnxValue("input", "c", "bool[]") + onnxValue("input", "x", "float32[n,m]") +
            onnxValue("input", "other", "float32[k,l]") + onnxValue("output", "y") + onnxNode("Relu", "other", "r") +
            onnxNode("If", "c", "y",
                     onnxNested("then_branch", branch) +
                         onnxNested("else_branch", onnxNode("Identity", "r", "t") + onnxValue("output", "t"))));
        Events events;
        events.unnamed("Relu", 0, 1).shapes({2, 2}, {2, 2});
        events.unnamed("If", 1, 5, [&] { events.unnamed("Tanh", 0, 4).shapes({3, 7}, {3, 7}); });
        QCOMPARE(events.on(choosing).ops[1].flops.value_or(0), 3 * 7);
    }
};

KERF_SUITE(OnnxRuntimeProfileTest);
#include "onnx_runtime_profile_test.moc"
