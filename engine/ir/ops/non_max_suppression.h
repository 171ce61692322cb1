#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Inputs: boxes [batch, n, 4] as two opposite corners, scores [batch, classes, n], and three scalars: the most boxes
/// to keep for a class, the overlap above which a box is dropped, and the score that a box must exceed. Gives int64
/// [kept, 3]: the batch, class and box.
struct NonMaxSuppression {
    static constexpr std::string_view name = "NonMaxSuppression";

    TensorType infer(TypeSpan inputs, Symbols& symbols) const;
    Tensors evaluate(Inputs inputs) const;
};

}  // namespace kerf
