#pragma once

#include "engine/backends/gpu/plan.h"

namespace kerf::gpu {

/// Why the planner has no way to carry out `instruction`.
Refusal refusalOn(const Runtime::Traits& traits, const Program& program, const Instruction& instruction);

/// Plans the builder's current instruction.
void planInstruction(PlanBuilder& builder);

}  // namespace kerf::gpu
