#include "engine/ir/ops/sorting.h"

#include <bit>
#include <cmath>
#include <set>

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/indexing.h"

namespace kerf {
namespace {

/// Integers that order as the elements do, so that one comparison serves every type and NaN cannot break a sort.
Ints sortKeys(const Tensor& tensor) {
    constexpr int64_t magnitudeBits = std::numeric_limits<int64_t>::max();
    if (!isFloat(tensor.dtype())) {
        Ints keys = tensor.toInts();
        if (tensor.dtype() == DType::UInt64) {
            for (int64_t& key : keys) key ^= ~magnitudeBits;
        }
        return keys;
    }
    Ints keys;
    keys.reserve(tensor.size());
    for (const double value : tensor.toDoubles()) {
        const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
        keys.push_back(std::isnan(value) ? magnitudeBits : value < 0 ? -magnitude : magnitude);
    }
    return keys;
}

}  // namespace

Types TopK::infer(TypeSpan inputs) const {
    require(axis >= 0 && axis < inputs[0].rank(), "axis {} is out of range for {}", axis, inputs[0]);
    Shape shape = inputs[0].shape;
    require(!isLess(k, 0).value_or(false) && !isLess(shape[axis], k).value_or(false),
            "cannot take {} elements along axis {} of {}", k, axis, inputs[0]);
    shape[axis] = k;
    return {inputs[0].withShape(shape), {DType::Int64, shape}};
}

void TopK::run(Inputs inputs, Outputs outputs) const {
    const AxisSplit split(inputs[0].dims(), axis);
    const Ints keys = sortKeys(inputs[0]);
    const int64_t count = k.value();
    auto* positions = outputs[1].data<int64_t>();
    parallelFor(split.outer * split.inner, split.length * 8, [&](int64_t begin, int64_t end) {
        std::vector<std::pair<int64_t, int64_t>> line(split.length);
        for (int64_t item = begin; item < end; ++item) {
            const int64_t outer = item / split.inner;
            const int64_t inner = item % split.inner;
            for (int64_t i = 0; i < split.length; ++i) {
                const int64_t key = keys[(outer * split.length + i) * split.inner + inner];
                line[i] = {largest ? ~key : key, i};
            }
            std::partial_sort(line.begin(), line.begin() + count, line.end());
            for (int64_t i = 0; i < count; ++i) positions[(outer * count + i) * split.inner + inner] = line[i].second;
        }
    });
    GatherElements{axis}.run(Tensors{inputs[0], outputs[1]}, outputs.first(1));
}

Types UniqueRows::infer(TypeSpan inputs, Symbols& symbols) const {
    require(inputs[0].rank() == 2, "needs a matrix, not {}", inputs[0]);
    const Dim& rows = inputs[0].shape[0];
    const TensorType perGroup{DType::Int64, {symbols.fresh(rows.bound())}};
    return {perGroup, {DType::Int64, {rows}}, perGroup};
}

Tensors UniqueRows::evaluate(Inputs inputs) const {
    const Ints keys = sortKeys(inputs[0]);
    const int64_t width = inputs[0].dim(1);
    const auto isBefore = [&](int64_t a, int64_t b) {
        return std::ranges::lexicographical_compare(std::span(keys).subspan(a * width, width),
                                                    std::span(keys).subspan(b * width, width));
    };
    // Each group is known by its first row.
    std::set<int64_t, decltype(isBefore)> groups(isBefore);
    Ints groupOf(inputs[0].dim(0));
    for (int64_t row = 0; row < groupOf.size(); ++row) groupOf[row] = *groups.insert(row).first;
    Ints firstRows(groups.begin(), groups.end());
    if (!sorted) std::ranges::sort(firstRows);
    Ints numbers(groupOf.size());
    for (int64_t group = 0; group < firstRows.size(); ++group) numbers[firstRows[group]] = group;
    Ints sizes(firstRows.size());
    for (int64_t& group : groupOf) {
        group = numbers[group];
        ++sizes[group];
    }
    return {Tensor::of(firstRows), Tensor::of(groupOf), Tensor::of(sizes)};
}

}  // namespace kerf
