// A Pad of the spatial axes becomes padding of the op after it, where that op's own padding acts the same:
//   Conv          for zeros;
//   AveragePool   for zeros, if it counts its padding or has none yet;
//   MaxPool       for -inf, or for zeros after a Relu. Other zeros would win over negative inputs.

#include <limits>

#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/pool.h"
#include "engine/ir/patterns/movement.h"
#include "engine/transform/passes/layers.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

bool followsRelu(const GraphAnalysis& net, ValueId value) {
    return isFn(net.program().producer(net.slot(value)), Fn::Relu);
}

/// Makes `node`, a copy of the pool, pad as the Pad did. False if it cannot.
bool adaptPool(const Pool& pool, const PaddingMatch& padding, bool inputIsNotNegative, Node& node) {
    const auto& [pads, fill] = padding;
    const Window& window = pool.window;
    for (size_t side = 0; side < pads.size(); ++side) {
        // Runtimes refuse a window that can lie wholly in the padding.
        if (pads[side] >= window.kernel[side % window.kernel.size()] || product(window.dilations) > 1) return false;
    }
    if (pool.kind == Pool::Kind::Max)
        return fill == -std::numeric_limits<double>::infinity() || (fill == 0 && inputIsNotNegative);
    const Shape none(window.rank(), 0);
    const bool canCount = pool.kind == Pool::Kind::Average && window.padsBefore == none && window.padsAfter == none &&
                          (node.opset == 0 || node.opset >= 7);
    if (canCount) putAttribute(node, "count_include_pad", int64_t{1});
    return fill == 0 && (canCount || pool.kind == Pool::Kind::AverageWithPadding);
}

void foldPad(Rewriter& rewriter, NodeId id, const ImageOp& padding) {
    const GraphAnalysis& net = rewriter.net();
    const NodeId reader = net.soleReader(net.output(id));
    const ImageOp layer = imageOpOf(net, reader);
    if (!layer || layer.channelsLast != padding.channelsLast) return;
    Node node = net.graph().nodes[reader];
    const Conv* conv = layer.instruction->op.as<Conv>();
    const Pool* pool = layer.instruction->op.as<Pool>();
    if ((!conv && !pool) || node.inputs[0] != net.output(id) || std::ranges::count(node.inputs, node.inputs[0]) > 1)
        return;

    const ValueId x = net.graph().nodes[id].inputs[0];
    const std::optional<PaddingMatch> match =
        matchPadding(net.program(), *padding.instruction, conv ? conv->window : pool->window);
    if (!match || !(conv ? match->fill == 0 : adaptPool(*pool, *match, followsRelu(net, x), node))) return;
    PatchBuilder builder(rewriter);
    builder.emitter().setPads(node, match->pads);
    builder.replace(net.output(reader), builder.repeat(node, net.output(id), builder.use(x)));
    builder.commit({id, reader},
                   fmt::format("Folded {} into {}", net.graph().describe(id), net.graph().describe(reader)));
}

}  // namespace

void foldPads(Rewriter& rewriter) {
    for (const NodeId id : rewriter.rewritableNodes()) {
        const ImageOp op = imageOpOf(rewriter.net(), id);
        if (op && op.instruction->op.is<Pad>()) foldPad(rewriter, id, op);
    }
}

}  // namespace kerf::passes
