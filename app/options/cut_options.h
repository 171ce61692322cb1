#pragma once

#include "app/options/net_options.h"
#include "engine/api/run_setup.h"

namespace kerf {

/// MODEL, which a plan may stand in for.
Options plannedModelOption();
/// --target, --config, --block, --block-pos, --min-ops, --broadcast, --plan
Options cutOptions();
/// A plan in place of MODEL counts too.
bool hasCutOptions(const Arguments& arguments);

/// --plan, or MODEL where that is a plan, with MODEL and --init in place of its own. Else a new plan for MODEL.
Plan planFrom(const Arguments& arguments);
/// The net and cut options. `--device D` with no target and no plan means target D.
OpenOptions openOptionsFrom(const Arguments& arguments);
/// Opens the net of planFrom(), and prints the warnings to standard error.
SnapshotPtr openFrom(const Arguments& arguments, const OpenOptions& options);

/// A net, and how the run options ask to run it. It has a cut only where there are cut options.
std::pair<SnapshotPtr, RunSettings> openToRun(const Arguments& arguments);

}  // namespace kerf
