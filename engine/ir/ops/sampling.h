#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Inputs: x [N, C, H, W], boxes [n, 4] as x1, y1, x2, y2, and the integer image of each box [n]. Pools bilinear
/// samples of each box into [n, C, height, width].
struct RoiAlign {
    static constexpr std::string_view name = "RoiAlign";
    int64_t height;
    int64_t width;
    float spatialScale = 1;
    int64_t samplingRatio = 0;  ///< Samples along each side of a bin; 0 or less means about one for each pixel.
    bool halfPixel = false;     ///< Caffe2's `aligned`. Without it a box is at least one pixel wide.
    bool max = false;           ///< ONNX's "max": the largest weighted corner of any sample, rather than the mean.
    /// Where not 0, the four weights of each sample are rounded to multiples of 1 / this, as in Caffe2's Int8RoIAlign.
    int64_t weightSteps = 0;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan outputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Inputs: x [N, C, spatial...], and a grid [N, sizes..., rank] of positions from -1 to 1, the last axis of x first.
/// Gives [N, C, sizes...].
struct GridSample {
    static constexpr std::string_view name = "GridSample";
    enum class Mode { Linear, Nearest, Cubic };
    enum class Padding { Zeros, Border, Reflection };
    Mode mode;
    Padding padding;
    bool alignCorners;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan /*inputs*/, TypeSpan outputs) const { return outputs[0].elements() * 8; }
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
