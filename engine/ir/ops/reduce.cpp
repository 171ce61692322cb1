#include "engine/ir/ops/reduce.h"

#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/rows.h"

namespace kerf {
namespace {

template <class T>
T identityOf(Reduce::Kind kind, DType dtype) {
    if (kind != Reduce::Kind::Max && kind != Reduce::Kind::Min) return kind == Reduce::Kind::Product ? 1 : 0;
    if constexpr (std::is_floating_point_v<T>) {
        return kind == Reduce::Kind::Min ? std::numeric_limits<T>::infinity() : -std::numeric_limits<T>::infinity();
    } else {
        const int valueBits = dtype == DType::Bool ? 1 : elementBits(dtype) - isSigned(dtype);
        const auto largest = T(UINT64_MAX >> (64 - valueBits));
        return kind == Reduce::Kind::Min ? largest : isSigned(dtype) ? -largest - 1 : 0;
    }
}

/// Folds halves and then joins them, since one long running sum would lose digits. `scratch` has a row for each level.
template <class T>
void foldRows(Reduce::Kind kind, const T* rows, int64_t count, int64_t width, T* result, T* scratch) {
    if (count <= 4) {
        std::copy_n(rows, width, result);
        for (int64_t i = 1; i < count; ++i) reduceInto(kind, result, rows + i * width, width);
        return;
    }
    foldRows(kind, rows, count / 2, width, result, scratch);
    foldRows(kind, rows + count / 2 * width, count - count / 2, width, scratch, scratch + width);
    reduceInto(kind, result, scratch, width);
}

template <class T>
void reduceMiddle(Reduce::Kind kind, T identity, const AxisSplit& split, const T* in, T* out) {
    if (split.length == 0) return (void)std::fill_n(out, split.outer * split.inner, identity);
    parallelFor(split.outer, split.length * split.inner / 4, [&](int64_t begin, int64_t end) {
        std::vector<T> scratch(split.inner == 1 ? 0 : split.inner * std::bit_width(uint64_t(split.length - 1) / 4));
        for (int64_t outer = begin; outer < end; ++outer) {
            const T* block = in + outer * split.length * split.inner;
            if (split.inner == 1) {
                out[outer] = reduceRow(kind, identity, block, split.length);
            } else {
                foldRows(kind, block, split.length, split.inner, out + outer * split.inner, scratch.data());
            }
        }
    });
}

/// Whether the sum of `count` of these integers could wrap in 64 bits.
bool sumMayOverflow(const Tensor& x, int64_t count) {
    if (isFloat(x.dtype()) || elementBits(x.dtype()) < 64) return false;
    return std::ranges::any_of(x.toDoubles(), [&](double value) { return std::abs(value) * double(count) >= 0x1p63; });
}

}  // namespace

TensorType Reduce::infer(TypeSpan inputs) const {
    Shape shape = inputs[0].shape;
    for (const int64_t axis : axes) shape[normalizeAxis(axis, inputs[0].rank())] = 1;
    return {inputs[0].dtype, shape};
}

std::optional<Contents> Reduce::contents(TypeSpan inputs, std::span<const Contents> values) const {
    if (infer(inputs).elements() != 1 || values[0].empty() || kind == Kind::Mean) return std::nullopt;
    const auto fold = [&](const Dim& a, const Dim& b) {
        return kind == Kind::Sum ? a + b : kind == Kind::Product ? a * b : kind == Kind::Max ? max(a, b) : min(a, b);
    };
    return Contents{std::accumulate(values[0].begin() + 1, values[0].end(), values[0][0], fold)};
}

void Reduce::run(Inputs inputs, Outputs outputs) const {
    if (axes.empty()) return outputs[0].assign(inputs[0]);
    const int64_t count = inputs[0].size() / outputs[0].size();
    if (kind == Kind::Mean && sumMayOverflow(inputs[0], count))
        return outputs[0].assign(Op(*this).evaluate(Tensors{inputs[0].cast(DType::Float64)})[0]);
    computeOrdered(outputs[0], [&]<class T>(T* out) {
        Tensor partial = inputs[0].cast(dtypeOf<T>());
        // One pass for each run of neighbouring axes.
        for (size_t first = 0, end = 1; first < axes.size(); first = end++) {
            while (end < axes.size() && axes[end] == axes[end - 1] + 1) ++end;
            Ints dims = partial.dims();
            const AxisSplit split(dims, int(axes[first]), int(end - first));
            std::fill_n(dims.begin() + axes[first], end - first, 1);
            const Tensor next = end < axes.size() ? Tensor(dtypeOf<T>(), dims) : Tensor();
            reduceMiddle(kind, identityOf<T>(kind, inputs[0].dtype()), split, partial.data<T>(),
                         next ? next.data<T>() : out);
            partial = next;
        }
        if (kind != Kind::Mean || (count == 0 && std::is_integral_v<T>)) return;
        for (int64_t i = 0; i < outputs[0].size(); ++i) out[i] /= T(count);
    });
}

TensorType ArgReduce::infer(TypeSpan inputs) const {
    Shape shape = inputs[0].shape;
    require(shape[normalizeAxis(axis, inputs[0].rank())] != 0, "axis {} of {} is empty", axis, shape);
    shape[axis] = 1;
    return {DType::Int64, shape};
}

void ArgReduce::run(Inputs inputs, Outputs outputs) const {
    const AxisSplit split(inputs[0].dims(), axis);
    const auto search = [&]<class T>(T) {
        const Tensor x = inputs[0].cast(dtypeOf<T>());
        parallelFor(outputs[0].size(), split.length, [&](int64_t begin, int64_t end) {
            for (int64_t item = begin; item < end; ++item) {
                const T* line = x.data<T>() + item / split.inner * split.length * split.inner + item % split.inner;
                int64_t best = 0;
                for (int64_t i = 1; i < split.length; ++i) {
                    const T value = line[i * split.inner];
                    const T leader = line[best * split.inner];
                    if ((largest ? value > leader : value < leader) || (lastOfEquals && value == leader)) best = i;
                }
                outputs[0].data<int64_t>()[item] = best;
            }
        });
    };
    switch (computeType(inputs[0].dtype())) {
    case DType::Float32: return search(float{});
    case DType::Float64: return search(double{});
    case DType::UInt64: return search(uint64_t{});
    default: return search(int64_t{});
    }
}

TensorType SegmentSum::infer(TypeSpan inputs) const {
    const TensorType& indices = inputs[1];
    const TensorType& lengths = inputs[2];
    require(inputs[0].rank() >= 1, "the table is a scalar");
    require(indices.rank() == 1 && isInteger(indices.dtype), "indices must be a vector of integers, not {}", indices);
    require(lengths.rank() == 1 && isInteger(lengths.dtype), "lengths must be a vector of integers, not {}", lengths);
    if (inputs.size() > 3) {
        require(mayEqual(inputs[3].elements(), indices.shape[0]), "there are {} weights for {} indices",
                inputs[3].shape, indices.shape);
    }
    Shape shape = inputs[0].shape;
    shape[0] = lengths.shape[0];
    return {inputs[0].dtype, shape};
}

Dim SegmentSum::flops(TypeSpan inputs, TypeSpan /*outputs*/) const {
    return inputs[1].shape[0] * product(std::span(inputs[0].shape).subspan(1)) * (inputs.size() > 3 ? 2 : 1);
}

void SegmentSum::run(Inputs inputs, Outputs outputs) const {
    const Tensor wideIndices = inputs[1].cast(DType::Int64);
    const int64_t* indices = wideIndices.data<int64_t>();
    const int64_t count = wideIndices.size();
    const int64_t rows = inputs[0].dim(0);
    for (int64_t i = 0; i < count; ++i) {
        if (uint64_t(indices[i]) >= uint64_t(rows))
            fail("index {} is out of range for a table of {} rows", indices[i], rows);
    }
    Ints ends = inputs[2].toInts();
    for (const int64_t length : ends)
        require(length >= 0 && length <= count, "a length of {} does not fit {} indices", length, count);
    std::partial_sum(ends.begin(), ends.end(), ends.begin());
    require(ends.back() == count, "the lengths add up to {}, but there are {} indices", ends.back(), count);

    const int64_t width = outputs[0].size() / int64_t(ends.size());
    compute(outputs[0], [&]<class T>(T* out) {
        const Tensor table = inputs[0].cast(dtypeOf<T>());
        const Tensor weights = inputs.size() > 3 ? inputs[3].cast(dtypeOf<T>()) : Tensor();
        parallelFor(ends.size(), width * count / int64_t(ends.size()), [&](int64_t begin, int64_t end) {
            for (int64_t segment = begin; segment < end; ++segment) {
                const int64_t first = segment == 0 ? 0 : ends[segment - 1];
                sumRows<T>(table.data<T>(), width, indices + first, weights ? weights.data<T>() + first : nullptr,
                           ends[segment] - first, count - ends[segment], out + segment * width);
            }
        });
    });
}

}  // namespace kerf
