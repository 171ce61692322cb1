#pragma once

#include "engine/ir/lowering/program.h"
#include "engine/ir/ops/elementwise.h"

/// What the matchers in this folder are written with. They match canonical instructions, so a pattern is found however
/// a format divides those among its nodes, and with symbolic dims as well as traced ones.
namespace kerf {

inline bool isFn(const Instruction& instruction, Fn fn) {
    const auto* op = instruction.op.as<Elementwise>();
    return op && op->fn == fn;
}

/// False for null, as when a slot has no producer.
inline bool isFn(const Instruction* instruction, Fn fn) { return instruction && isFn(*instruction, fn); }

/// The input of a binary op that is not `slot`, unless both are.
inline SlotId otherInput(const Instruction& instruction, SlotId slot) {
    return instruction.inputs[0] == slot ? instruction.inputs.back() : instruction.inputs[0];
}

/// The inputs of the instruction that makes the slot, if that applies `fn`. Else none, also for noSlot.
std::span<const SlotId> operandsOf(const Program& program, SlotId slot, Fn fn);

/// The elements of a slot for which Slot::isSmallConstant holds.
std::optional<Tensor> smallConstantIn(const Program& program, SlotId slot);
/// The number that fills the whole slot, whatever its shape.
std::optional<double> numberIn(const Program& program, SlotId slot);

/// An operand of a binary op whose other operand is a number.
struct OperandAndNumber {
    SlotId operand = noSlot;  ///< noSlot where nothing matched.
    double number = 0;
};
/// Matches `fn(operand, number)`, and `fn(number, operand)` where `fn` commutes.
OperandAndNumber matchWithNumber(const Program& program, SlotId slot, Fn fn);
/// Matches a Mul or Div by a number that leaves the operand's type as it is, and gives the factor.
OperandAndNumber matchScaling(const Program& program, SlotId slot);

/// A few levels of Mul, Div by a number and Pow by 2 or 3, multiplied out.
struct Monomial {
    double coefficient = 1;
    std::vector<SlotId> factors{};  ///< Sorted.

    bool hasFactors(std::vector<SlotId> slots) const;
};
/// `atom` is not taken apart.
Monomial monomialOf(const Program& program, SlotId slot, SlotId atom = noSlot);

/// Equal to the digits that exporters write.
bool isNear(double value, double expected);

/// The instructions, in order, that compute `result` from `input` and numbers.
std::vector<InstructionId> instructionsBetween(const Program& program, SlotId input, SlotId result);

}  // namespace kerf
