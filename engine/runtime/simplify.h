#pragma once

#include <functional>

#include "engine/ir/lowering/program.h"

namespace kerf {

/// The instructions that a run must carry out to give `results`, in order: no constants and nothing unused.
std::vector<InstructionId> liveInstructions(const Program& program, std::span<const SlotId> results);

/// Whether an instruction may be folded into an earlier one.
using MayFuse = std::function<bool(const Instruction& earlier, const Instruction& later)>;

/// Rewrites a traced program with those patterns of ir/patterns that pay on every device. Constant scales and shifts
/// merge, and fold into the convolution before them; zero padding folds into the convolution after it; chains of
/// Transpose merge; and a spelled-out LayerNorm or RMSNorm becomes a Normalize. Scales and shifts on the way to a step
/// function stay. In a subgraph of a larger net, one may follow any result. None of this reaches an export.
void simplify(Program& program, std::span<const SlotId> results, const MayFuse& mayFuse,
              const std::function<void()>& poll, bool isSubgraph = false);

}  // namespace kerf
