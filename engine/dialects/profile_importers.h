#pragma once

#include "engine/base/json.h"
#include "engine/runtime/profile.h"

/// Each gives the steps of a profile, with the nodes that each served, and its totals and conditions.
namespace kerf {

/// This one gives the ops too, with their costs. `givenShapes` are for the inputs whose shapes the profile does not
/// tell.
Profile importOnnxRuntimeProfile(const Json& events, const GraphPtr& graph, const ShapeHints& givenShapes);
/// ProfDAGProtos, binary or text, with one entry for each op.
Profile importProfDag(std::string_view bytes, const Graph& graph);

}  // namespace kerf
