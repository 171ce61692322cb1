#pragma once

#include "engine/ir/lowering/builder.h"

namespace kerf::onnx {

/// As NumPy's einsum, in transposes, sums and matrix products. Operands are multiplied from left to right.
Wire einsum(std::string_view equation, const Wires& operands);

}  // namespace kerf::onnx
