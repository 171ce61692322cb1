#include "engine/ir/graph/tensor_statistics.h"

#include <cmath>

namespace kerf {
namespace {

template <class Visit>
void forEachElement(const Tensor& tensor, const Progress& progress, const Visit& visit) {
    std::vector<double> block(std::min<int64_t>(tensor.size(), 4096));
    for (int64_t start = 0; start < tensor.size(); start += std::ssize(block)) {
        progress.checkCancelled();
        const int64_t count = std::min(std::ssize(block), tensor.size() - start);
        convertElements(tensor.raw() + start * elementSize(tensor.dtype()), tensor.dtype(), block.data(),
                        DType::Float64, count);
        for (int64_t i = 0; i < count; ++i) visit(block[i], start + i);
    }
}

}  // namespace

TensorStatistics statisticsOf(const Tensor& tensor, const Progress& progress) {
    TensorStatistics result;
    // Sums are taken around the first element, so that a large mean does not swallow a small deviation.
    double origin = 0;
    double sum = 0;
    double squares = 0;
    forEachElement(tensor, progress, [&](double value, int64_t position) {
        if (!std::isfinite(value)) {
            ++(std::isnan(value) ? result.nans : result.infinities);
            if (result.allFinite()) result.firstNotFinite = position;
            return;
        }
        if (result.finite++ == 0) origin = result.lowest = result.highest = value;
        result.zeros += value == 0;
        result.lowest = std::min(result.lowest, value);
        result.highest = std::max(result.highest, value);
        sum += value - origin;
        squares += (value - origin) * (value - origin);
    });
    if (result.finite == 0) return result;
    const double offset = sum / double(result.finite);
    result.mean = origin + offset;
    result.deviation = std::sqrt(std::max(0.0, squares / double(result.finite) - offset * offset));
    return result;
}

Ints histogramOf(const Tensor& tensor, double low, double high, int bins, const Progress& progress) {
    Ints counts(bins);
    const double halfRange = high / 2 - low / 2;  // The whole may be past the largest double.
    forEachElement(tensor, progress, [&](double value, int64_t) {
        if (!(value >= low && value <= high)) return;
        ++counts[halfRange > 0 ? std::min(bins - 1, int((value / 2 - low / 2) / halfRange * bins)) : 0];
    });
    return counts;
}

}  // namespace kerf
