#pragma once

#include "engine/ir/ops/window.h"

namespace kerf::onednn {

/// A window in the library's terms: dilations count from 0, and the pads at the end reach the last position exactly.
struct Geometry {
    Ints strides, dilations, before, after;
    /// The last window reaches past the pads that the net states.
    bool overhangs = false;

    Geometry(const Window& window, const Ints& inputDims)
        : strides(window.strides), dilations(window.dilations), before(toInts(window.padsBefore)) {
        for (int axis = 0; axis < window.rank(); ++axis) {
            --dilations[axis];
            const int64_t end =
                (window.outputSize[axis].value() - 1) * strides[axis] + window.extent(axis) - before[axis];
            after.push_back(std::max<int64_t>(end - inputDims[axis + 2], 0));
            overhangs = overhangs || after.back() > window.padsAfter[axis].value();
        }
    }
};

}  // namespace kerf::onednn
