#pragma once

#include "engine/ir/graph/graph.h"

namespace kerf {

/// The numbers in the weights of a net and of the nets nested in it. A packed weight counts the numbers that it stands
/// for, and the scales and zero points of quantization count as none.
double parameterCountOf(const Graph& graph);

}  // namespace kerf
