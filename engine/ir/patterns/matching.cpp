#include "engine/ir/patterns/matching.h"

#include <cmath>
#include <cstring>
#include <set>

namespace kerf {
namespace {

void multiplyOut(const Program& program, SlotId slot, SlotId atom, int depth, Monomial& monomial) {
    if (const auto number = program.slots[slot].isSmallConstant ? numberIn(program, slot) : std::nullopt) {
        monomial.coefficient *= *number;
        return;
    }
    const SlotId opened = slot == atom || depth == 0 ? noSlot : slot;
    const std::span<const SlotId> operands = operandsOf(program, opened, Fn::Mul);
    std::vector<SlotId> parts(operands.begin(), operands.end());
    if (const auto [dividend, divisor] = matchWithNumber(program, opened, Fn::Div); divisor != 0) {
        monomial.coefficient /= divisor;
        parts = {dividend};
    }
    if (const auto [base, power] = matchWithNumber(program, opened, Fn::Pow); power == 2 || power == 3)
        parts.assign(size_t(power), base);
    if (parts.empty()) monomial.factors.push_back(slot);
    for (const SlotId part : parts) multiplyOut(program, part, atom, depth - 1, monomial);
}

}  // namespace

std::span<const SlotId> operandsOf(const Program& program, SlotId slot, Fn fn) {
    const Instruction* producer = slot == noSlot ? nullptr : program.producer(slot);
    return isFn(producer, fn) ? std::span(producer->inputs) : std::span<const SlotId>();
}

std::optional<Tensor> smallConstantIn(const Program& program, SlotId slot) {
    if (slot == noSlot || !program.slots[slot].isSmallConstant) return std::nullopt;
    try {
        return program.evaluate(slot);
    } catch (const Error&) {
        return std::nullopt;  // It may lie in a branch that never runs.
    }
}

std::optional<double> numberIn(const Program& program, SlotId slot) {
    // Looks through Expand, Reshape and the like, but not through a Gather at indices that a run decides.
    constexpr int maxMoves = 8;
    for (int moves = 0; moves < maxMoves && !program.slots[slot].isSmallConstant; ++moves) {
        const Instruction* move = program.producer(slot);
        if (!move || move->op.traits().movesInputs != 1 || !program.slots[slot].followsFromShapes) break;
        slot = move->inputs[0];
    }
    const std::optional<Tensor> tensor = smallConstantIn(program, slot);
    if (!tensor || tensor->size() == 0) return std::nullopt;
    // The elements are all the same if they equal themselves moved up by one.
    const int size = elementSize(tensor->dtype());
    if (std::memcmp(tensor->raw(), tensor->raw() + size, tensor->bytes() - size) != 0) return std::nullopt;
    return Tensor(tensor->dtype(), {}, tensor->storage()).item();
}

OperandAndNumber matchWithNumber(const Program& program, SlotId slot, Fn fn) {
    const std::span<const SlotId> operands = operandsOf(program, slot, fn);
    if (operands.empty()) return {};
    if (const std::optional<double> number = numberIn(program, operands[1])) return {operands[0], *number};
    const bool commutes = fn == Fn::Add || fn == Fn::Mul || fn == Fn::Min || fn == Fn::Max;
    const std::optional<double> number = commutes ? numberIn(program, operands[0]) : std::nullopt;
    return number ? OperandAndNumber{operands[1], *number} : OperandAndNumber();
}

OperandAndNumber matchScaling(const Program& program, SlotId slot) {
    OperandAndNumber match = matchWithNumber(program, slot, Fn::Mul);
    if (const auto [dividend, divisor] = matchWithNumber(program, slot, Fn::Div); divisor != 0)
        match = {dividend, 1 / divisor};
    const bool fits = match.operand != noSlot && isFloat(program.type(slot).dtype) &&
                      program.type(match.operand) == program.type(slot);
    return fits ? match : OperandAndNumber();
}

bool Monomial::hasFactors(std::vector<SlotId> slots) const {
    std::ranges::sort(slots);
    return factors == slots;
}

Monomial monomialOf(const Program& program, SlotId slot, SlotId atom) {
    constexpr int maxDepth = 3;
    Monomial monomial;
    multiplyOut(program, slot, atom, maxDepth, monomial);
    std::ranges::sort(monomial.factors);
    return monomial;
}

bool isNear(double value, double expected) { return std::abs(value - expected) <= 1e-5 * std::abs(expected); }

std::vector<InstructionId> instructionsBetween(const Program& program, SlotId input, SlotId result) {
    std::set<InstructionId> found;
    for (std::vector<SlotId> pending{result}; !pending.empty();) {
        const SlotId slot = pending.back();
        pending.pop_back();
        const InstructionId id = program.slots[slot].producer;
        if (slot == input || id == noInstruction || numberIn(program, slot) || !found.insert(id).second) continue;
        std::ranges::copy(program.instructions[id].inputs, std::back_inserter(pending));
    }
    return {found.begin(), found.end()};
}

}  // namespace kerf
