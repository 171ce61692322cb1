#pragma once

#include <optional>

#include "engine/ir/graph/dim.h"
#include "engine/ir/graph/dtype.h"

namespace kerf::gpu {

enum BufferId : int32_t { noBuffer = -1 };

/// A linear function of an element's coordinates: offset + sum(coordinate[axis] * strides[axis]). Transposing, slicing
/// and broadcasting only change such functions, so they move no data.
struct Index {
    Ints strides;
    int64_t offset = 0;

    /// The coordinate along one axis of `rank`, times `step`, plus `offset`.
    static Index along(int axis, int rank, int64_t step = 1, int64_t offset = 0);
    Index transposed(const Ints& perm) const;
    Index sliced(const Ints& starts, const Ints& steps) const;
    Index broadcast(const Ints& from, const Ints& to) const;
    /// Nothing where the function is not linear in the new coordinates.
    std::optional<Index> reshaped(const Ints& from, const Ints& to) const;
    bool operator==(const Index&) const = default;
};

/// Axes from the outermost in memory to the innermost.
using AxisOrder = Ints;

AxisOrder rowMajor(int rank);
/// NHWC, for a tensor whose axes are NCHW.
AxisOrder channelsLast(int rank);
AxisOrder orderOf(const Ints& dims, const Ints& strides);
Ints permuted(const Ints& values, const Ints& perm);

/// A tensor in device memory.
struct View {
    BufferId buffer = noBuffer;
    DType storage = DType::Float32;  ///< May be narrower than the tensor's type in the net.
    Ints dims{};
    Index at{};

    static View dense(BufferId buffer, DType storage, Ints dims, const AxisOrder& order);
    int rank() const { return int(dims.size()); }
    AxisOrder order() const { return orderOf(dims, at.strides); }
    bool isDense(const AxisOrder& order) const;
    int64_t bytes() const { return product(dims) * elementSize(storage); }
    /// `size` elements of one axis, from `start`.
    View narrowed(int axis, int64_t start, int64_t size) const;
    View transposed(const Ints& perm) const { return {buffer, storage, permuted(dims, perm), at.transposed(perm)}; }
    std::optional<View> reshaped(const Ints& to) const;
};

}  // namespace kerf::gpu
