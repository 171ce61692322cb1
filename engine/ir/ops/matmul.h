#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Products over the last two axes of inputs of rank 2 or more; the leading axes broadcast. Integers are exact.
/// Two matrices may be followed by a bias for each column, which is added before a 16-bit result is rounded.
struct MatMul {
    static constexpr std::string_view name = "MatMul";
    bool transposeA = false;
    bool transposeB = false;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan outputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
