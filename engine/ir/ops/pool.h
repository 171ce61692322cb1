#pragma once

#include "engine/ir/ops/op.h"
#include "engine/ir/ops/window.h"

namespace kerf {

/// Pools x [N, C, spatial...]. A global pool is a Reduce.
struct Pool {
    static constexpr std::string_view name = "Pool";
    enum class Kind {
        Max,                 ///< Padding never wins.
        Average,             ///< Over the elements inside the input.
        AverageWithPadding,  ///< Padding counts as zeros.
        Sum,
        ArgMax,  ///< The int64 row-major position of the maximum within its [spatial...] plane.
    };
    Kind kind;
    Window window;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan /*inputs*/, TypeSpan outputs) const { return outputs[0].elements() * window.volume(); }
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
