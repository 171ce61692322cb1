#include "engine/transform/save_gate.h"

#include "engine/api/model_io.h"
#include "engine/dialects/onnx/records.h"
#include "engine/ir/lowering/node_reader.h"
#include "engine/partition/exports/cut_transformer.h"
#include "engine/transform/optimize.h"
#include "engine/transform/surgery.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

Model opened(const ScratchFolder& folder, const std::string& graph, std::string_view modelFields = {}) {
    return loadModel(writeOnnx(folder / "source.onnx", graph, modelFields));
}

std::string between(const std::string& nodes, std::string_view outputType = "float32[n,4]") {
    return onnxValue("input", "x", "float32[n,4]") + nodes + onnxValue("output", "y", outputType);
}

/// "name:type" for each value that stores a type, those of nested nets in braces.
std::string storedTypes(const Graph& graph) {
    std::vector<std::string> entries;
    for (const Value& value : graph.values) {
        if (value.declared) entries.push_back(fmt::format("{}:{}", value.name, value.declared->shape));
    }
    for (const Node& node : graph.nodes) {
        for (const Attribute& attribute : node.attributes) {
            if (attribute.as<GraphPtr>()) entries.push_back("{" + storedTypes(**attribute.as<GraphPtr>()) + "}");
        }
    }
    return fmt::to_string(fmt::join(entries, " "));
}

std::string storedAfterSaving(const Model& model, const ScratchFolder& folder) {
    return storedTypes(*loadModel(saveModel(model, folder / "out.onnx")).graph);
}

/// A net of batch 1 that stores its shapes everywhere.
Model staticBranches(const ScratchFolder& folder) {
    const std::string type = "float32[1,4]";
    const auto branch = [&](const char* name, const char* op, const char* result) {
        return onnxNested(name, onnxNode(op, "t", result) + onnxValue("output", result, type));
    };
    return opened(folder,
                  onnxValue("input", "x", "float32[1,2]") + onnxValue("input", "c", "bool[]") +
                      onnxNode("Concat", "x,x", "t", "attribute { name: 'axis' type: 2 i: 1 }") +
                      onnxNode("If", "c", "u", branch("then_branch", "Tanh", "p") + branch("else_branch", "Abs", "q")) +
                      onnxNode("Neg", "u", "y") + onnxValue("value_info", "t", type) +
                      onnxValue("value_info", "u", type) + onnxValue("output", "y", type));
}

const std::string unknownOp = onnxNode("Mystery", "x", "m", "domain: 'custom'");
constexpr std::string_view customOpsets = "opset_import { version: 17 } opset_import { domain: 'custom' version: 1 }";

}  // namespace

class SaveGateTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void containersCrossWithTheirTypes_data() {
        QTest::addColumn<std::string>("nodes");
        QTest::addColumn<std::string>("type");
        const std::string floats = "tensor_type { elem_type: 1 }";
        const std::string sequence = "sequence_type { elem_type { " + floats + " } }";
        const std::string join =
            onnxNode("ConcatFromSequence", "q", "y", "name: 'last' attribute { name: 'axis' type: 2 i: 0 }");
        const std::string branch = onnxNode("SequenceConstruct", "x", "r") + onnxValue("output", "r");
        QTest::newRow("a split of unknown length") << onnxNode("SplitToSequence", "x", "q") + join << sequence;
        QTest::newRow("a sequence from a branch")
            << onnxValue("input", "c", "bool[]") +
                   onnxNode("If", "c", "q", onnxNested("then_branch", branch) + onnxNested("else_branch", branch)) +
                   join
            << sequence;
        QTest::newRow("an optional") << onnxNode("Optional", "x", "q") + onnxNode("OptionalGetElement", "q", "y")
                                     << "optional_type { elem_type { " + floats + " } }";
        QTest::newRow("an optional sequence")
            << onnxNode("SequenceConstruct", "x", "s") + onnxNode("Optional", "s", "q") +
                   onnxNode("OptionalHasElement", "q", "h") + onnxNode("Where", "h,x,x", "y")
            << "optional_type { elem_type { " + sequence + " } }";
    }
    void containersCrossWithTheirTypes() {
        QFETCH(std::string, nodes);
        QFETCH(std::string, type);
        const ScratchFolder folder;
        const Model model = opened(folder, between(nodes));
        const std::string entry = "{ name: \"q\" type { " + type + " } }";
        Plan plan = planFor("any");
        plan.cutEdges = {"q"};
        QVERIFY(exportParts(partitionOf(model, plan), folder / "parts").empty());
        VERIFY_CONTAINS(onnxText(folder / "parts/part_0.onnx"), "output " + entry);
        VERIFY_CONTAINS(onnxText(folder / "parts/part_1.onnx"), "input " + entry);

        const ShapesPtr shapes = inferShapes(model.graph);
        const ValueId q = model.graph->findValue("q");
        VERIFY_CONTAINS(onnxText(saveModel(extractBetween(model, *shapes, std::array{q}, {}), folder / "a.onnx")),
                        "input " + entry);
        VERIFY_CONTAINS(onnxText(saveModel(markOutput(model, *shapes, q), folder / "b.onnx")), "output " + entry);
    }

    void refusesABoundaryWithoutAType() {
        const ScratchFolder folder;
        const Model model = opened(folder, between(unknownOp + onnxNode("Add", "x,m", "y")), customOpsets);
        const ShapesPtr shapes = inferShapes(model.graph);
        const ValueId m = model.graph->findValue("m");
        const std::string refusal = "the type of \"m\" is not known";
        VERIFY_ERROR(exportParts(partitionOf(model, planFor("any", "Mystery")), folder / "parts"), refusal);
        VERIFY_ERROR(saveModel(extractBetween(model, *shapes, {}, std::array{m}), folder / "a.onnx"), refusal);
        VERIFY_ERROR(saveModel(markOutput(model, *shapes, m), folder / "a.onnx"), refusal);
        QVERIFY(!exists(folder / "parts/manifest.json") && !exists(folder / "a.onnx"));
    }

    void keepsAnOutputThatTheSourceLeftUntyped() {
        const ScratchFolder folder;
        const Model model = opened(folder, between(unknownOp + onnxNode("Neg", "m", "y"), ""), customOpsets);
        COMPARE_TEXT(storedAfterSaving(renameTensor(model, model.graph->outputs[0], "z"), folder), "x:[n,4]");
    }

    void splitMovesOffAnUntypedValue() {
        const ScratchFolder folder;
        const Model model =
            opened(folder,
                   between(onnxNode("Abs", "x", "a") + onnxNode("Mystery", "a", "m", "domain: 'custom'") +
                               onnxNode("Neg", "m", "b") + onnxNode("Neg", "b", "c") + onnxNode("Neg", "c", "d") +
                               onnxNode("Neg", "d", "y"),
                           "float32[n,4]") +
                       onnxValue("value_info", "d", "float32[n,4]"),
                   customOpsets);
        Plan plan = planFor("any");
        plan.pipeline.stages = 3;
        const Partition partition = partitionOf(model, plan);
        COMPARE_TEXT(groupsText(partition.cut), "any:0 any:1-4 any:5");
        QVERIFY(exportParts(partition, folder / "parts").empty());
    }

    void anUnknownRankLeavesTheElementType() {
        const ScratchFolder folder;
        const Model model = opened(
            folder, between(onnxNode("Squeeze", "x", "s") + onnxNode("IsNaN", "s", "r") + onnxNode("Size", "r", "y"),
                            "int64[]"));
        const Model head =
            extractBetween(model, *inferShapes(model.graph), {}, std::array{model.graph->findValue("r")});
        VERIFY_CONTAINS(onnxText(saveModel(head, folder / "a.onnx")),
                        "output { name: \"r\" type { tensor_type { elem_type: 9 } } }");
        VERIFY_CONTAINS(unknownRankWarnings(head).at(0), "the rank of \"r\"");
        VERIFY_CONTAINS(exportParts(partitionOf(model, planFor("any", "Size")), folder / "parts").at(0),
                        "the rank of \"r\"");
    }

    void nestedShapesFollowEdits() {
        const ScratchFolder folder;
        const Model model = staticBranches(folder);
        const ShapeHints three = parseShapeHints("x,3,2");
        const std::string atThree = "x:[3,2] c:[] t:[3,4] u:[3,4] y:[3,4] {p:[3,4]} {q:[3,4]}";
        COMPARE_TEXT(storedAfterSaving(setInputShapes(model, three), folder), atThree);
        COMPARE_TEXT(
            storedAfterSaving(optimize(model, {.passes = {passNamed("fix-shapes")}, .shapes = three}).model, folder),
            atThree);
        COMPARE_TEXT(storedAfterSaving(setInputShapes(model, parseShapeHints("x,n,2")), folder),
                     "x:[n,2] c:[] t:[n,4] u:[n,4] y:[n,4] {p:[?,4]} {q:[?,4]}");
        COMPARE_TEXT(storedAfterSaving(bypassOp(model, NodeId(0)), folder),
                     "x:[1,2] c:[] u:[1,2] y:[1,2] {p:[1,2]} {q:[1,2]}");
        COMPARE_TEXT(storedAfterSaving(setAttribute(model, NodeId(0), "axis", "0"), folder),
                     "x:[1,2] c:[] t:[2,2] u:[2,2] y:[2,2] {p:[2,2]} {q:[2,2]}");
    }

    void partsFollowHintsThatOverruleTheFile() {
        const ScratchFolder folder;
        Plan plan = planFor("any", "Concat");
        plan.shapes = parseShapeHints("x,n,2");
        exportParts(partitionOf(staticBranches(folder), plan), folder / "parts");
        COMPARE_TEXT(storedTypes(*loadModel(folder / "parts/part_1.onnx").graph),
                     "c:[] t:[n,4] u:[n,4] y:[n,4] {p:[?,4]} {q:[?,4]}");
    }

    void shapesAfterAnUnknownOpKeepWhatStillHolds() {
        const ScratchFolder folder;
        const Model model = opened(folder,
                                   between(unknownOp + onnxNode("Neg", "m", "y"), "float32[n,7]") +
                                       onnxValue("value_info", "m", "float32[n,7]"),
                                   customOpsets);
        COMPARE_TEXT(storedAfterSaving(setInputShapes(model, parseShapeHints("x,3,4")), folder),
                     "x:[3,4] m:[3,7] y:[3,7]");
        COMPARE_TEXT(storedAfterSaving(setInputShapes(model, parseShapeHints("x,3,5")), folder),
                     "x:[3,5] m:[?,?] y:[?,?]");
    }

    void dropsWrongShapesAndNamesOfTwoSizes() {
        const ScratchFolder folder;
        const Model model = opened(
            folder, between(onnxNode("Concat", "x,x", "a", "attribute { name: 'axis' type: 2 i: 0 }") +
                                onnxNode("Abs", "a", "b") + onnxNode("Neg", "b", "y"),
                            "float32[m,4]") +
                        onnxValue("value_info", "a", "float32[n,4]") + onnxValue("value_info", "b", "float32[m,5]"));
        COMPARE_TEXT(storedAfterSaving(renameOp(model, NodeId(0), "first"), folder), "x:[n,4] a:[?,4] y:[m,4]");
        QVERIFY(holdEqualMessages(saveModel(model, folder / "same.onnx"), folder / "source.onnx"));
    }

    void refusesAnOpThatNoLongerFits_data() {
        QTest::addColumn<bool>("isOnnx");
        QTest::newRow("ONNX") << true;
        QTest::newRow("Caffe2") << false;
    }
    void refusesAnOpThatNoLongerFits() {
        QFETCH(bool, isOnnx);
        const ScratchFolder folder;
        const Model model =
            loadModel(saveModel(parseNet("input x float32[n,4]; weight v float32[4,3]; weight w float32[3,2]\n"
                                         "a = MatMul(x, v); y = MatMul(a, w); output y",
                                         isOnnx ? Format::Onnx : Format::Caffe2),
                                folder / "in"));
        VERIFY_ERROR(saveModel(bypassOp(model, NodeId(0)), folder / "out"), "would no longer run: MatMul \"y\"");
        VERIFY_ERROR(saveModel(setInputShapes(model, parseShapeHints("x,2,5")), folder / "out"), "MatMul \"a");
        QVERIFY(!exists(folder / "out"));
    }

    void savesWhatInferenceOnlyCannotFollow() {
        const ScratchFolder folder;
        const Model model = opened(folder, onnxValue("input", "x", "float32[2,4]") + onnxNode("Squeeze", "x", "y") +
                                               onnxValue("output", "y", "float32[2,4]"));
        COMPARE_TEXT(storedAfterSaving(setInputShapes(model, parseShapeHints("x,n,4")), folder), "x:[n,4] y:[?,?]");
    }

    void shapesGoOnAfterASplitOfADynamicDim() {
        const Model model = parseNet(
            "input x float32[n,4]; weight two int64[] 2; weight first int64[] 0\n"
            "p = SplitToSequence(x, two); a = SequenceAt(p, first); b = ConcatFromSequence<axis=0>(p)\n"
            "q = SplitToSequence<keepdims=0>(x); c = SequenceAt(q, first); d = ConcatFromSequence<axis=0>(q)\n"
            "e = ConcatFromSequence<axis=1 new_axis=1>(q); output a, b, c, d, e");
        const ShapesPtr shapes = inferShapes(model.graph);
        const Tensors results = runNet(model, {{"x", parseTensor("float32[3,4]")}});
        std::string inferred;
        std::string run;
        for (size_t i = 0; i < results.size(); ++i) {
            inferred += toString(shapes->type(model.graph->outputs[i])->shape);
            run += toString(results[i].dims());
        }
        COMPARE_TEXT(inferred, "[?1,4][n,4][4][4*n][4,n]");
        COMPARE_TEXT(run, "[2,4][3,4][4][12][4,3]");
    }

    void aChangeToADynamicSplitAsksForItsLength() {
        const Model model = parseNet("input x float32[n,4]; p = SplitToSequence(x); y = SequenceErase(p); output y");
        VERIFY_CONTAINS(inferShapes(model.graph)->problems.at(0).message, "its sequence has n tensors");
    }

    void aBackwardSliceGetsAnEndThatAllReadAlike() {
        const ScratchFolder folder;
        const Model model = loadModel(saveModel(
            parseNet(
                "input x float32[n]; weight back int64[1] -1; weight end int64[1] 2147483647; weight axis int64[1] 0\n"
                "y = Slice(x, back, end, axis, back); output y"),
            folder / "in.onnx"));
        const Model saved = loadModel(saveModel(setInputShapes(model, parseShapeHints("x,3")), folder / "out.onnx"));
        QVERIFY(saved.graph->values[saved.graph->nodes[0].inputs[2]].weight->load().item() < -3);
        VERIFY_CLOSE(runNet(saved, {{"x", parseTensor("float32[3] 1 2 3")}})[0], parseTensor("float32[3] 3 2 1"));
    }

    void aBackwardSliceInAFunctionGetsSuchAnEndToo() {
        const ScratchFolder folder;
        const auto constant = [](const char* name, int64_t value) {
            return onnxNode("Constant", "", name, fmt::format("attribute {{ name: 'value_ints' ints: {} }}", value));
        };
        const std::string fields =
            "opset_import { version: 17 } opset_import { domain: 'local' version: 1 } "
            "functions { name: 'F' domain: 'local' input: 'i' output: 'o' opset_import { version: 17 } " +
            constant("back", -1) + constant("end", INT64_MAX) + onnxNode("Slice", "i,back,end,back,back", "o") + "}";
        const Model model = opened(folder,
                                   onnxValue("input", "x", "float32[n]") + onnxValue("output", "y", "float32[m]") +
                                       onnxNode("F", "x", "y", "domain: 'local'"),
                                   fields);
        const Model saved = loadModel(saveModel(setInputShapes(model, parseShapeHints("x,3")), folder / "out.onnx"));
        const Graph& body = **saved.graph->nodes[0].attributes.back().as<GraphPtr>();
        const Node& ends = body.nodes[body.values[body.nodes.back().inputs[2]].producer];
        QVERIFY(AttributeReader(ends).tensor("value")->load().item() < -3);
        VERIFY_CLOSE(runNet(saved, {{"x", parseTensor("float32[3] 1 2 3")}})[0], parseTensor("float32[3] 3 2 1"));
    }

    /// In both, the height has a last window that overhangs, and the width one that would start past the input.
    void aPoolThatDropsItsLastWindowNoLongerHasOne() {
        const ScratchFolder folder;
        const auto saved = [&](const std::string& window) {
            const std::string text = "input x float32[n,1,3,3]; y = MaxPool<ceil_mode=1 " + window + ">(x); output y";
            const Model model = loadModel(saveModel(parseNet(text), folder / "in.onnx"));
            return loadModel(saveModel(setInputShapes(model, parseShapeHints("x,1,1,3,3")), folder / "out.onnx"));
        };
        const NamedTensors inputs{{"x", parseTensor("float32[1,1,3,3] 1 2 3 4 5 6 7 8 9")}};

        const Model trimmed = saved("kernel_shape=[2 2] strides=[2 2] pads=[0 1 0 1]");
        QCOMPARE(AttributeReader(trimmed.graph->nodes[0]).integers("pads"), (Ints{0, 1, 0, 0}));
        VERIFY_CLOSE(runNet(trimmed, inputs)[0], parseTensor("float32[1,1,2,2] 4 6 7 9"));

        const Model floored = saved("kernel_shape=[2 2] strides=[2 3]");
        QVERIFY(!AttributeReader(floored.graph->nodes[0]).flag("ceil_mode"));
        VERIFY_CLOSE(runNet(floored, inputs)[0], parseTensor("float32[1,1,2,1] 5 8"));
    }

    /// onnx.checker needs it for the sizes of a Resize, and cannot infer it where a part gets them from another.
    void aListOfSizesHasItsLengthInAPart() {
        const ScratchFolder folder;
        const Model model =
            opened(folder, between(onnxValue("value_info", "s", "int64[unknown]") + onnxNode("Shape", "x", "s") +
                                   onnxNode("Reshape", "x,s", "r") + onnxNode("Relu", "r", "y")));
        exportParts(partitionOf(model, planFor("any", "Relu")), folder / "parts");
        VERIFY_CONTAINS(storedTypes(*loadModel(folder / "parts/part_0.onnx").graph), "s:[2]");
    }

    void anOutputThatBecomesAWeightDeclaresItsShape() {
        const ScratchFolder folder;
        const Model model = opened(folder, onnxValue("input", "x", "float32[2,4]") + onnxNode("Shape", "x", "s") +
                                               onnxNode("Relu", "x", "y") + onnxValue("output", "y", "float32[2,4]") +
                                               onnxValue("output", "s", "int64[unknown]"));
        VERIFY_CONTAINS(storedAfterSaving(optimize(model).model, folder), "s:[2]");
    }

    void overloadsStayOutOfGroupFunctions() {
        const ScratchFolder folder;
        std::string fields = "ir_version: 10 opset_import { version: 17 } opset_import { domain: 'local' version: 1 }";
        for (const char* op : {"Abs", "Neg"}) {
            fields += fmt::format(
                "functions {{ name: 'F' domain: 'local' overload: '{}' input: 'i' output: 'o' {} "
                "opset_import {{ version: 17 }} }}",
                op, onnxNode(op, "i", "o"));
        }
        const Model model =
            opened(folder,
                   between(onnxNode("F", "x", "a", "domain: 'local' overload: 'Abs'") +
                           onnxNode("F", "a", "b", "domain: 'local' overload: 'Neg'") + onnxNode("Add", "b,b", "y")),
                   fields);
        exportParts(partitionOf(model, planFor("any", "Add")), folder / "parts");
        const Model cutNet = loadModel(folder / "parts/cut_net.onnx");
        COMPARE_TEXT(cutNet.graph->nodes.at(0).type + cutNet.graph->nodes.at(1).type, "FF");
        VERIFY_CLOSE(runNet(cutNet, {{"x", parseTensor("float32[1,4] 1 -2 3 -4")}})[0],
                     parseTensor("float32[1,4] -2 -4 -6 -8"));
        QVERIFY(onnxText(folder / "parts/part_1.onnx").find("functions") == std::string::npos);
    }
};

KERF_SUITE(SaveGateTest);
#include "save_gate_test.moc"
