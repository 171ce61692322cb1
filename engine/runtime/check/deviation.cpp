#include "engine/runtime/check/deviation.h"

#include <cmath>

namespace kerf {

Deviation deviationOf(const Tensor& actual, const Tensor& expected, double minScale) {
    if (actual.type() != expected.type()) {
        return {INFINITY, fmt::format("got {}, expected {}", actual.type(), expected.type())};
    }
    double largest = minScale, worst = 0, worstActual = 0, worstExpected = 0;
    Deviation deviation;
    forEachPair(actual, expected, [&](int64_t index, double got, double wanted) {
        if (std::isfinite(wanted)) largest = std::max(largest, std::abs(wanted));
        if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return;
        const double error = std::isnan(got - wanted) ? INFINITY : std::abs(got - wanted);
        if (error <= worst) return;
        worst = error;
        std::tie(deviation.index, worstActual, worstExpected) = std::tuple(index, got, wanted);
    });
    if (worst == 0) return {};
    deviation.relative = worst / largest;
    deviation.worst =
        fmt::format("element {} of {} is {}, expected {}", deviation.index, actual.type(), worstActual, worstExpected);
    return deviation;
}

}  // namespace kerf
