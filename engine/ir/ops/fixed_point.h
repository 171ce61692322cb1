#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Scales whole numbers, which may be held as floats, and rounds them to uint8 exactly as Caffe2's Int8 ops do.
/// A last step that differs would grow through a deep net.
struct Requantize {
    static constexpr std::string_view name = "Requantize";
    enum class Rounding {
        Once,   ///< Halves round away from zero.
        Twice,  ///< To 31 bits first, as after a convolution or matrix product.
    };
    float factor;
    Rounding rounding;
    Quantization output;
    int32_t lowest = 0;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements() * 2; }
    void run(Inputs inputs, Outputs outputs) const;
};

/// Caffe2's fused row-wise form of a matrix: each uint8 row holds its elements, then its scale, then its offset.
struct FusedRowLayout {
    int bits;
    DType parameters;  ///< Float32 or Float16.

    int perByte() const { return 8 / bits; }
    int parameterBytes() const { return 2 * elementSize(parameters); }
};

/// From fused rows to float32 ones.
struct UnpackRows {
    static constexpr std::string_view name = "UnpackRows";
    FusedRowLayout layout;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan /*inputs*/, TypeSpan outputs) const { return outputs[0].elements() * 2; }
    void run(Inputs inputs, Outputs outputs) const;
};

/// From float rows to fused ones, each scaled to its own range.
struct PackRows {
    static constexpr std::string_view name = "PackRows";
    FusedRowLayout layout;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const { return inputs[0].elements() * 4; }
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
