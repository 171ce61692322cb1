#include "engine/transform/passes/narrowing.h"

#include <cmath>

#include "engine/ir/ops/compute_type.h"

namespace kerf::passes {

bool survivesNarrowing(const Tensor& weight, DType to) {
    const float smallestNormal = to == DType::Float16 ? 0x1p-14F : 0x1p-126F;
    const float largest = to == DType::Float16 ? 65504.F : 0x1.FEp127F;
    const auto fits = [&](float peak) { return peak == 0 || (peak >= smallestNormal && peak <= largest); };
    const Ints dims = weight.rank() == 0 ? Ints{1} : weight.dims();
    for (int axis = 0; axis < std::ssize(dims); ++axis) {
        const AxisSplit split(dims, axis);
        std::vector<float> peaks(split.length);
        const float* element = weight.data<float>();
        for (int64_t outer = 0; outer < split.outer; ++outer) {
            for (float& peak : peaks) {
                for (int64_t i = 0; i < split.inner; ++i, ++element) {
                    if (std::abs(*element) > peak && std::isfinite(*element)) peak = std::abs(*element);
                }
            }
        }
        if (!std::ranges::all_of(peaks, fits)) return false;
    }
    return true;
}

bool staysFinite(const std::vector<double>& values, DType dtype) {
    const auto isKept = [](double before, double after) { return !std::isfinite(before) || std::isfinite(after); };
    return std::ranges::equal(values, Tensor::of(values).cast(dtype).toDoubles(), isKept);
}

}  // namespace kerf::passes
