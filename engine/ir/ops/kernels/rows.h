#pragma once

#include <cstdint>

#include "engine/ir/ops/reduce.h"

/// Kernels over contiguous rows, vectorized for float. Those that take `rows` may work in place.
namespace kerf {

/// Folds a row into `start`. Mean only sums.
template <class T>
T reduceRow(Reduce::Kind kind, T start, const T* row, int64_t length);
/// totals[i] = totals[i] folded with row[i * stride].
template <class T>
void reduceInto(Reduce::Kind kind, T* totals, const T* row, int64_t length, int64_t stride = 1);
/// y[i] += factor * x[i * stride]
template <class T>
void addScaled(T* y, T factor, const T* x, int64_t length, int64_t stride = 1);

/// Applied before a softmax: x * scale + mask. The mask may be null.
template <class T>
struct RowBias {
    T scale = 1;
    const T* mask = nullptr;
    int64_t maskRowStride = 0;
};
template <class T>
void softmaxRows(const T* x, T* y, int64_t rows, int64_t length, bool log, const RowBias<T>& bias = {});

template <class T>
struct RowNormalization {
    T epsilon;
    bool centered;
    const T* scale = nullptr;  ///< Applied afterwards, one for each element of a row.
    const T* shift = nullptr;
};
template <class T>
void normalizeRows(const T* x, T* y, int64_t rows, int64_t length, const RowNormalization<T>& how);

/// y[i] = x[i] * (bias + factor * squares[i]) ^ -beta
template <class T>
void scaleByPower(const T* x, const T* squares, T* y, int64_t length, T bias, T factor, T beta);

/// Sums the rows of `table` at `count` indices, which must be in range, as must the `following` ones that it may
/// prefetch. `weights` may be null.
template <class T>
void sumRows(const T* table, int64_t width, const int64_t* indices, const T* weights, int64_t count, int64_t following,
             T* sum);

}  // namespace kerf
