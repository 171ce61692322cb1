#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Inputs: data, and indices of the same rank, whose shape the output has. Along axis 0 of a matrix,
/// out[i][j] = data[indices[i][j]][j]. Negative indices count from the end, and others out of range are an Error.
struct GatherElements {
    static constexpr std::string_view name = "GatherElements";
    static constexpr OpTraits traits{.movesInputs = 1};
    int axis;

    TensorType infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Inputs: data, indices and updates, all of one rank. Gives data with each update put, in order, where GatherElements
/// would read it. The indices broadcast to the updates, so indices [n, 1] with updates [n, m] write whole rows.
struct Scatter {
    static constexpr std::string_view name = "Scatter";
    enum class Combine { Replace, Add, Multiply, Max, Min };
    int axis;
    Combine combine = Combine::Replace;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[2].elements(); }
    void run(Inputs inputs, Outputs outputs) const;
};

/// The coordinates of the elements that are not zero, in row-major order, as int64 [rank, count].
struct NonZero {
    static constexpr std::string_view name = "NonZero";

    TensorType infer(TypeSpan inputs, Symbols& symbols) const;
    Tensors evaluate(Inputs inputs) const;
};

}  // namespace kerf
