#pragma once

#include <span>

#include "engine/ir/graph/dim.h"

namespace kerf {

/// A sliding window as a file states it. Empty lists mean strides and dilations of 1 and no padding.
struct WindowSpec {
    enum class Fit {
        Floor,      ///< The given pads; a partial last window is dropped.
        Ceil,       ///< A partial last window is kept, unless it would start in the padding.
        SameUpper,  ///< Padded to give ceil(size / stride), with any odd element at the end.
        SameLower,  ///< The same, with any odd element at the start.
    };
    Ints kernel;
    Ints strides{};
    Ints dilations{};
    Ints pads{};  ///< All the starts, then all the ends.
    Fit fit = Fit::Floor;
};

/// A window with everything explicit, one entry a spatial axis, so that no device needs to know its format.
struct Window {
    Ints kernel;
    Ints strides;
    Ints dilations;
    Shape padsBefore;
    Shape padsAfter;
    /// Under Fit::Ceil the last window may reach past padsAfter. What lies there is never counted.
    Shape outputSize;

    /// For a convolution or pool over the given spatial sizes.
    static Window resolve(std::span<const Dim> inputSize, const WindowSpec& spec);
    /// For a transposed convolution. `outputPadding` is added at the ends. A non-empty `outputSize` decides the pads.
    static Window resolveTransposed(std::span<const Dim> inputSize, const WindowSpec& spec,
                                    const Ints& outputPadding = {}, const Ints& outputSize = {});

    int rank() const { return int(kernel.size()); }
    int64_t volume() const { return product(kernel); }
    /// The span that the window covers along an axis, dilation included.
    int64_t extent(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
};

}  // namespace kerf
