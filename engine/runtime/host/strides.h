#pragma once

#include <optional>

#include "engine/ir/graph/dim.h"

namespace kerf {

/// The strides that read the elements of a tensor, which is not empty, in the same order under the dims `to`. Nothing
/// where that takes a copy.
std::optional<Ints> reshapedStrides(const Ints& from, const Ints& strides, const Ints& to);

}  // namespace kerf
