#pragma once

#include "app/options/net_options.h"
#include "engine/partition/plan/plan.h"

namespace kerf {

/// --target, --config, --block, --block-pos, --min-ops, --broadcast, --plan
Options cutOptions();
/// A plan in place of MODEL counts too.
bool hasCutOptions(const Arguments& arguments);

/// --plan, overridden by --config, overridden by the other cut and net options. `--device D` with no target means
/// target D. Plan::net is MODEL where that is given. Nothing is checked against a net: see bindPlan() and
/// dropUnmatched().
Plan planFrom(const Arguments& arguments, const NamedTensors& givenInputs = {});

struct PlannedNet {
    Model model;  ///< After the plan's passes.
    Plan plan;
};

/// Opens the net of planFrom() and fits the plan to it. What no longer matches is listed on standard error.
PlannedNet plannedNetFrom(const Arguments& arguments, const NamedTensors& givenInputs = {});

}  // namespace kerf
