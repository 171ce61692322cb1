#include "engine/ir/lowering/compose.h"

#include <cmath>
#include <numeric>
#include <utility>

#include "engine/base/text.h"
#include "engine/ir/ops/indexing.h"
#include "engine/ir/ops/matmul.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/ops/sources.h"

namespace kerf {
namespace {

Ints sortedAxes(const Ints& axes, int64_t rank) {
    Ints sorted;
    for (const int64_t axis : axes) sorted.push_back(normalizeAxis(axis, rank));
    std::ranges::sort(sorted);
    sorted.erase(std::unique(sorted.begin(), sorted.end()), sorted.end());
    return sorted;
}

}  // namespace

void requireRank(const Wire& x, int rank, std::string_view role) {
    if (x.rank() != rank) fail("{} must have {}, but is {}", role, counted(rank, "dim"), x.type());
}

Shape dimsOf(const Shape& shape, int first, int end) {
    require(0 <= first && first <= end && end <= std::ssize(shape), "a tensor of shape {} has too few dims", shape);
    return {shape.begin() + first, shape.begin() + end};
}

Shape dimsOf(const Wire& x, int first, int end) { return dimsOf(x.shape(), first, end); }

Shape joined(std::initializer_list<Shape> parts) {
    Shape shape;
    for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
    return shape;
}

int64_t integerIn(const Tensor& tensor) {
    const double value = tensor.item();
    require(std::abs(value) < 0x1p53, "the number {} is out of range", value);
    return int64_t(value);
}

int64_t unrolledCount(const Dim& count, std::string_view what) {
    constexpr int64_t most = 100'000;
    require(count.isConstant(), "it has {} {}, and Kerf needs that number", count, what);
    require(count.value() >= 0 && count.value() <= most, "it has {} {}, and the limit is {}", count, what, most);
    return count.value();
}

Wires withBias(const Wire& x, const Wire& weight, const Wire& bias) {
    return bias ? Wires{x, weight, bias} : Wires{x, weight};
}

Wire apply(Fn fn, const Wire& x) { return x.builder().add(Elementwise{fn}, {x}); }
Wire apply(Fn fn, const Wire& a, const Wire& b) { return a.builder().add(Elementwise{fn}, {a, b}); }
Wire apply(Fn fn, const Wire& a, double b) { return apply(fn, a, scalarLike(a, b)); }
Wire scalarLike(const Wire& x, double value) { return x.builder().scalar(value, x.dtype()); }

Wire where(const Wire& condition, const Wire& a, const Wire& b) {
    return a.builder().add(Elementwise{Fn::Where}, {condition, a, b});
}

Wire isAbove(const Wire& x, double threshold) { return apply(Fn::Less, scalarLike(x, threshold), x); }

Wire clip(const Wire& x, double low, double high) { return apply(Fn::Min, apply(Fn::Max, x, low), high); }

Wire cast(const Wire& x, DType to) { return x.dtype() == to ? x : x.builder().add(Cast{to}, {x}); }

Wire operator+(const Wire& a, const Wire& b) { return apply(Fn::Add, a, b); }
Wire operator-(const Wire& a, const Wire& b) { return apply(Fn::Sub, a, b); }
Wire operator*(const Wire& a, const Wire& b) { return apply(Fn::Mul, a, b); }
Wire operator/(const Wire& a, const Wire& b) { return apply(Fn::Div, a, b); }
Wire operator+(const Wire& a, double b) { return b == 0 ? a : apply(Fn::Add, a, b); }
Wire operator-(const Wire& a, double b) { return b == 0 ? a : apply(Fn::Sub, a, b); }
Wire operator*(const Wire& a, double b) { return b == 1 ? a : apply(Fn::Mul, a, b); }
Wire operator/(const Wire& a, double b) { return b == 1 ? a : apply(Fn::Div, a, b); }
Wire operator-(double a, const Wire& b) { return scalarLike(b, a) - b; }
Wire operator/(double a, const Wire& b) { return scalarLike(b, a) / b; }
Wire operator-(const Wire& a) { return apply(Fn::Neg, a); }

Wire reshape(const Wire& x, Shape shape) {
    if (const auto open = std::ranges::find(shape, Dim(-1)); open != shape.end()) {
        const Dim given = -product(shape);
        const Dim elements = x.type().elements();
        const bool divides =
            !given.isConstant() || (given.value() > 0 && (!elements.isConstant() || elements % given == 0));
        require(divides && std::ranges::count(shape, Dim(-1)) == 1, "cannot reshape {} to {}", x.shape(), shape);
        *open = elements / given;
    }
    return shape == x.shape() ? x : x.builder().add(Reshape{std::move(shape)}, {x});
}

Wire flatten(const Wire& x, int64_t axis) {
    const std::span<const Dim> dims = x.shape();
    const size_t at = axis == x.rank() ? axis : normalizeAxis(axis, x.rank());
    return reshape(x, {product(dims.first(at)), product(dims.subspan(at))});
}

Wire squeeze(const Wire& x, const Ints& axes) {
    Shape shape = x.shape();
    const Ints sorted = sortedAxes(axes, x.rank());
    for (auto axis = sorted.rbegin(); axis != sorted.rend(); ++axis) {
        require(mayEqual(shape[*axis], 1), "cannot squeeze axis {} of {}", *axis, x.shape());
        shape.erase(shape.begin() + *axis);
    }
    return reshape(x, shape);
}

Wire unsqueeze(const Wire& x, const Ints& axes) {
    Shape shape = x.shape();
    const Ints sorted = sortedAxes(axes, x.rank() + int64_t(axes.size()));
    require(sorted.size() == axes.size(), "axes {} repeat", axes);
    for (const int64_t axis : sorted) shape.insert(shape.begin() + axis, 1);
    return reshape(x, shape);
}

Wire alongAxis(const Wire& vector, int64_t axis, int rank) {
    Shape shape(rank - normalizeAxis(axis, rank), 1);
    shape[0] = vector.type().elements();
    return reshape(vector, shape);
}

Wire transpose(const Wire& x, const Ints& perm) {
    Ints order;
    for (const int64_t axis : perm) order.push_back(normalizeAxis(axis, x.rank()));
    return order == axisRange(0, x.rank()) ? x : x.builder().add(Transpose{order}, {x});
}

Wire transposeOrReverse(const Wire& x, Ints perm) {
    if (perm.empty()) {
        perm = axisRange(0, x.rank());
        std::ranges::reverse(perm);
    }
    return transpose(x, perm);
}

Wire moveAxis(const Wire& x, int64_t from, int64_t to) {
    Ints perm = axisRange(0, x.rank());
    perm.erase(perm.begin() + normalizeAxis(from, x.rank()));
    perm.insert(perm.begin() + normalizeAxis(to, x.rank()), from);
    return transpose(x, perm);
}

Wire narrow(const Wire& x, int64_t axis, const Dim& start, const Dim& size, int64_t step) {
    const int at = normalizeAxis(axis, x.rank());
    if (start == 0 && step == 1 && size == x.dim(at)) return x;
    Slice slice{Shape(x.rank(), 0), x.shape(), Ints(x.rank(), 1)};
    slice.starts[at] = start;
    slice.sizes[at] = size;
    slice.steps[at] = step;
    return x.builder().add(std::move(slice), {x});
}

Wire select(const Wire& x, int64_t axis, const Dim& position) { return squeeze(narrow(x, axis, position, 1), {axis}); }

Wires split(const Wire& x, int64_t axis, const Shape& sizes) {
    require(mayEqual(std::accumulate(sizes.begin(), sizes.end(), Dim()), x.dim(axis)),
            "sizes {} do not add up to axis {} of {}", sizes, axis, x.shape());
    Wires parts;
    Dim start;
    for (const Dim& size : sizes) parts.push_back(narrow(x, axis, std::exchange(start, start + size), size));
    return parts;
}

Wire concat(const Wires& parts, int64_t axis) {
    require(!parts.empty(), "there is nothing to join");
    const Concat op{normalizeAxis(axis, parts[0].rank())};
    return parts.size() == 1 ? parts[0] : parts[0].builder().add(op, parts);
}

Wire expand(const Wire& x, const Shape& shape) {
    Shape target = broadcastShapes(x.shape(), shape);
    return target == x.shape() ? x : x.builder().add(Expand{std::move(target)}, {x});
}

Wire tile(const Wire& x, const Shape& repeats) {
    require(repeats.size() == x.rank(), "repeats {} do not fit {}", repeats, x.shape());
    // Each repeated axis gets a new one before it to broadcast along.
    Shape spread, repeated, joined;
    for (int axis = 0; axis < x.rank(); ++axis) {
        if (repeats[axis] != 1) {
            spread.emplace_back(1);
            repeated.push_back(repeats[axis]);
        }
        spread.push_back(x.dim(axis));
        repeated.push_back(x.dim(axis));
        joined.push_back(repeats[axis] * x.dim(axis));
    }
    return reshape(expand(reshape(x, spread), repeated), joined);
}

Wire gather(const Wire& x, const Wire& indices, int64_t axis) {
    return x.builder().add(Gather{normalizeAxis(axis, x.rank())}, {x, indices});
}

Wire positionsOf(const Wire& flags) {
    requireRank(flags, 1, "the mask");
    return squeeze(flags.builder().add(NonZero{}, {flags}), {0});
}

Wire reverseSequences(const Wire& x, const Wire& lengths, int64_t timeAxis, int64_t batchAxis) {
    const Wire ends = alongAxis(cast(lengths, DType::Int64), batchAxis, x.rank());
    const Wire times = alongAxis(iota(x.builder(), x.dim(timeAxis)), timeAxis, x.rank());
    const Wire sources = where(apply(Fn::Less, times, ends), ends - 1 - times, times);
    return x.builder().add(GatherElements{normalizeAxis(timeAxis, x.rank())}, {x, expand(sources, x.shape())});
}

Wire filled(Builder& builder, const Shape& shape, double value, DType dtype) {
    return expand(builder.scalar(value, dtype), shape);
}

Wire dimValues(Builder& builder, const Shape& values) { return builder.add(DimValues{values}); }

Wire dimScalar(Builder& builder, const Dim& value, DType dtype) {
    return cast(reshape(dimValues(builder, {value}), {}), dtype);
}

Wire iota(Builder& builder, const Dim& count) { return builder.add(Iota{count}); }

Wire reduce(Reduce::Kind kind, const Wire& x, const Ints& axes, bool keepDims) {
    if (axes.empty()) return x;
    const Wire reduced = x.builder().add(Reduce{kind, sortedAxes(axes, x.rank())}, {x});
    return keepDims ? reduced : squeeze(reduced, axes);
}

Ints axisRange(int64_t first, int64_t end) {
    Ints axes(std::max<int64_t>(end - first, 0));
    std::iota(axes.begin(), axes.end(), first);
    return axes;
}

Wire softmax(const Wire& x, int64_t axis, bool log) {
    return x.builder().add(Softmax{normalizeAxis(axis, x.rank()), log}, {x});
}

Wire matMul(const Wire& a, const Wire& b, bool transposeA, bool transposeB) {
    if (b.rank() == 1) return squeeze(matMul(a, unsqueeze(b, {1}), transposeA, false), {-1});
    if (a.rank() == 1) return squeeze(matMul(unsqueeze(a, {0}), b, false, transposeB), {-2});
    return a.builder().add(MatMul{transposeA, transposeB}, {a, b});
}

Moments momentsOf(const Wire& x, const Ints& axes) {
    const Wire mean = reduce(Reduce::Kind::Mean, x, axes, true);
    const Wire centered = x - mean;
    return {mean, reduce(Reduce::Kind::Mean, centered * centered, axes, true)};
}

Wire groupChannels(const Wire& x, const Dim& groups) {
    require(isLess(groups, 1) != true && mayEqual(x.dim(1) % groups, 0), "{} channels do not make {} groups", x.dim(1),
            groups);
    return reshape(x, {x.dim(0), groups, x.dim(1) / groups * product(dimsOf(x, 2, x.rank()))});
}

Wire normalizeGroups(const Wire& x, const Dim& groups, float epsilon) {
    return x.builder().add(Normalize{2, epsilon}, {groupChannels(x, groups)});
}

Wire batchNorm(const Wire& x, const BatchNormParameters& parameters, int64_t axis) {
    const DType wide = x.dtype() == DType::Float64 ? x.dtype() : DType::Float32;
    const auto widened = [&](const Wire& parameter) {
        require(mayEqual(parameter.type().elements(), x.dim(axis)),
                "a parameter of {} does not fit the {} channels of {}", parameter.shape(), x.dim(axis), x.shape());
        return cast(parameter, wide);
    };
    const Wire factor = widened(parameters.scale) / apply(Fn::Sqrt, widened(parameters.variance) + parameters.epsilon);
    const Wire shift = widened(parameters.bias) - widened(parameters.mean) * factor;
    const Wire scaled = cast(x, wide) * alongAxis(factor, axis, x.rank());
    return cast(scaled + alongAxis(shift, axis, x.rank()), x.dtype());
}

Wire dequantize(const Wire& q, const Wire& scale, const Wire& zeroPoint) {
    const Wire real = cast(q, DType::Float32);
    const Wire centred = zeroPoint ? real - cast(zeroPoint, DType::Float32) : real;
    return cast(centred * cast(scale, DType::Float32), scale.dtype());
}

Wire quantize(const Wire& x, const Wire& scale, const Wire& zeroPoint, DType to) {
    Wire steps = cast(x, DType::Float32) / cast(scale, DType::Float32);
    if (isInteger(to)) steps = apply(Fn::Round, steps);
    if (zeroPoint) steps = steps + cast(zeroPoint, DType::Float32);
    if (!isInteger(to)) return cast(steps, to);  // Small floats saturate by themselves.
    const double count = std::ldexp(1.0, elementBits(to));
    const double lowest = isSigned(to) ? -count / 2 : 0;
    // The largest float that still fits, for types too wide for floats to count in.
    return cast(clip(steps, lowest, lowest + count - std::max(1.0, count * 0x1p-24)), to);
}

}  // namespace kerf
