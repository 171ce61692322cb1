#pragma once

#include <cstdint>

namespace kerf {

/// Row-major C[m,n] = A[m,k] * B[k,n], or C += A * B. A leading dimension of 0 means that the rows are contiguous.
struct GemmShape {
    int64_t m, n, k;
    bool transposeA = false;
    bool transposeB = false;
    bool accumulate = false;
    int64_t lda = 0, ldb = 0, ldc = 0;
};

void gemm(const GemmShape& shape, const float* a, const float* b, float* c);
void gemm(const GemmShape& shape, const double* a, const double* b, double* c);
void gemm(const GemmShape& shape, const int64_t* a, const int64_t* b, int64_t* c);

}  // namespace kerf
