#pragma once

#include <unordered_set>

#include "engine/ir/lowering/use_def.h"

namespace kerf::gpu {

/// The tensors of a segment that need never reach memory. Each has a sole reader, or all its readers end in one
/// elementwise kernel, as those of x do in x * sigmoid(x).
std::unordered_set<SlotId> fusableSlots(const UseDef& index, std::span<const InstructionId> instructions);

}  // namespace kerf::gpu
