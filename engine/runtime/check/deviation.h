#pragma once

#include "engine/ir/graph/tensor.h"

namespace kerf {

/// How far a tensor is from what it should be.
struct Deviation {
    /// The largest error, over the largest finite magnitude expected. Infinite if types, dims or NaNs differ.
    double relative = 0;
    std::string worst{};  ///< "element 3 of float32[2,2] is 1, expected 2"; empty where all agree.
    int64_t index = 0;    ///< Of that element.
};

/// Expected magnitudes below `minScale` count as that.
Deviation deviationOf(const Tensor& actual, const Tensor& expected, double minScale = 0);

/// Calls visit(index, x, y) for the elements of two tensors of one size. It widens a block at a time, since whole
/// tensors of doubles would take twice the memory and far longer.
template <class Visit>
void forEachPair(const Tensor& a, const Tensor& b, const Visit& visit) {
    constexpr int64_t block = 1024;
    double x[block], y[block];
    for (int64_t start = 0; start < a.size(); start += block) {
        const int64_t count = std::min(block, a.size() - start);
        convertElements(a.raw() + start * elementSize(a.dtype()), a.dtype(), x, DType::Float64, count);
        convertElements(b.raw() + start * elementSize(b.dtype()), b.dtype(), y, DType::Float64, count);
        for (int64_t i = 0; i < count; ++i) visit(start + i, x[i], y[i]);
    }
}

}  // namespace kerf
