#pragma once

#include <unordered_map>

#include "engine/runtime/instruction_device.h"

namespace kerf::onednn {

/// Makes a program forget each large constant once the segment's last reader of it is compiled. Most are packed by
/// then, so a net's weights are in memory once rather than twice.
class ConstantUses {
public:
    ConstantUses(const Program& program, const Segment& segment);

    void release(std::span<const InstructionId> compiled);

private:
    /// Calls `visit` for each large constant that the instructions read, and where it gives true, for those that the
    /// constant is made from.
    void walk(std::span<const InstructionId> instructions, const std::function<bool(SlotId)>& visit) const;

    const Program& m_program;
    std::unordered_map<SlotId, int> m_uses;
};

}  // namespace kerf::onednn
