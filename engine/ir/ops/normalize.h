#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

struct Softmax {
    static constexpr std::string_view name = "Softmax";
    int axis;
    bool log = false;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements() * 4; }
    void run(Inputs inputs, Outputs outputs) const;
};

/// (x - mean) / sqrt(variance + epsilon) over all axes from `axis` on. Without `centered` the mean is taken as 0, which
/// is RMS norm. Scale and shift are separate ops, which devices fuse.
struct Normalize {
    static constexpr std::string_view name = "Normalize";
    int axis;
    float epsilon;
    bool centered = true;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements() * 5; }
    void run(Inputs inputs, Outputs outputs) const;
};

/// x / (bias + alpha / size * sum of squares over `size` neighbouring channels) ^ beta. Channels are axis 1.
struct Lrn {
    static constexpr std::string_view name = "Lrn";
    int64_t size;
    float alpha;
    float beta;
    float bias;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements() * (size * 2 + 3); }
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
