#include "engine/api/model_io.h"
#include "engine/dialects/onnx/records.h"
#include "engine/partition/exports/cut_format.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

Model modelOf(std::string_view graph, std::string_view modelFields = {}) {
    const ScratchFolder folder;
    return loadModel(writeOnnx(folder / "model.onnx", graph, modelFields));
}

/// The types of the outputs, or the first problem.
std::string inferred(const Model& model) {
    const ShapesPtr shapes = inferShapes(model.graph);
    if (!shapes->problems.empty()) return shapes->problems[0].message;
    std::vector<std::string> types;
    for (const ValueId output : model.graph->outputs) types.push_back(toString(*shapes->type(output)));
    return fmt::to_string(fmt::join(types, " "));
}

constexpr std::string_view axis0 = "attribute { name: 'axis' i: 0 }";

std::string choosing(const std::string& thenOp, const std::string& elseOp) {
    return onnxValue("input", "c", "bool[]") + onnxValue("input", "x", "float32[n,3]") + onnxValue("output", "y") +
           onnxNode("If", "c", "y",
                    onnxNested("then_branch", thenOp + onnxValue("output", "t")) +
                        onnxNested("else_branch", elseOp + onnxValue("output", "t")));
}

/// Carries `v` from `first`, and gives its last value as y and each `e` as s.
std::string looping(std::string_view inputs, const std::string& body) {
    const std::string signature = onnxValue("input", "i", "int64[]") + onnxValue("input", "c", "bool[]") +
                                  onnxValue("input", "v") + onnxValue("output", "c2") + onnxValue("output", "v2") +
                                  onnxValue("output", "e", "float32[1]");
    return onnxValue("input", "x", "float32[n,1]") + onnxValue("output", "y") + onnxValue("output", "s") +
           onnxNode("Shape", "x", "n", "attribute { name: 'end' i: 1 }") +
           onnxNode("Loop", inputs, "y,s", onnxNested("body", signature + body));
}

const std::string eachRow = onnxNode("Identity", "c", "c2") + onnxNode("Gather", "x,i", "e");
const std::string one = "initializer { name: 'one' dims: 1 data_type: 1 float_data: 1 } ";

const std::string functions =
    "opset_import { version: 17 } opset_import { domain: 'f' version: 1 } "
    "functions { name: 'Leak' domain: 'f' input: 'p' output: 'q' attribute_proto { name: 'a' f: 0.25 } " +
    onnxNode("LeakyRelu", "p", "q", "attribute { name: 'alpha' type: 1 ref_attr_name: 'a' }") +
    "} functions { name: 'Limit' domain: 'f' input: ['p', 'low', 'high'] output: 'q' " +
    onnxNode("Leak", "p", "t", "domain: 'f'") + onnxNode("Clip", "t,low,high", "q") +
    "} functions { name: 'Forever' domain: 'f' input: 'p' output: 'q' " + onnxNode("Forever", "p", "q", "domain: 'f'") +
    "}";

}  // namespace

class OnnxNestedTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void mergesTheShapesOfBranches() {
        const Model model = modelOf(choosing(onnxNode("Relu", "x", "t"), onnxNode("Concat", "x,x", "t", axis0)));
        COMPARE_TEXT(inferred(model), "float32[?1,3]");
        const Tensor x = parseTensor("float32[1,3] -1 0 1");
        VERIFY_CLOSE(runNet(model, {{"c", parseTensor("bool[] 1")}, {"x", x}})[0], parseTensor("float32[1,3] 0 0 1"));
        VERIFY_CLOSE(runNet(model, {{"c", parseTensor("bool[] 0")}, {"x", x}})[0],
                     parseTensor("float32[2,3] -1 0 1 -1 0 1"));
    }

    void doesNotGuessPastAnUnknownOp() {
        VERIFY_CONTAINS(inferred(modelOf(choosing(onnxNode("Relu", "x", "t"), onnxNode("Mystery", "x", "t")))),
                        "Mystery");
    }

    void doesNotPassOverABranchThatMayRun() {
        VERIFY_CONTAINS(inferred(modelOf(choosing(onnxNode("Relu", "x", "t"), onnxNode("Squeeze", "x", "t")))),
                        "depends on whether n is 1");
        COMPARE_TEXT(inferred(modelOf(choosing(onnxNode("Relu", "x", "t"), onnxNode("Concat", "x,c", "t", axis0)))),
                     "float32[n,3]");
    }

    void infersWhatALoopChanges() {
        const Model model = modelOf(one + looping("n,-,one", eachRow + onnxNode("Concat", "v,e", "v2", axis0)));
        COMPARE_TEXT(inferred(model), "float32[?2] float32[n,1]");
        const Tensors results = runNet(model, {{"x", parseTensor("float32[3,1] 5 6 7")}});
        VERIFY_CLOSE(results[0], parseTensor("float32[4] 1 5 6 7"));
        VERIFY_CLOSE(results[1], parseTensor("float32[3,1] 5 6 7"));
        QCOMPARE(runNet(model, {{"x", Tensor(DType::Float32, {0, 1})}})[1].dims(), (Ints{0, 1}));
    }

    void tellsTheLastCarriedSizeFromTheOneBefore() {
        const Model model =
            modelOf(one + looping("n,-,one", onnxNode("Identity", "c", "c2") + onnxNode("Neg", "v", "e") +
                                                 onnxNode("Concat", "v,v", "v2", axis0)));
        const ShapesPtr shapes = inferShapes(model.graph);
        const std::vector<ValueId>& outputs = model.graph->outputs;
        QVERIFY(shapes->type(outputs[0])->shape[0] != shapes->type(outputs[1])->shape[1]);
    }

    /// Work that doubled with each level would pass the limit on unfolded ops.
    void infersDeeplyNestedLoops() {
        std::string step = onnxNode("Concat", "v0,x", "w0", axis0);
        constexpr int depth = 24;
        for (int level = 0; level < depth; ++level) {
            const auto named = [&](const char* stem, int up = 0) { return fmt::format("{}{}", stem, level + up); };
            const std::string body = onnxValue("input", named("i"), "int64[]") +
                                     onnxValue("input", named("c"), "bool[]") + onnxValue("input", named("v")) +
                                     onnxValue("output", named("c")) + onnxValue("output", named("w")) + step;
            step = onnxNode("Loop", "once,-," + (level + 1 < depth ? named("v", 1) : "x"), named("w", 1),
                            onnxNested("body", body));
        }
        const Model model = modelOf(onnxValue("input", "x", "float32[1]") + onnxValue("output", "w24") +
                                    "initializer { name: 'once' data_type: 7 int64_data: 1 } " + step);
        VERIFY_CONTAINS(inferred(model), "float32[?");
        VERIFY_CLOSE(runNet(model, {{"x", parseTensor("float32[1] 7")}})[0], parseTensor("float32[2] 7 7"));
    }

    void stopsALoopByItsCondition() {
        const std::string doubling =
            onnxNode("Add", "v,v", "v2") + onnxNode("Neg", "v", "e") + onnxNode("Less", "v2,x", "c2");
        const Model model = modelOf(one + looping("-,-,one", doubling));
        VERIFY_CONTAINS(inferred(model), "float32[1] float32[?");
        VERIFY_CLOSE(runNet(model, {{"x", parseTensor("float32[1,1] 7")}})[1], parseTensor("float32[3,1] -1 -2 -4"));
    }

    void collectsASequenceInALoop() {
        const Model model = modelOf(looping("n,-,empty", eachRow + onnxNode("SequenceInsert", "v,e", "v2")) +
                                    onnxNode("SequenceEmpty", "", "empty") +
                                    onnxNode("ConcatFromSequence", "y", "z", axis0) + onnxValue("output", "z"));
        VERIFY_CLOSE(runNet(model, {{"x", parseTensor("float32[3,1] 5 6 7")}})[2], parseTensor("float32[3] 5 6 7"));
    }

    void runsFunctionsAndKeepsThoseInUse() {
        Model model = modelOf(onnxValue("input", "x", "float32[2]") + onnxValue("output", "y") +
                                  onnxValue("output", "z") + "initializer { name: 'top' data_type: 1 float_data: 3 } " +
                                  onnxNode("Leak", "x", "y", "domain: 'f' attribute { name: 'a' f: 0.5 }") +
                                  onnxNode("Limit", "x,-,top", "z", "domain: 'f'"),
                              functions);
        const ScratchFolder folder;
        model.graph = std::make_shared<Graph>(*model.graph);
        saveModel(model, folder / "edited.onnx");
        QVERIFY(onnxText(folder / "edited.onnx").find("Forever") == std::string::npos);
        const Tensors results = runNet(loadModel(folder / "edited.onnx"), {{"x", parseTensor("float32[2] -4 4")}});
        VERIFY_CLOSE(results[0], parseTensor("float32[2] -2 4"));
        VERIFY_CLOSE(results[1], parseTensor("float32[2] -1 3"));
    }

    void refusesAFunctionThatCallsItself() {
        VERIFY_ERROR(modelOf(onnxValue("input", "x") + onnxNode("Forever", "x", "y", "domain: 'f'"), functions),
                     "\"Forever\" calls itself");
    }

    void writesGroupsAsFunctionsAroundNestedNets() {
        const Model model =
            modelOf(one + onnxNode("Add", "x,one", "a") + onnxNode("Erf", "a", "b") + onnxNode("Neg", "b", "d") +
                    choosing(onnxNode("Relu", "d", "t"), onnxNode("Abs", "a", "t")));
        const ShapesPtr shapes = inferShapes(model.graph);
        Cut cut;
        cut.groups = {{.group_id = 0, .device = "cuda:1", .nodes = {NodeId(0), NodeId(1)}},
                      {.group_id = 1, .device = "cpu", .nodes = {NodeId(2), NodeId(3)}}};
        const ScratchFolder folder;
        saveModel(CutFormat::of(model).cutNet({model, shapes, {}, cut}, ""), folder / "cut.onnx");
        const Model read = loadModel(folder / "cut.onnx");
        std::vector<std::string> types;
        for (const Node& node : read.graph->nodes) types.push_back(node.type);
        COMPARE_TEXT(fmt::to_string(fmt::join(types, " ")), "group_0_cuda_1 group_1_cpu If");
        COMPARE_TEXT(onnxMetadata(folder / "cut.onnx", 2, "kerf.group"), "1");
        for (const char* condition : {"bool[] 0", "bool[] 1"}) {
            const NamedTensors inputs{{"c", parseTensor(condition)}, {"x", parseTensor("float32[2,3]")}};
            VERIFY_CLOSE(runNet(read, inputs)[0], runNet(model, inputs)[0]);
        }
    }
};

KERF_SUITE(OnnxNestedTest);
#include "onnx_nested_test.moc"
