#pragma once

#include "engine/formats/json.h"
#include "engine/runtime/profile.h"

/// Each gives the steps of a profile, with the nodes that each served, and its totals and conditions.
namespace kerf {

Profile importOnnxRuntimeProfile(const Json& events, const Graph& graph);
/// ProfDAGProtos, binary or text, with one entry for each op.
Profile importProfDag(std::string_view bytes, const Graph& graph);

}  // namespace kerf
