#include "engine/transform/compare.h"

#include <cmath>
#include <limits>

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

    const std::vector<double> got = actual.toDoubles();
    const std::vector<double> wanted = expected.toDoubles();
    // What is left of a difference that should be 0 is rounding, however it compares with itself.
    double scale = 1e-6;
    for (const double value : wanted) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
    Comparison result;
    size_t worst = 0;
    for (size_t i = 0; i < got.size(); ++i) {
        if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
        const double distance = std::abs(got[i] - wanted[i]);
        const double error = std::isnan(distance) ? infinity : distance / scale;
        if (error > result.error) worst = i;
        result.error = std::max(result.error, error);
    }
    if (result.error > tolerance)
        result.mismatch = fmt::format("has {:.7g} instead of {:.7g} at element {}", got[worst], wanted[worst], worst);
    return result;
}

}  // namespace kerf
