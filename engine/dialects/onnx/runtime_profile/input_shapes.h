#pragma once

#include "engine/dialects/onnx/runtime_profile/matching.h"

namespace kerf::ort {

struct RunsOfOneShape {
    ShapeHints inputShapes;  ///< Of the inputs whose sizes the net leaves open and the profile tells.
    std::vector<size_t> runs;
};

/// The runs with the commonest input shapes, or among equally common ones the latest. `matching` is of the top level.
RunsOfOneShape commonestRuns(const Trace& trace, const Matching& matching);

}  // namespace kerf::ort
