#pragma once

#include "engine/runtime/workspace.h"
#include "engine/transform/shape_inference.h"

namespace kerf {

struct SampleOptions {
    uint64_t seed = 0;
    /// Added to the size that each free symbol would get, to try a net at a second size.
    int64_t grow = 0;
};

/// Completes `given` with a tensor for each input that has no default: signed floats, indices in range, lengths that
/// add up. A symbol takes its bound, or else a small size that suits it. An Error names an input whose shape is
/// unknown.
NamedTensors drawInputs(const Shapes& shapes, NamedTensors given = {}, const SampleOptions& options = {});

/// The hints that the tensors' types amount to.
ShapeHints hintsFrom(const NamedTensors& tensors);

}  // namespace kerf
