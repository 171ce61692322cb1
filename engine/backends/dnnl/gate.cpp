#include "engine/backends/dnnl/gate.h"

#include <cmath>

#include "engine/backends/dnnl/fusion.h"

namespace kerf::onednn {

std::optional<Gate> gateOn(const Program& program, SlotId x, InstructionId first, InstructionId product,
                           const std::function<InstructionId(SlotId)>& soleReaderOf) {
    std::vector<InstructionId> taken;
    SlotId flowing = x;
    InstructionId next = first;
    /// Steps over the next op if it is `fn`, and gives its other operand, which must be one constant number.
    const auto take = [&](Fn fn) -> std::optional<double> {
        if (next == noInstruction || !isFn(program.instructions[next], fn)) return std::nullopt;
        const Instruction& instruction = program.instructions[next];
        const SlotId other = otherInput(instruction, flowing);
        const bool isScalar = program.slots[other].constant && program.type(other).elements() == 1;
        if ((arity(fn) > 1 && !isScalar) || program.type(instruction.outputs[0]) != program.type(x))
            return std::nullopt;
        taken.push_back(next);
        flowing = instruction.outputs[0];
        next = soleReaderOf(flowing);
        return isScalar ? program.evaluate(other).item() : 0;
    };

    const double slope = take(Fn::Mul).value_or(1);
    Gate gate{Gate::Kind::Swish, float(slope)};
    if (!take(Fn::Sigmoid)) {
        const std::optional<double> shift = take(Fn::Add);
        const std::optional<double> low = take(Fn::Max);
        const double high = take(Fn::Min).value_or(0);
        // Exporters write a sixth with as few as seven digits.
        const bool fits = high > 0 && low == 0 && shift == high / 2 && std::abs(6 * slope / high - 1) < 1e-6;
        if (!fits) return std::nullopt;
        gate = {.kind = Gate::Kind::HardSwish, .factor = float(high)};
    }
    if (next != product || !isFn(program.instructions[product], Fn::Mul)) return std::nullopt;
    taken.push_back(product);
    gate.instructions = std::move(taken);
    return gate;
}

}  // namespace kerf::onednn
