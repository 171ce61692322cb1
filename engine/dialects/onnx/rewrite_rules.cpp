#include "engine/transform/rewrite/rewrite_rules.h"

#include "engine/dialects/onnx/dialect.h"
#include "engine/dialects/onnx/node_emitter.h"
#include "engine/ir/lowering/node_reader.h"

namespace kerf::onnx {
namespace {

/// Such as a list of graphs, which may read any name.
bool holdsUnreadAttribute(const Node& node) {
    return std::ranges::any_of(node.attributes, [](const Attribute& entry) { return entry.as<std::monostate>(); });
}

class Rules final : public RewriteRules {
public:
    std::unique_ptr<NodeEmitter> makeEmitter(Graph& graph, int opset) const override {
        return onnx::makeEmitter(graph, opset);
    }

    bool mayBeRandom(const Node& node) const override {
        return node.type == "Bernoulli" || node.type == "Dropout" || node.type == "Multinomial";
    }

    bool broadcastsInputs(const Node& node, int opset) const override {
        return opset >= 8 && node.type != "Clip" && node.type != "PRelu";
    }

    std::vector<size_t> inputsZeroByDefault(const Node& node) const override {
        std::vector<size_t> states;
        for (size_t index = 0; node.row && node.domain.empty() && index < node.inputs.size(); ++index) {
            const std::string_view name = inputName(*node.row, int(index));
            if (node.inputs[index] != noValue && (name == "initial_h" || name == "initial_c")) states.push_back(index);
        }
        return states;
    }

    bool opensNestedNets(const Node& node) const override {
        return node.row && !functionBodyOf(node) && !holdsUnreadAttribute(node);
    }

    bool pinsReads(const Node& node) const override { return hasNestedNets(node) && holdsUnreadAttribute(node); }

    Branch branchOf(const Node& node, bool condition) const override {
        Branch branch{AttributeReader(node).graph(condition ? "then_branch" : "else_branch"), {}};
        for (const ValueId output : branch.net ? branch.net->outputs : std::vector<ValueId>())
            branch.results.push_back({output, true});
        branch.results.resize(node.outputs.size(), {noValue, false});
        return branch;
    }
};

}  // namespace

const DialectPart* rewriteRules() {
    static const Rules rules;
    return &rules;
}

}  // namespace kerf::onnx
