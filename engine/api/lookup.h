#pragma once

#include "engine/ir/graph/graph.h"

/// Finds the tensors and ops that a user names. Each throws an Error if there is none.
namespace kerf {

ValueId tensorNamed(const Graph& graph, const std::string& name);
/// By its name, or that of a tensor that it makes.
NodeId opNamed(const Graph& graph, const std::string& name);
/// By positions, as in "0-3,5"; as those between two tensors, as in "pool1..fc6"; or else by a name scope.
std::vector<NodeId> selectOps(const Graph& graph, const std::string& selection);

}  // namespace kerf
