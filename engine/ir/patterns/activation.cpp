#include "engine/ir/patterns/activation.h"

#include <cmath>
#include <numbers>

#include "engine/ir/patterns/matching.h"

namespace kerf {
namespace {

using Kind = ActivationMatch::Kind;

/// A gate as a function of `argument`, which is x times a slope.
struct Gate {
    Kind kind;
    SlotId argument;
    std::optional<double> slope;  ///< Where the activation allows only one.
    double height;                ///< What the gate tends to for a large x.
};

SlotId argumentOf(const Program& program, SlotId slot, Fn fn) {
    const std::span<const SlotId> operands = operandsOf(program, slot, fn);
    return operands.empty() ? noSlot : operands[0];
}

SlotId operandIfNear(const OperandAndNumber& match, double expected) {
    return isNear(match.number, expected) ? match.operand : noSlot;
}

/// The x of sqrt(2 / pi) * (x + 0.044715 * x^3).
SlotId cubicInputOf(const Program& program, SlotId slot) {
    const SlotId sum = operandIfNear(matchScaling(program, slot), std::sqrt(2 / std::numbers::pi));
    const std::span<const SlotId> terms = operandsOf(program, sum, Fn::Add);
    for (size_t i = 0; i < terms.size(); ++i) {
        const SlotId x = terms[i];
        const Monomial cube = monomialOf(program, terms[1 - i], x);
        if (cube.hasFactors({x, x, x}) && isNear(cube.coefficient, 0.044715)) return x;
    }
    return noSlot;
}

std::optional<Gate> matchGate(const Program& program, SlotId slot) {
    const SlotId curve = operandIfNear(matchWithNumber(program, slot, Fn::Add), 1);
    const auto [floored, high] = matchWithNumber(program, slot, Fn::Min);
    const SlotId clipped =
        high > 0 && std::isfinite(high) ? operandIfNear(matchWithNumber(program, floored, Fn::Max), 0) : noSlot;
    const Gate gates[] = {
        {Kind::Gelu, argumentOf(program, curve, Fn::Erf), 1 / std::numbers::sqrt2, 2},
        {Kind::GeluTanh, cubicInputOf(program, argumentOf(program, curve, Fn::Tanh)), 1, 2},
        {Kind::HardSwish, operandIfNear(matchWithNumber(program, clipped, Fn::Add), high / 2), high / 6, high},
        {Kind::Swish, argumentOf(program, slot, Fn::Sigmoid), std::nullopt, 1},
    };
    const auto* found = std::ranges::find_if(gates, [](const Gate& gate) { return gate.argument != noSlot; });
    return found == std::end(gates) ? std::nullopt : std::optional(*found);
}

}  // namespace

std::optional<ActivationMatch> matchActivation(const Program& program, SlotId result) {
    const Instruction* last = program.producer(result);
    if ((!isFn(last, Fn::Mul) && !isFn(last, Fn::Div)) || !isFloat(program.type(result).dtype)) return std::nullopt;
    for (const SlotId gated : monomialOf(program, result).factors) {
        const std::optional<Gate> gate = matchGate(program, gated);
        if (!gate) continue;
        for (const auto& [x, slope] : {OperandAndNumber{gate->argument, 1}, matchScaling(program, gate->argument)}) {
            if (x == noSlot || !isNear(slope, gate->slope.value_or(slope))) continue;
            const Monomial whole = monomialOf(program, result, x);
            const double factor = whole.coefficient * gate->height;
            if (!whole.hasFactors({x, gated}) || program.type(x) != program.type(result) ||
                !std::isnormal(float(factor)))
                continue;
            return ActivationMatch{gate->kind, x, gate->slope ? 1 : slope, isNear(factor, 1) ? 1 : factor,
                                   instructionsBetween(program, x, result)};
        }
    }
    return std::nullopt;
}

}  // namespace kerf
