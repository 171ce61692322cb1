#include "engine/runtime/check/deviation.h"

#include <cmath>

namespace kerf {

Deviation deviationOf(const Tensor& actual, const Tensor& expected, double minScale) {
    if (actual.type() != expected.type()) {
        return {INFINITY, fmt::format("got {}, expected {}", actual.type(), expected.type())};
    }
    double largest = minScale, worst = 0;
    Deviation deviation;
    forEachPair(actual, expected, [&](int64_t place, double got, double wanted) {
        if (std::isfinite(wanted)) largest = std::max(largest, std::abs(wanted));
        if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return;
        const double error = std::isnan(got - wanted) ? INFINITY : std::abs(got - wanted);
        if (error <= worst) return;
        worst = error;
        std::tie(deviation.place, deviation.actual, deviation.expected) = std::tuple(place, got, wanted);
    });
    if (worst == 0) return {};
    deviation.relative = worst / largest;
    deviation.worst = fmt::format("element {} of {} is {}, expected {}", deviation.place, actual.type(),
                                  deviation.actual, deviation.expected);
    return deviation;
}

}  // namespace kerf
