#include "engine/ir/patterns/normalization.h"

#include "engine/ir/ops/reduce.h"
#include "engine/ir/patterns/matching.h"

namespace kerf {
namespace {

/// A mean over all axes from `axis` on.
struct Mean {
    SlotId input;
    int axis;
};

std::optional<Mean> matchMean(const Program& program, SlotId slot) {
    const Instruction* producer = slot == noSlot ? nullptr : program.producer(slot);
    const Reduce* reduce = producer ? producer->op.as<Reduce>() : nullptr;
    if (!reduce || reduce->kind != Reduce::Kind::Mean || reduce->axes.empty()) return std::nullopt;
    const bool takesLastAxes = reduce->axes[0] + std::ssize(reduce->axes) == program.type(slot).rank();
    return takesLastAxes ? std::optional(Mean{producer->inputs[0], int(reduce->axes[0])}) : std::nullopt;
}

/// Where `result` is deviation / root.
std::optional<NormalizationMatch> matchQuotient(const Program& program, SlotId result, SlotId deviation, SlotId root) {
    const std::span<const SlotId> radicand = operandsOf(program, root, Fn::Sqrt);
    const auto [meanSquare, epsilon] = matchWithNumber(program, radicand.empty() ? noSlot : radicand[0], Fn::Add);
    const std::optional<Mean> variance = matchMean(program, meanSquare);
    if (!variance || !isFloat(program.type(result).dtype) || program.type(deviation) != program.type(result))
        return std::nullopt;
    const Monomial square = monomialOf(program, variance->input, deviation);
    if (!square.hasFactors({deviation, deviation}) || !isNear(square.coefficient, 1) ||
        program.type(variance->input) != program.type(deviation))
        return std::nullopt;

    const std::span<const SlotId> difference = operandsOf(program, deviation, Fn::Sub);
    const std::optional<Mean> mean = difference.empty() ? std::nullopt : matchMean(program, difference[1]);
    const bool centered = mean && mean->input == difference[0] && mean->axis == variance->axis;
    const SlotId input = centered ? mean->input : deviation;
    return NormalizationMatch{
        input, {variance->axis, float(epsilon), centered}, instructionsBetween(program, input, result)};
}

}  // namespace

std::optional<NormalizationMatch> matchNormalization(const Program& program, SlotId result) {
    if (const std::span<const SlotId> quotient = operandsOf(program, result, Fn::Div); !quotient.empty())
        return matchQuotient(program, result, quotient[0], quotient[1]);
    const std::span<const SlotId> factors = operandsOf(program, result, Fn::Mul);
    for (size_t i = 0; i < factors.size(); ++i) {
        const std::span<const SlotId> reciprocal = operandsOf(program, factors[i], Fn::Div);
        if (!reciprocal.empty() && numberIn(program, reciprocal[0]) == 1.0)
            return matchQuotient(program, result, factors[1 - i], reciprocal[1]);
    }
    return std::nullopt;
}

}  // namespace kerf
