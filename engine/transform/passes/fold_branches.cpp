// If(c) { a } else { b }  ->  a, where c is a constant or follows from fixed shapes.

#include "engine/ir/graph/captures.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

void inlineBranch(Rewriter& rewriter, NodeId id, bool condition) {
    const GraphAnalysis& net = rewriter.net();
    const Node& node = net.graph().nodes[id];
    const Branch branch = net.targetOpset().rules->branchOf(node, condition);
    PatchBuilder builder(rewriter);
    Patch& patch = builder.patch();
    if (branch.net) patch.body = *branch.net;
    if (!patch.body.inputs.empty()) return;
    patch.homes.assign(patch.body.values.size(), noValue);
    for (const auto& [capture, outer] : capturedValues(net.graph(), node, patch.body)) {
        if (outer == noValue) return;
        patch.homes[capture] = outer;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
        const auto [value, isInBranch] = branch.results[i];
        if (net.isUsed(node.outputs[i])) builder.replace(node.outputs[i], isInBranch ? value : builder.use(value));
    }
    patch.removed = {id};
    patch.keepsBody = true;
    builder.commit({id},
                   fmt::format("Replaced {} by its {} branch", net.graph().describe(id), condition ? "then" : "else"));
}

}  // namespace

void foldBranches(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    for (const GraphAnalysis::Nested& nested : net.nested()) {
        const Node& node = net.graph().nodes[nested.owner];
        if (!rewriter.isFree(nested.owner) || !isBranching(node)) continue;
        const std::optional<Tensor> condition = net.small(net.slot(node.inputs[0]));
        if (condition && condition->size() == 1) inlineBranch(rewriter, nested.owner, condition->item() != 0);
    }
}

}  // namespace kerf::passes
