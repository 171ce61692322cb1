// A Pad of the spatial axes becomes padding of the op after it, where that op's own padding acts the same:
//   Conv          for zeros;
//   AveragePool   for zeros, if it counts its padding or has none yet;
//   MaxPool       for -inf, or for zeros after a Relu. Other zeros would win over negative inputs.

#include <limits>

#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/pool.h"
#include "engine/ir/patterns/matching.h"
#include "engine/transform/passes/layers.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

/// All the starts, then all the ends; nothing unless they are numbers that only add.
std::optional<Ints> amountsOf(std::span<const Dim> before, std::span<const Dim> after) {
    Shape all(before.begin(), before.end());
    all.insert(all.end(), after.begin(), after.end());
    const auto adds = [](const Dim& amount) { return amount.isConstant() && amount.value() >= 0; };
    return std::ranges::all_of(all, adds) ? std::optional(toInts(all)) : std::nullopt;
}

bool followsRelu(const GraphAnalysis& net, ValueId value) {
    const Instruction* step = net.program().producer(net.slot(value));
    return isFn(step, Fn::Relu);
}

/// The pads that the window would need in order to do the Pad's work too.
std::optional<Ints> joinedPads(const Pad& pad, const Window& window, const Shape& padded) {
    const auto spatial = [](const Shape& shape) { return std::span(shape).subspan(2); };
    const std::optional<Ints> added = amountsOf(spatial(pad.before), spatial(pad.after));
    std::optional<Ints> pads = amountsOf(window.padsBefore, window.padsAfter);
    if (!added || !pads || pad.before[0] != 0 || pad.before[1] != 0 || pad.after[0] != 0 || pad.after[1] != 0)
        return std::nullopt;
    for (int axis = 0; axis < window.rank(); ++axis) {
        // A last window that overhangs would no longer be kept.
        const Dim slack = padded[2 + axis] + window.padsBefore[axis] + window.padsAfter[axis] - window.extent(axis);
        if (window.outputSize[axis] != slack / window.strides[axis] + 1) return std::nullopt;
    }
    std::ranges::transform(*pads, *added, pads->begin(), std::plus());
    return pads;
}

/// Makes `node`, a copy of the pool, pad as the Pad did. False if it cannot.
bool adaptPool(const Pool& pool, const Ints& pads, double fill, bool inputIsNotNegative, Node& node) {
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
    const Pad& pad = *padding.step->op.as<Pad>();
    const NodeId reader = net.soleReader(net.output(id));
    const ImageOp layer = imageOpOf(net, reader);
    const std::optional<double> fill = net.number(padding.step->inputs[1]);
    if (!layer || !fill || pad.mode != Pad::Mode::Constant || layer.channelsLast != padding.channelsLast) return;
    Node node = net.graph().nodes[reader];
    const Conv* conv = layer.step->op.as<Conv>();
    const Pool* pool = layer.step->op.as<Pool>();
    if ((!conv && !pool) || node.inputs[0] != net.output(id) || std::ranges::count(node.inputs, node.inputs[0]) > 1)
        return;

    const ValueId x = net.graph().nodes[id].inputs[0];
    const std::optional<Ints> pads =
        joinedPads(pad, conv ? conv->window : pool->window, net.program().type(layer.step->inputs[0]).shape);
    if (!pads || !(conv ? *fill == 0 : adaptPool(*pool, *pads, *fill, followsRelu(net, x), node))) return;
    PatchBuilder draft(rewriter);
    draft.spell().setPads(node, *pads);
    draft.replace(net.output(reader), draft.repeat(node, net.output(id), draft.use(x)));
    draft.commit({id, reader},
                 fmt::format("Folded {} into {}", net.graph().describe(id), net.graph().describe(reader)));
}

}  // namespace

void foldPads(Rewriter& rewriter) {
    for (const NodeId id : rewriter.plainNodes()) {
        const ImageOp op = imageOpOf(rewriter.net(), id);
        if (op && op.step->op.is<Pad>()) foldPad(rewriter, id, op);
    }
}

}  // namespace kerf::passes
