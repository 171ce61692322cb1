#pragma once

#include "engine/graph/tensor.h"

namespace kerf {

/// How far a tensor is from what it should be.
struct Deviation {
    /// The largest error, over the largest finite magnitude expected. Infinite if types, dims or NaNs differ.
    double relative = 0;
    std::string worst{};  ///< "element 3 of float32[2,2] is 1, expected 2"; empty where all agree.
    size_t place = 0;     ///< Of that element.
};

/// Expected magnitudes below `leastScale` count as that.
Deviation deviationOf(const Tensor& actual, const Tensor& expected, double leastScale = 0);

}  // namespace kerf
