#include "engine/dialects/onnx/rows/pairwise_coupling.h"

#include <cmath>
#include <numeric>

#include "engine/ir/ops/compute_type.h"

namespace kerf::onnx {
namespace {

/// The matrix Q for which the probabilities p minimize p Q p.
std::vector<double> quadraticForm(const double* chances, int64_t classes) {
    std::vector<double> form(classes * classes);
    for (int64_t a = 0; a < classes; ++a) {
        for (int64_t b = a + 1; b < classes; ++b) {
            const double wins = *chances++;
            form[a * classes + a] += (1 - wins) * (1 - wins);
            form[b * classes + b] += wins * wins;
            form[a * classes + b] = form[b * classes + a] = -wins * (1 - wins);
        }
    }
    return form;
}

void minimize(const std::vector<double>& form, std::span<double> p) {
    constexpr int maxSweeps = 100;
    const auto classes = int64_t(p.size());
    // How far each class is from the optimum, at which every entry of Q p equals p Q p.
    std::vector<double> gaps(classes);
    const auto measure = [&] {
        for (int64_t i = 0; i < classes; ++i) gaps[i] = std::inner_product(p.begin(), p.end(), &form[i * classes], 0.0);
        const double value = std::inner_product(p.begin(), p.end(), gaps.begin(), 0.0);
        for (double& gap : gaps) gap = value - gap;
    };
    std::ranges::fill(p, 1.0 / double(classes));
    measure();
    const auto isOff = [&](double gap) { return std::abs(gap) >= 0.005 / double(classes); };
    for (int sweep = 0; sweep < maxSweeps && std::ranges::any_of(gaps, isOff); ++sweep) {
        for (int64_t i = 0; i < classes; ++i) {
            const double step = gaps[i] / form[i * classes + i];
            p[i] += step;
            for (double& share : p) share /= 1 + step;
            measure();
        }
    }
}

}  // namespace

void PairwiseCoupling::run(Inputs inputs, Outputs outputs) const {
    const std::vector<double> chances = inputs[0].toDoubles();
    computeAs<double>(outputs[0], [&](double* out) {
        for (int64_t row = 0; row < inputs[0].dim(0); ++row) {
            minimize(quadraticForm(&chances[row * inputs[0].dim(1)], classes), {out + row * classes, size_t(classes)});
        }
    });
}

}  // namespace kerf::onnx
