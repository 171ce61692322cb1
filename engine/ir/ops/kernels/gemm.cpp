#include "engine/ir/ops/kernels/gemm.h"

#ifdef KERF_WITH_DNNL
#include <dnnl.h>
#endif

#include <Eigen/Core>
#include <algorithm>
#include <vector>

#include "engine/base/error.h"
#include "engine/ir/ops/kernels/wrapping.h"

namespace kerf {
namespace {

/// Fills in the leading dimensions.
GemmShape completed(GemmShape shape) {
    if (shape.lda == 0) shape.lda = shape.transposeA ? shape.m : shape.k;
    if (shape.ldb == 0) shape.ldb = shape.transposeB ? shape.k : shape.n;
    if (shape.ldc == 0) shape.ldc = shape.n;
    return shape;
}

template <class T>
using Matrix = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A copy of a matrix that may be stored transposed.
template <class T, class Stored>
Matrix<T> denseCopy(const Stored* data, int64_t rows, int64_t columns, int64_t leading, bool transposed) {
    Matrix<T> matrix(rows, columns);
    for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0; j < columns; ++j) matrix(i, j) = T(data[transposed ? j * leading + i : i * leading + j]);
    }
    return matrix;
}

template <class T>
Eigen::Map<Matrix<T>, 0, Eigen::OuterStride<>> startResult(const GemmShape& shape, T* c) {
    Eigen::Map<Matrix<T>, 0, Eigen::OuterStride<>> result(c, shape.m, shape.n, Eigen::OuterStride<>(shape.ldc));
    if (!shape.accumulate) result.setZero();
    return result;
}

template <class T>
void eigenGemm(const GemmShape& shape, const T* a, const T* b, T* c) {
    startResult(shape, c).noalias() += denseCopy<T>(a, shape.m, shape.k, shape.lda, shape.transposeA) *
                                       denseCopy<T>(b, shape.k, shape.n, shape.ldb, shape.transposeB);
}

}  // namespace

void gemm(const GemmShape& given, const float* a, const float* b, float* c) {
    const GemmShape shape = completed(given);
    if (shape.m == 0 || shape.n == 0 || shape.k == 0) return (void)startResult(shape, c);
#ifdef KERF_WITH_DNNL
    const dnnl_status_t status =
        dnnl_sgemm(shape.transposeA ? 'T' : 'N', shape.transposeB ? 'T' : 'N', shape.m, shape.n, shape.k, 1, a,
                   shape.lda, b, shape.ldb, shape.accumulate ? 1 : 0, c, shape.ldc);
    require(status == dnnl_success, "oneDNN failed to multiply matrices (status {})", int(status));
#else
    eigenGemm(shape, a, b, c);
#endif
}

void gemm(const GemmShape& shape, const double* a, const double* b, double* c) { eigenGemm(completed(shape), a, b, c); }

void gemm(const GemmShape& given, const int64_t* a, const int64_t* b, int64_t* c) {
    const GemmShape shape = completed(given);
    auto result = startResult(shape, c);
    if (shape.m == 0 || shape.n == 0 || shape.k == 0) return;
    const Matrix<float> left = denseCopy<float>(a, shape.m, shape.k, shape.lda, shape.transposeA);
    const Matrix<float> right = denseCopy<float>(b, shape.k, shape.n, shape.ldb, shape.transposeB);
    // Floats are exact up to 2^24, so the small integers of quantized nets can use the fast product, a slab at a time.
    const auto slab = int64_t(0x1p24 / std::max(1.0, double(left.cwiseAbs().maxCoeff()) * right.cwiseAbs().maxCoeff()));
    if (slab >= 16) {
        Matrix<float> part(shape.m, shape.n);
        for (int64_t done = 0; done < shape.k; done += slab) {
            gemm({.m = shape.m, .n = shape.n, .k = std::min(slab, shape.k - done), .lda = shape.k}, left.data() + done,
                 right.data() + done * shape.n, part.data());
            result = result.binaryExpr(part.cast<int64_t>(), wrappingSum);
        }
        return;
    }
    const auto wideLeft = denseCopy<uint64_t>(a, shape.m, shape.k, shape.lda, shape.transposeA);
    const auto wideRight = denseCopy<uint64_t>(b, shape.k, shape.n, shape.ldb, shape.transposeB);
    result = result.binaryExpr(wideLeft.lazyProduct(wideRight).cast<int64_t>(), wrappingSum);
}

}  // namespace kerf
