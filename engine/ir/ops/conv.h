#pragma once

#include "engine/ir/ops/op.h"
#include "engine/ir/ops/window.h"

namespace kerf {

/// Inputs: x [N, C, spatial...], weight [M, C / groups, kernel...], and optionally bias [M]. Integers are exact.
/// Rows for NHWC ops transpose around it.
struct Conv {
    static constexpr std::string_view name = "Conv";
    Window window;
    int64_t groups = 1;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan outputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Inputs: x [N, C, spatial...], weight [C, M / groups, kernel...], and optionally bias [M].
struct ConvTranspose {
    static constexpr std::string_view name = "ConvTranspose";
    Window window;
    int64_t groups = 1;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan outputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
