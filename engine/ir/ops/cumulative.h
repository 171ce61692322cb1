#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Running totals along `axis`.
struct Cumulative {
    static constexpr std::string_view name = "Cumulative";
    enum class Kind { Sum, Product, LogSumExp };
    int axis;
    bool exclusive = false;  ///< Each total leaves its own element out.
    bool reverse = false;
    Kind kind = Kind::Sum;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements(); }
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
