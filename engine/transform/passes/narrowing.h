#pragma once

#include "engine/ir/graph/tensor.h"

namespace kerf::passes {

/// Whether a float32 weight can be stored in the 16-bit type `to`: the largest element of each slice along each axis (a
/// filter, or the weights of one input feature) is 0 or a normal number of that type. A few tiny elements among larger
/// ones may underflow, but a slice of tiny ones can be scaled up again later.
bool survivesNarrowing(const Tensor& weight, DType to);

/// Whether each finite number stays finite in `dtype`.
bool staysFinite(const std::vector<double>& values, DType dtype);

}  // namespace kerf::passes
