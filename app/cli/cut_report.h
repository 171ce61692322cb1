#pragma once

#include "app/cli/output.h"
#include "app/options/cut_options.h"

/// What the commands that cut a net share.
namespace kerf {

/// --save-plan, --save-placed
Options cutExportOptions();
/// Writes what those, -o, --save-config and --dump ask for, and gives where each went.
std::vector<Path> writeCutExports(const Arguments& arguments, const Snapshot& snapshot);

/// A table of the groups, one of the reasons for fallbacks, and the summary.
void printCut(const Snapshot& snapshot);

}  // namespace kerf
