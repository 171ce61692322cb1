#include "engine/ir/ops/determinant.h"

#include <cmath>

#include "engine/ir/ops/compute_type.h"

namespace kerf {
namespace {

/// By elimination with partial pivoting, which overwrites the matrix.
double determinantOf(double* matrix, int64_t n) {
    double result = 1;
    for (int64_t column = 0; column < n && result != 0; ++column) {
        double* top = matrix + column * n;
        double* pivot = top;
        for (double* row = top; row < matrix + n * n; row += n) {
            if (std::abs(row[column]) > std::abs(pivot[column])) pivot = row;
        }
        if (pivot != top) std::swap_ranges(top, top + n, pivot);
        result *= pivot == top ? top[column] : -top[column];
        for (double* row = top + n; row < matrix + n * n; row += n) {
            const double factor = row[column] / top[column];
            for (int64_t i = column; i < n; ++i) row[i] -= factor * top[i];
        }
    }
    return result;
}

}  // namespace

TensorType Determinant::infer(TypeSpan inputs) const {
    const TensorType& x = inputs[0];
    require(x.rank() >= 2 && mayEqual(x.shape.back(), x.shape[x.rank() - 2]), "needs square matrices, not {}", x);
    return x.withShape({x.shape.begin(), x.shape.end() - 2});
}

void Determinant::run(Inputs inputs, Outputs outputs) const {
    std::vector<double> matrices = inputs[0].toDoubles();
    const int64_t n = inputs[0].dim(-1);
    computeAs<double>(outputs[0], [&](double* out) {
        for (int64_t i = 0; i < outputs[0].size(); ++i) out[i] = determinantOf(matrices.data() + i * n * n, n);
    });
}

}  // namespace kerf
