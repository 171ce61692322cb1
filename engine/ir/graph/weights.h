#pragma once

#include "engine/ir/graph/graph.h"

namespace kerf {

/// Of the net and the nets nested in it, with the tensors in attributes, where some exporters keep them all.
int64_t weightBytesOf(const Graph& graph);
/// Of the nets that a node holds.
int64_t nestedWeightBytesOf(const Node& node);

}  // namespace kerf
