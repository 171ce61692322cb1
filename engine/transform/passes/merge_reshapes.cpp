// A chain of ops that only regroup elements (Reshape, Flatten, Squeeze, Unsqueeze, a Transpose that moves only dims of
// 1) becomes one op, or none. A Reshape whose shape is computed from other shapes gets a constant one, in which 0 and
// -1 keep the dynamic dims dynamic; the arithmetic then goes.

#include "engine/transform/passes/layout_chain.h"

namespace kerf::passes {
namespace {

ValueId regroupedInput(const GraphAnalysis& net, NodeId node) {
    if (const Unary<Reshape> reshape = net.unary<Reshape>(node)) return reshape.input;
    const Unary<Transpose> transpose = net.unary<Transpose>(node);
    if (!transpose) return noValue;
    Ints moved = transpose.op->perm;
    std::erase_if(moved, [&](int64_t axis) { return net.type(transpose.input)->shape[axis] == 1; });
    return std::ranges::is_sorted(moved) ? transpose.input : noValue;
}

bool computesShape(const GraphAnalysis& net, const Node& node) {
    return std::ranges::any_of(node.inputs | std::views::drop(1),
                               [&](ValueId input) { return input != noValue && !net.isConstant(input); });
}

/// Where a Reshape's own shape has its -1.
std::optional<size_t> openAxisOf(const GraphAnalysis& net, const Node& node) {
    if (node.type != "Reshape" || node.inputs.size() < 2 || node.inputs[1] == noValue) return std::nullopt;
    const SlotId slot = net.slot(node.inputs[1]);
    const std::optional<Tensor> fixed = net.small(slot);
    const Contents dims = fixed ? toShape(fixed->toInts()) : net.program().slots[slot].contents.value_or(Contents());
    const auto open = std::ranges::find(dims, Dim(-1));
    return open == dims.end() ? std::nullopt : std::optional(open - dims.begin());
}

}  // namespace

void mergeReshapes(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    const LayoutChain::Link link = [&](NodeId node) { return regroupedInput(net, node); };
    const std::vector<NodeId> nodes = rewriter.rewritableNodes();
    for (const NodeId last : std::views::reverse(nodes)) {
        if (!rewriter.isFree(last) || link(last) == noValue) continue;
        LayoutChain chain(rewriter, last, link);
        do {
            if (chain.links().size() == 1 && !computesShape(net, net.graph().nodes[last])) break;
            PatchBuilder builder(rewriter);
            const ValueId x = chain.repeatPointwise(builder);
            const Shape& from = net.type(chain.input())->shape;
            const Shape& to = net.type(net.output(last))->shape;
            if (chain.commit(builder, builder.emitter().reshape(x, from, to, openAxisOf(net, net.graph().nodes[last]))))
                break;
        } while (chain.shorten());
    }
}

}  // namespace kerf::passes
