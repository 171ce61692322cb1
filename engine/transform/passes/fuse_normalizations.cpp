// A spelled-out LayerNorm or RMSNorm, with the scale and bias after it, becomes one op where the net's opset has it.

#include "engine/ir/patterns/normalization.h"
#include "engine/transform/passes/region.h"

namespace kerf::passes {
namespace {

/// If the one reader of `last` applies `fn` to it and a tensor of `shape`, moves on to that reader and gives the
/// tensor.
ValueId takeParameter(const Rewriter& rewriter, NodeId& last, Fn fn, const Shape& shape, std::vector<NodeId>& nodes) {
    const GraphAnalysis& net = rewriter.net();
    const NodeId next = net.soleReader(net.output(last));
    if (!rewriter.isFree(next) || !net.soleInstruction(next)) return noValue;
    const std::span<const SlotId> operands = operandsOf(net.program(), net.slot(net.output(next)), fn);
    if (operands.empty() || operands[0] == operands[1]) return noValue;
    const ValueId parameter = net.inputWith(next, operands[operands[0] == net.slot(net.output(last)) ? 1 : 0]);
    if (parameter == noValue || net.type(parameter)->shape != shape) return noValue;
    nodes.push_back(last = next);
    return parameter;
}

}  // namespace

void fuseNormalizations(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    for (NodeId last : rewriter.rewritableNodes()) {
        const TensorType& type = *net.type(net.output(last));
        const std::optional<NormalizationMatch> match =
            type.dtype == DType::Float32 ? matchNormalization(net.program(), net.slot(net.output(last))) : std::nullopt;
        std::optional<Region> region = match ? regionOf(rewriter, match->input, last) : std::nullopt;
        if (!region) continue;
        const Shape shape(type.shape.begin() + match->op.axis, type.shape.end());
        if (!isConstant(shape)) continue;
        PatchBuilder builder(rewriter);
        builder.changesRounding();
        ValueId scale = builder.use(takeParameter(rewriter, last, Fn::Mul, shape, region->nodes));
        const ValueId bias = builder.use(takeParameter(rewriter, last, Fn::Add, shape, region->nodes));
        if (scale == noValue) {
            if (product(shape).value() * 4 > net.maxGrowth()) continue;
            scale =
                builder.emitter().constant(Tensor::of(toInts(shape), std::vector<float>(product(shape).value(), 1)));
        }
        builder.replace(net.output(last),
                        builder.emitter().normalize(match->op, builder.use(region->input), scale, bias));
        builder.commit(region->nodes, fmt::format("Fused {} into {}", describeNodes(net.graph(), region->nodes),
                                                  match->op.centered ? "LayerNorm" : "RMSNorm"));
    }
}

}  // namespace kerf::passes
