#pragma once

#include "engine/ir/graph/dim.h"

namespace kerf {

/// The dims that a file gives a tensor. Throws an Error if one is negative, or if they are past the limits.
Shape storedShape(const Ints& dims);

}  // namespace kerf
