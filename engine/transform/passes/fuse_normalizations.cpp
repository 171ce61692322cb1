// A normalization over the last axes that is spelled out becomes one op, where the net's vocabulary has it:
//   LayerNorm   d / sqrt(mean(d^2) + epsilon) * scale + bias,  where d = x - mean(x)
//   RMSNorm     the same with d = x

#include "engine/ir/ops/reduce.h"
#include "engine/transform/passes/patterns.h"

namespace kerf::passes {
namespace {

struct Core {
    SlotId input;
    Normalize op;
};

struct Mean {
    SlotId input;
    int axis;  ///< The first of the last axes.
};

std::optional<Mean> meanOf(const GraphAnalysis& net, SlotId slot) {
    const Instruction* step = net.program().producer(slot);
    const Reduce* reduce = step ? step->op.as<Reduce>() : nullptr;
    if (!reduce || reduce->kind != Reduce::Kind::Mean || reduce->axes.empty()) return std::nullopt;
    const bool takesLast = reduce->axes[0] + std::ssize(reduce->axes) == net.program().type(slot).rank();
    return takesLast ? std::optional(Mean{step->inputs[0], int(reduce->axes[0])}) : std::nullopt;
}

/// For deviation / root.
std::optional<Core> coreOf(const GraphAnalysis& net, SlotId deviation, SlotId root) {
    const std::span<const SlotId> under = operandsOf(net, root, Fn::Sqrt);
    const std::span<const SlotId> terms = operandsOf(net, under.empty() ? noSlot : under[0], Fn::Add);
    for (size_t i = 0; i < terms.size(); ++i) {
        const std::optional<Mean> variance = meanOf(net, terms[i]);
        const std::optional<double> epsilon = variance ? net.number(terms[1 - i]) : std::nullopt;
        if (!epsilon || !productOf(net, variance->input, deviation).is(1, {deviation, deviation})) continue;
        const std::span<const SlotId> difference = operandsOf(net, deviation, Fn::Sub);
        const std::optional<Mean> mean = difference.empty() ? std::nullopt : meanOf(net, difference[1]);
        const bool centered = mean && mean->input == difference[0] && mean->axis == variance->axis;
        return Core{centered ? mean->input : deviation, {variance->axis, float(*epsilon), centered}};
    }
    return std::nullopt;
}

std::optional<Core> coreOf(const GraphAnalysis& net, SlotId slot) {
    if (const auto quotient = operandsOf(net, slot, Fn::Div); !quotient.empty())
        return coreOf(net, quotient[0], quotient[1]);
    const std::span<const SlotId> factors = operandsOf(net, slot, Fn::Mul);
    for (size_t i = 0; i < factors.size(); ++i) {
        const std::span<const SlotId> inverse = operandsOf(net, factors[i], Fn::Div);
        if (!inverse.empty() && net.number(inverse[0]) == 1.0) return coreOf(net, factors[1 - i], inverse[1]);
    }
    return std::nullopt;
}

/// If the one reader of `last` applies `fn` to it and a tensor of `shape`, moves on to that reader and gives the
/// tensor.
ValueId takeParameter(const Rewriter& rewriter, NodeId& last, Fn fn, const Shape& shape, std::vector<NodeId>& nodes) {
    const GraphAnalysis& net = rewriter.net();
    const NodeId next = net.soleReader(net.output(last));
    if (!rewriter.isFree(next) || !net.soleStep(next)) return noValue;
    const std::span<const SlotId> operands = operandsOf(net, net.slot(net.output(next)), fn);
    if (operands.empty() || operands[0] == operands[1]) return noValue;
    const ValueId parameter = net.inputWith(next, operands[operands[0] == net.slot(net.output(last)) ? 1 : 0]);
    if (parameter == noValue || net.type(parameter)->shape != shape) return noValue;
    nodes.push_back(last = next);
    return parameter;
}

}  // namespace

void fuseNormalizations(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    for (NodeId last : rewriter.plainNodes()) {
        const TensorType& type = *net.type(net.output(last));
        const std::optional<Core> core =
            type.dtype == DType::Float32 ? coreOf(net, net.slot(net.output(last))) : std::nullopt;
        std::optional<Region> region = core ? regionOf(rewriter, core->input, last) : std::nullopt;
        if (!region) continue;
        const Shape shape(type.shape.begin() + core->op.axis, type.shape.end());
        if (!isConstant(shape)) continue;
        PatchBuilder draft(rewriter);
        draft.changesRounding();
        ValueId scale = draft.use(takeParameter(rewriter, last, Fn::Mul, shape, region->nodes));
        const ValueId bias = draft.use(takeParameter(rewriter, last, Fn::Add, shape, region->nodes));
        if (scale == noValue) {
            if (product(shape).value() * 4 > net.maxGrowth()) continue;
            scale = draft.spell().constant(Tensor::of(toInts(shape), std::vector<float>(product(shape).value(), 1)));
        }
        draft.replace(net.output(last), draft.spell().normalize(core->op, draft.use(region->input), scale, bias));
        draft.commit(region->nodes, fmt::format("Fused {} into {}", describeNodes(net.graph(), region->nodes),
                                                core->op.centered ? "LayerNorm" : "RMSNorm"));
    }
}

}  // namespace kerf::passes
