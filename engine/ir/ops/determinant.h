#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Of each square matrix in the last two axes.
struct Determinant {
    static constexpr std::string_view name = "Determinant";

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements() * inputs[0].shape.back(); }
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
