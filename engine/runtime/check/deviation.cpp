#include "engine/runtime/check/deviation.h"

#include <cmath>

namespace kerf {

Deviation deviationOf(const Tensor& actual, const Tensor& expected, double leastScale) {
    if (actual.type() != expected.type()) {
        return {INFINITY, fmt::format("got {}, expected {}", actual.type(), expected.type())};
    }
    const std::vector<double> got = actual.toDoubles(), wanted = expected.toDoubles();
    double largest = leastScale, worst = 0;
    size_t place = 0;
    for (size_t i = 0; i < got.size(); ++i) {
        if (std::isfinite(wanted[i])) largest = std::max(largest, std::abs(wanted[i]));
        if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
        const double error = std::isnan(got[i] - wanted[i]) ? INFINITY : std::abs(got[i] - wanted[i]);
        if (error > worst) std::tie(worst, place) = std::pair(error, i);
    }
    if (worst == 0) return {};
    return {worst / largest,
            fmt::format("element {} of {} is {}, expected {}", place, actual.type(), got[place], wanted[place]), place};
}

}  // namespace kerf
