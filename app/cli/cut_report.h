#pragma once

#include "app/cli/output.h"
#include "app/options/cut_options.h"
#include "engine/partition/exports/exports.h"

/// What the commands that cut a net share.
namespace kerf {

/// MODEL, which a plan may stand in for.
Options plannedModelOption();
/// --save-plan, --save-placed
Options cutExportOptions();
/// Writes what -o and cutExportOptions() ask for, and gives where each went.
std::vector<Path> writeCutExports(const Arguments& arguments, const Partition& partition);

/// `groups`, `fallbacks`, `boundary_bytes` and the other figures of the summary.
Json cutJson(const Partition& partition, const CutSummary& summary);
/// A table of the groups, one of the reasons for fallbacks, and the summary.
void printCut(const Partition& partition, const CutSummary& summary);

}  // namespace kerf
