// Ops and weights that nothing reads go, with whatever only fed them. Ops with effects stay.

#include "engine/base/text.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {

void removeDeadCode(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    const Graph& graph = net.graph();
    const auto isUsed = [&](ValueId value) { return net.isUsed(value); };
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
        const auto id = NodeId(index);
        if (net.hasEffects(id) || std::ranges::any_of(graph.nodes[id].outputs, isUsed)) continue;
        PatchBuilder builder(rewriter);
        builder.patch().removed = {id};
        builder.commit({id}, "Removed " + graph.describe(id) + ", which nothing reads");
    }

    const auto isUnusedWeight = [&](ValueId value) { return graph.values[value].weight && !isUsed(value); };
    int64_t unused = -std::ranges::count_if(graph.inputs, isUnusedWeight);
    for (size_t value = 0; value < graph.values.size(); ++value) unused += isUnusedWeight(ValueId(value)) ? 1 : 0;
    // Applying any patch drops them.
    if (unused > 0) PatchBuilder(rewriter).commit({}, "Removed " + counted(unused, "unused weight"));
}

}  // namespace kerf::passes
