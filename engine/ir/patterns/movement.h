#pragma once

#include "engine/ir/lowering/program.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/window.h"

namespace kerf {

/// A Pad of the spatial axes with one number, as padding of the convolution or pool after it.
struct PaddingMatch {
    Ints pads;  ///< With the window's own: all the starts, then all the ends.
    double fill;
};

/// `window` is that of the op that reads the result of `padding`.
std::optional<PaddingMatch> matchPadding(const Program& program, const Instruction& padding, const Window& window);

/// The one Transpose that does what `first` and then `second` do. They cancel if its perm is sorted.
Transpose composeTransposes(const Transpose& first, Transpose second);

}  // namespace kerf
