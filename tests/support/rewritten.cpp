#include "tests/support/rewritten.h"

#include "engine/api/model_io.h"
#include "engine/transform/verify.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

namespace kerf::test {

std::string opTypes(const Graph& graph) {
    std::string text;
    for (const Node& node : graph.nodes) {
        text += (text.empty() ? "" : " ") + node.type;
        for (const Attribute& attribute : node.attributes) {
            if (const GraphPtr* nested = attribute.as<GraphPtr>()) text += '{' + opTypes(**nested) + '}';
        }
    }
    return text;
}

std::string mismatchOf(const Model& before, const Model& after) {
    const Verification verification = verifyNets(before, after, {.tolerance = 1e-4, .run = {.threads = 1}});
    const bool agree = verification.runs > 0 && verification.outcome != Verification::Outcome::Failed;
    return agree ? "" : toString(verification);
}

Model savedAndLoaded(const Model& model) {
    const ScratchFolder folder;
    saveModel(model, folder / "net");
    return loadModel(folder / "net");
}

Model withNestedNet(const Model& model, const std::string& output, const std::string& attribute,
                    std::string_view text) {
    Graph graph = *model.graph;
    Graph nested = *parseNet(text, model.dialect == dialectFor(Format::Onnx) ? Format::Onnx : Format::Caffe2).graph;
    nested.record = std::make_shared<SourceRecord>();
    Node& owner = graph.nodes[graph.values[graph.findValue(output)].producer];
    for (const ValueId input : std::exchange(nested.inputs, {})) {
        const ValueId outer = graph.findValue(nested.values[input].source);
        (outer == noValue ? nested.inputs : nested.captures).push_back(input);
        if (outer != noValue && std::ranges::count(owner.captures, outer) == 0) owner.captures.push_back(outer);
    }
    owner.attributes.push_back({attribute, std::make_shared<const Graph>(std::move(nested))});
    return {.dialect = model.dialect, .graph = std::make_shared<const Graph>(std::move(graph))};
}

}  // namespace kerf::test
