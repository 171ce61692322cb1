#pragma once

#include "engine/base/progress.h"
#include "engine/ir/graph/tensor.h"

namespace kerf {

/// All but the counts speak of the finite elements only.
struct TensorStatistics {
    int64_t finite = 0;
    int64_t zeros = 0;
    int64_t nans = 0;
    int64_t infinities = 0;
    int64_t firstNotFinite = -1;  ///< A position in row-major order.
    double lowest = 0;
    double highest = 0;
    double mean = 0;
    double deviation = 0;

    bool allFinite() const { return firstNotFinite < 0; }
};

/// These need no memory beyond the tensor, however large it is.
TensorStatistics statisticsOf(const Tensor& tensor, const Progress& progress = {});
/// Counts of the elements in `bins` equal parts of [low, high].
Ints histogramOf(const Tensor& tensor, double low, double high, int bins, const Progress& progress = {});

}  // namespace kerf
