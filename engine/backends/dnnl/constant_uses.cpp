#include "engine/backends/dnnl/constant_uses.h"

namespace kerf::onednn {

ConstantUses::ConstantUses(const Program& program, const Segment& segment) : m_program(program) {
    walk(segment.instructions, [&](SlotId slot) { return ++m_uses[slot] == 1; });
}

void ConstantUses::release(std::span<const InstructionId> compiled) {
    walk(compiled, [&](SlotId slot) {
        if (--m_uses[slot] > 0) return false;
        m_program.setValue(slot, {});
        return true;
    });
}

void ConstantUses::walk(std::span<const InstructionId> instructions, const std::function<bool(SlotId)>& visit) const {
    std::vector<InstructionId> pending(instructions.begin(), instructions.end());
    while (!pending.empty()) {
        const Instruction& reader = m_program.instructions[pending.back()];
        pending.pop_back();
        for (const SlotId input : reader.inputs) {
            const Slot& slot = m_program.slots[input];
            if (slot.constant && !slot.isSmallConstant && visit(input) && slot.producer != noInstruction)
                pending.push_back(slot.producer);
        }
    }
}

}  // namespace kerf::onednn
