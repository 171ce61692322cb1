#include "engine/transform/compare.h"

#include <limits>

#include "engine/runtime/check/deviation.h"

namespace kerf {

Comparison compareTensors(const Tensor& actual, const Tensor& expected, double tolerance, Precision precision) {
    constexpr double infinity = std::numeric_limits<double>::infinity();
    if (actual.type() != expected.type())
        return {infinity, fmt::format("is {} instead of {}", actual.type(), expected.type())};
    if (elementSize(expected.dtype()) == 0) return {};
    if (!isFloat(expected.dtype())) {
        if (actual == expected) return {};
        tolerance = -1;
    } else if (tolerance == 0) {
        tolerance = precision == Precision::Fp32 && elementBits(expected.dtype()) >= 32 ? 1e-3 : 3e-2;
    }

    // What is left of a difference that should be 0 is rounding, however it compares with itself.
    constexpr double leastScale = 1e-6;
    const Deviation deviation = deviationOf(actual, expected, leastScale);
    if (deviation.relative <= tolerance) return {deviation.relative};
    return {deviation.relative, fmt::format("has {:.7g} instead of {:.7g} at element {}", deviation.actual,
                                            deviation.expected, deviation.place)};
}

}  // namespace kerf
