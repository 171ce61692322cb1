#pragma once

#include "engine/partition/plan/plan.h"
#include "engine/transform/optimize.h"

namespace kerf {

/// The net that the plan speaks of: `model`, as opened, after Plan::passes.
Optimization replayPasses(const Plan& plan, const Model& model, const Progress& progress = {});

/// `plan`, which speaks of `from.model`, for another optimization of the same source net. Pins, tuned places and
/// blocked positions follow their ops; where ops merge, the first one decides. Plan::passes is left to the caller.
Plan carryPlan(const Plan& plan, const Optimization& from, const Optimization& to);

}  // namespace kerf
