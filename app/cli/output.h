#pragma once

#include "app/options/command_line.h"
#include "engine/api/tensor_summary.h"
#include "engine/base/files.h"
#include "engine/base/json.h"
#include "engine/ir/graph/estimate.h"

namespace kerf {

using Rows = std::vector<std::vector<std::string>>;

/// Prints the JSON with --json, and else calls `printText`. With a `failure`, the JSON gets it as `error`, and the
/// command then ends with it. Gives the exit code of success.
int printResult(const Arguments& arguments, const std::function<Json()>& json, const std::function<void()>& printText,
                const std::optional<std::string>& failure = {});

/// Prints rows in columns, the first as the header. `alignment` has an 'l' or 'r' for each column. Cells may hold any
/// name from a net.
void printTable(std::string_view alignment, const Rows& rows);
/// A line for each file or folder that a command has written, after a blank one.
void printSaved(const std::vector<Path>& paths);
/// Says what the "~" of figures stands for, if any size is assumed.
void printAssumedSizes(const AssumedSizes& sizes);
/// A table of their statistics, and the first that holds a NaN or an infinity.
void printSummaries(std::span<const TensorSummary> summaries);

}  // namespace kerf
