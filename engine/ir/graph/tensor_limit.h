#pragma once

#include "engine/ir/graph/tensor_type.h"

namespace kerf {

/// Throws an Error if such a tensor would take more than limits::tensorBytes.
void checkTensorSize(DType dtype, const Ints& dims);

}  // namespace kerf
