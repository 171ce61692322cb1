#pragma once

#include <unordered_map>

#include "engine/runtime/instruction_device.h"

namespace kerf::gpu {

/// Who reads each tensor of a segment, and so which of them need never reach memory.
class Readers {
public:
    Readers(const Program& program, const Segment& segment);

    bool isOutput(SlotId slot) const { return of(slot).isOutput; }
    InstructionId first(SlotId slot) const { return of(slot).readers.back(); }
    /// The one instruction that needs it; noInstruction if there are several, or it is an output.
    InstructionId only(SlotId slot) const;
    /// It has one reader, or all its readers end in one kernel, as those of x do in x * sigmoid(x).
    bool canFuse(SlotId slot) const { return only(slot) != noInstruction || of(slot).kernel != noInstruction; }

private:
    struct Use {
        std::vector<InstructionId> readers;  ///< The last first.
        bool isOutput = false;
        /// The last instruction of the elementwise kernel that all the readers are in, if there is one.
        InstructionId kernel = noInstruction;
    };
    const Use& of(SlotId slot) const { return m_uses.at(slot); }

    std::unordered_map<SlotId, Use> m_uses;
};

}  // namespace kerf::gpu
