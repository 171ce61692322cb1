#pragma once

#include <unordered_map>

#include "engine/ir/lowering/program.h"

namespace kerf {

/// The use-def index of some instructions of a Program, such as a device's segment: which of them makes each slot, and
/// which read it. `Readers` is the same for the nodes of a Graph. Its size follows the instructions and not the whole
/// program, so that indexing every segment takes linear time. It does not follow later changes to the program.
class UseDef {
public:
    /// `instructions` are in order. `results` are the slots that are needed after them.
    UseDef(const Program& program, std::span<const InstructionId> instructions, std::span<const SlotId> results);

    const Program& program() const { return m_program; }
    /// In order, each instruction once.
    std::span<const InstructionId> readers(SlotId slot) const { return entry(slot).readers; }
    bool isResult(SlotId slot) const { return entry(slot).isResult; }
    /// The one instruction that needs the slot; noInstruction if there are several, or it is a result.
    InstructionId soleReader(SlotId slot) const;
    /// The indexed instruction that makes the slot, if that has a sole reader. The two can then be fused.
    InstructionId privateProducer(SlotId slot) const;
    /// Whether nothing but `group` needs the slot.
    bool isPrivateTo(SlotId slot, std::span<const InstructionId> group) const;

private:
    struct Entry {
        InstructionId producer = noInstruction;
        std::vector<InstructionId> readers{};
        bool isResult = false;
    };
    const Entry& entry(SlotId slot) const;

    const Program& m_program;
    std::unordered_map<SlotId, Entry> m_entries;
};

}  // namespace kerf
