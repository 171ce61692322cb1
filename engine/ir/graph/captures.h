#pragma once

#include "engine/ir/graph/graph.h"

namespace kerf {

/// For each of a nested net's captures, in order: that capture, and the value of `owner` that `node` hands to it, or
/// noValue.
std::vector<std::pair<ValueId, ValueId>> capturedValues(const Graph& owner, const Node& node, const Graph& nested);

}  // namespace kerf
