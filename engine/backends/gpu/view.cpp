#include "engine/backends/gpu/view.h"

#include <algorithm>
#include <numeric>

#include "engine/runtime/host/strides.h"

namespace kerf::gpu {

Index Index::along(int axis, int rank, int64_t step, int64_t offset) {
    Index index{Ints(rank, 0), offset};
    index.strides[axis] = step;
    return index;
}

Index Index::transposed(const Ints& perm) const { return {permuted(strides, perm), offset}; }

Index Index::sliced(const Ints& starts, const Ints& steps) const {
    Index result = *this;
    for (size_t axis = 0; axis < strides.size(); ++axis) {
        result.offset += starts[axis] * strides[axis];
        result.strides[axis] *= steps[axis];
    }
    return result;
}

Index Index::broadcast(const Ints& from, const Ints& to) const {
    Index result{Ints(to.size(), 0), offset};
    for (size_t axis = 0; axis < from.size(); ++axis) {
        if (from[axis] != 1) result.strides[axis + to.size() - from.size()] = strides[axis];
    }
    return result;
}

std::optional<Index> Index::reshaped(const Ints& from, const Ints& to) const {
    if (product(from) == 0) return Index{Ints(to.size(), 0), offset};
    const std::optional<Ints> moved = reshapedStrides(from, strides, to);
    return moved ? std::optional(Index{*moved, offset}.broadcast(to, to)) : std::nullopt;
}

AxisOrder rowMajor(int rank) {
    AxisOrder order(rank);
    std::iota(order.begin(), order.end(), 0);
    return order;
}

AxisOrder channelsLast(int rank) {
    AxisOrder order = rowMajor(rank);
    std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    return order;
}

AxisOrder orderOf(const Ints& dims, const Ints& strides) {
    // An axis of one element, or one that is broadcast, has no say: it stays where it is.
    AxisOrder order = rowMajor(int(dims.size())), places;
    for (const int64_t axis : order) {
        if (dims[axis] > 1 && strides[axis] != 0) places.push_back(axis);
    }
    AxisOrder sorted = places;
    std::ranges::stable_sort(sorted, std::greater(), [&](int64_t axis) { return std::abs(strides[axis]); });
    for (size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
    return order;
}

Ints permuted(const Ints& values, const Ints& perm) {
    Ints result;
    for (const int64_t axis : perm) result.push_back(values[axis]);
    return result;
}

View View::dense(BufferId buffer, DType storage, Ints dims, const AxisOrder& order) {
    Ints strides(dims.size());
    int64_t stride = 1;
    for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
        strides[*axis] = stride;
        stride *= dims[*axis];
    }
    return {buffer, storage, std::move(dims), {std::move(strides)}};
}

bool View::isDense(const AxisOrder& order) const {
    const Index packed = dense(buffer, storage, dims, order).at;
    return product(dims) == 0 || packed.broadcast(dims, dims).strides == at.broadcast(dims, dims).strides;
}

View View::narrowed(int axis, int64_t start, int64_t size) const {
    View result = *this;
    result.dims[axis] = size;
    result.at.offset += start * at.strides[axis];
    return result;
}

std::optional<View> View::reshaped(const Ints& to) const {
    const std::optional<Index> index = at.reshaped(dims, to);
    if (!index) return std::nullopt;
    return View{buffer, storage, to, *index};
}

}  // namespace kerf::gpu
