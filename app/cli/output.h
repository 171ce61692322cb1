#pragma once

#include <nlohmann/json.hpp>

#include <string>
#include <vector>

#include "engine/graph/graph.h"

namespace kerf {

/// Its keys are sorted. The kind that keeps their order takes quadratic time to fill.
using Json = nlohmann::json;

void printJson(const Json& json);

/// The SSA names; a value that is left out is "".
Json namesOf(const Graph& graph, std::span<const ValueId> values);

/// Prints rows in columns, the first as the header. `alignment` has an 'l' or 'r' for each column. Cells may hold any
/// name from a net.
void printTable(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

}  // namespace kerf
