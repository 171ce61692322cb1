#pragma once

#include <optional>

#include "engine/ops/movement.h"

namespace kerf::onednn {

/// The dense layouts that kernels write. Blocked is nChw16c, and only for a whole number of blocks.
enum class Form { Plain, ChannelsLast, Blocked };

constexpr int64_t channelBlock = 16;

bool canBlock(const Ints& dims);

/// Where each element of a tensor lies. Transposing, slicing and broadcasting change only this.
struct Layout {
    Ints dims;
    Ints strides;  ///< In elements. When blocked, strides[1] leads from one block of channels to the next.
    bool blocked = false;

    static Layout of(Form form, const Ints& dims);
    bool is(Form form) const;
    /// The form that it is, or that is cheapest to copy it into.
    Form nearestForm() const;

    /// The same elements under other dims, where no copy is needed for that.
    std::optional<Layout> reshaped(const Ints& newDims) const;
    /// Reads the elements, broadcast to `targetDims`, in the order in which `form` stores those. With `splitChannels`
    /// it may be blocked itself.
    StridedView viewFor(Form form, const Ints& targetDims, bool splitChannels) const;
};

/// The dims of a form as a row-major array.
Ints storedDims(Form form, const Ints& dims);
/// Where an axis is in storedDims(). For blocked channels, this is the axis of the blocks.
int storedAxis(Form form, int axis, int rank);

}  // namespace kerf::onednn
