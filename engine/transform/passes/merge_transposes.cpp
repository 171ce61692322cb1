// Transpose[q](Transpose[p](x)) becomes one Transpose whose axis i is p[q[i]], or none. Pointwise ops may lie between.

#include "engine/ir/patterns/movement.h"
#include "engine/transform/passes/layout_chain.h"

namespace kerf::passes {

void mergeTransposes(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    const LayoutChain::Link link = [&](NodeId node) { return net.unary<Transpose>(node).input; };
    const std::vector<NodeId> nodes = rewriter.rewritableNodes();
    for (const NodeId last : std::views::reverse(nodes)) {
        if (!rewriter.isFree(last) || link(last) == noValue) continue;
        const LayoutChain chain(rewriter, last, link);
        const std::vector<NodeId> links = chain.links();
        if (links.size() < 2) continue;
        Transpose all = *net.unary<Transpose>(last).op;
        for (const NodeId inner : links | std::views::drop(1))
            all = composeTransposes(*net.unary<Transpose>(inner).op, all);
        PatchBuilder builder(rewriter);
        const ValueId x = chain.repeatPointwise(builder);
        chain.commit(builder, std::ranges::is_sorted(all.perm) ? x : builder.emitter().transpose(x, all.perm));
    }
}

}  // namespace kerf::passes
