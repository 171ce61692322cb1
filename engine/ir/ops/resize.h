#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Resamples its input to `shape`, one axis after another. Only Mode::Nearest takes integers.
struct Resize {
    static constexpr std::string_view name = "Resize";
    enum class Mode { Nearest, Linear, Cubic };
    /// Where output position x lies in the input.
    enum class Coordinates {
        HalfPixel,           ///< (x + 0.5) / scale - 0.5
        HalfPixelSymmetric,  ///< The same, centred where the size was rounded.
        PytorchHalfPixel,    ///< The same as HalfPixel, but 0 for an output of one element.
        AlignCorners,        ///< x * (in - 1) / (out - 1)
        Asymmetric,          ///< x / scale
        TfHalfPixel,         ///< (x + 0.5) / scale
        CropAndResize,       ///< AlignCorners within `region`.
    };
    enum class Rounding { PreferFloor, PreferCeil, Floor, Ceil, CeilIfShrinking };

    Shape shape;
    /// One for each axis. Where the list is empty, a scale is the ratio of the sizes.
    std::vector<float> scales{};
    Mode mode = Mode::Nearest;
    Coordinates coordinates = Coordinates::Asymmetric;
    Rounding rounding = Rounding::Floor;  ///< For Mode::Nearest.
    float cubicCoefficient = -0.75F;
    bool excludeOutside = false;  ///< Taps outside the input get no weight, rather than the edge's value.
    bool antialias = false;       ///< Widens the filter when shrinking.
    /// For CropAndResize: the start of each axis and then the end of each, as fractions; and what lies outside.
    std::vector<float> region{};
    float extrapolation = 0;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan outputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Along one axis, each output of a Resize is a weighted sum of `width` inputs.
struct ResizeTaps {
    int axis;
    int64_t width;
    Ints positions{};
    std::vector<double> weights{};  ///< None for Mode::Nearest.
};

/// For each axis that changes. What Coordinates::CropAndResize puts outside the input is not in them.
std::vector<ResizeTaps> tapsOf(const Resize& op, const Ints& inputDims);

/// floor(size * scale). For a symbolic size and a scale that is no simple fraction, this is a fresh symbol.
Dim scaledSize(const Dim& size, float scale, Symbols& symbols);

/// The weight of a tap at `distance` in cubic interpolation.
double cubicWeight(double distance, double coefficient);

}  // namespace kerf
