#pragma once

#include "engine/ir/ops/movement.h"

namespace kerf::passes {

/// The axis of a Slice that takes an unbroken run along it, and all of every other axis.
inline std::optional<int> slicedAxis(const Slice& slice, const Shape& from) {
    std::optional<int> sliced;
    for (int axis = 0; axis < int(from.size()); ++axis) {
        if (slice.steps[axis] != 1 || (sliced && slice.sizes[axis] != from[axis])) return std::nullopt;
        if (slice.sizes[axis] != from[axis]) sliced = axis;
    }
    return sliced;
}

}  // namespace kerf::passes
