#pragma once

#include <string>
#include <vector>

#include "engine/base/files.h"
#include "engine/base/json.h"
#include "engine/ir/graph/estimate.h"
#include "engine/ir/graph/graph.h"

namespace kerf {

void printJson(const Json& json);

/// A line for each file or folder that a command has written, after a blank one.
void printSaved(const std::vector<Path>& paths);

/// A count of bytes or FLOPs: a whole number, where 64 bits can hold it.
Json wholeNumber(double amount);

/// The SSA names; a value that is left out is "".
Json namesOf(const Graph& graph, std::span<const ValueId> values);

/// Prints rows in columns, the first as the header. `alignment` has an 'l' or 'r' for each column. Cells may hold any
/// name from a net.
void printTable(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

/// Says what the "~" of figures stands for, if any size is assumed.
void printAssumedSizes(const AssumedSizes& sizes);

}  // namespace kerf
