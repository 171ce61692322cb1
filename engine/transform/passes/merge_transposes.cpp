// Transpose[q](Transpose[p](x)) becomes one Transpose whose axis i is p[q[i]], or none. Pointwise ops may lie between.

#include "engine/transform/passes/layout_chain.h"

namespace kerf::passes {

void mergeTransposes(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    const LayoutChain::Link link = [&](NodeId node) { return net.unary<Transpose>(node).input; };
    const std::vector<NodeId> nodes = rewriter.plainNodes();
    for (const NodeId last : std::views::reverse(nodes)) {
        if (!rewriter.isFree(last) || link(last) == noValue) continue;
        const LayoutChain chain(rewriter, last, link);
        const std::vector<NodeId> links = chain.links();
        if (links.size() < 2) continue;
        Ints perm = net.unary<Transpose>(last).op->perm;
        for (const NodeId inner : links | std::views::drop(1)) {
            for (int64_t& axis : perm) axis = net.unary<Transpose>(inner).op->perm[axis];
        }
        PatchBuilder draft(rewriter);
        const ValueId x = chain.repeatPointwise(draft);
        chain.commit(draft, std::ranges::is_sorted(perm) ? x : draft.spell().transpose(x, perm));
    }
}

}  // namespace kerf::passes
