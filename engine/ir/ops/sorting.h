#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// The `k` largest or smallest elements along `axis`, best first, and their int64 positions. Of equal elements the
/// earlier comes first. NaN counts as the largest.
struct TopK {
    static constexpr std::string_view name = "TopK";
    int axis;
    Dim k;
    bool largest = true;

    Types infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements(); }
    void run(Inputs inputs, Outputs outputs) const;
};

/// Groups the equal rows of a matrix. Gives int64 vectors: the first row of each group, the group of each row, and the
/// size of each group. Groups are in ascending order, or else in the order in which they first appear.
struct UniqueRows {
    static constexpr std::string_view name = "UniqueRows";
    bool sorted = true;

    Types infer(TypeSpan inputs, Symbols& symbols) const;
    Tensors evaluate(Inputs inputs) const;
};

}  // namespace kerf
