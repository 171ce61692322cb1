#include <cmath>

#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/sorting.h"

namespace kerf::caffe2 {
namespace {

using Kind = Reduce::Kind;

Wire overAxes(const NodeReader& op, Kind kind, const Wire& x) {
    const Ints axes = op.integers("axes");
    // To Caffe2 the mean of nothing is 0.
    if (kind == Kind::Mean && x.type().elements() == 0) kind = Kind::Sum;
    return reduce(kind, x, axes.empty() ? axisRange(0, x.rank()) : axes, op.flag("keepdims", true));
}

template <Kind kind>
void lowerReduce(NodeReader& op) {
    op.setOutput(overAxes(op, kind, op.input(0)));
}

/// Reduces the first or last `num_reduce_dim` axes. A second input says how many elements count for each result.
template <Kind kind, bool front>
void lowerEnd(NodeReader& op) {
    const Wire x = op.input(0);
    const int64_t count = op.integer("num_reduce_dim", 1);
    require(count >= 0 && count <= x.rank(), "it cannot reduce {} dims of {}", count, x.shape());
    const int split = int(front ? count : x.rank() - count);
    if (!op.hasInput(1))
        return op.setOutput(reduce(kind, x, front ? axisRange(0, split) : axisRange(split, x.rank()), false));

    const int axis = front ? 0 : 1;
    const Wire matrix = flatten(x, split);
    const Wire lengths = alongAxis(op.input(1), 1 - axis, 2);
    // Caffe2 starts from the first element, so that counts even where the length is 0.
    const Wire ends = apply(Fn::Max, cast(lengths, DType::Int64), 1.0);
    const Wire counts = apply(Fn::Less, alongAxis(iota(op.builder(), matrix.dim(axis)), axis, 2), ends);
    const Wire masked = where(counts, matrix, scalarLike(x, kind == Kind::Max ? -INFINITY : 0));
    Wire result = reduce(kind == Kind::Max ? kind : Kind::Sum, masked, {axis}, true);
    if (kind == Kind::Mean) result = result / cast(lengths, x.dtype());
    op.setOutput(reshape(result, front ? dimsOf(x, split, x.rank()) : dimsOf(x, 0, split)));
}

Wire total(const NodeReader& op, const Wire& x) {
    const bool averages = op.flag("average") && x.type().elements() != 0;
    return reduce(averages ? Kind::Mean : Kind::Sum, x, axisRange(0, x.rank()), false);
}

void lowerSumOfSquares(NodeReader& op) {
    const Wire x = inComputeType(op.input(0));
    op.setOutput(cast(total(op, x * x), op.input(0).dtype()));
}

void lowerLpNorm(NodeReader& op) {
    const Wire x = op.input(0);
    const int64_t p = op.integer("p", 2);
    require(p == 1 || p == 2, "its p is {}, which is neither 1 nor 2", p);
    op.setOutput(reshape(total(op, p == 1 ? apply(Fn::Abs, x) : x * x), {1}));
}

void lowerSumReduceLike(NodeReader& op) {
    const Wire a = op.input(0);
    const Wire b = op.input(1);
    const int64_t first = broadcastAxis(op, a, b);
    Ints axes = axisRange(0, a.rank());
    std::erase_if(axes,
                  [&](int64_t axis) { return axis >= first && axis < first + b.rank() && b.dim(axis - first) != 1; });
    op.setOutput(reshape(reduce(Kind::Sum, a, axes, true), b.shape()));
}

template <bool largest>
void lowerArgReduce(NodeReader& op) {
    const int axis = normalizeAxis(op.integer("axis", -1), op.input(0).rank());
    const Wire positions = op.add(ArgReduce{axis, largest}, {op.input(0)});
    op.setOutput(op.flag("keepdims", true) ? positions : squeeze(positions, {axis}));
}

void lowerTopK(NodeReader& op) {
    const Wire x = op.input(0);
    const int axis = normalizeAxis(op.integer("axis", -1), x.rank());
    const Dim k = op.hasInput(1) ? sizeFrom(op.input(1)) : op.integer("k");
    const Dim found = isLess(x.dim(axis), k) == true ? x.dim(axis) : k;
    Wires results = op.builder().addAll(TopK{axis, found}, {x});
    if (op.hasOutput(2)) {
        const Wire positions = reshape(iota(op.builder(), x.type().elements()), x.shape());
        results.push_back(op.add(GatherElements{axis}, {positions, results[1]}));
    }
    // Where there are fewer than k, Caffe2 fills up with zeros and positions of -1.
    Shape missing = x.shape();
    missing[axis] = k - found;
    for (size_t i = 0; i < results.size() && found != k; ++i) {
        results[i] = concat({results[i], filled(op.builder(), missing, i == 0 ? 0 : -1, results[i].dtype())}, axis);
    }
    if (op.hasOutput(2)) results[2] = reshape(results[2], {results[2].type().elements()});
    op.setOutputs(results);
}

using OpKind::Math;
constexpr std::string_view one = "X -> Y";
constexpr std::string_view ragged = "X, lengths -> Y";

constexpr OpDefinition rows[] = {
    {"ReduceSum", Math, one, "The sum over some axes", lowerReduce<Kind::Sum>},
    {"ReduceMean", Math, one, "The mean over some axes", lowerReduce<Kind::Mean>},
    {"ReduceMax", Math, one, "The largest element over some axes", lowerReduce<Kind::Max>},
    {"ReduceMin", Math, one, "The smallest element over some axes", lowerReduce<Kind::Min>},
    {"ReduceL1", Math, one, "The L1 norm over some axes",
     [](NodeReader& op) { op.setOutput(overAxes(op, Kind::Sum, apply(Fn::Abs, op.input(0)))); }},
    {"ReduceL2", Math, one, "The L2 norm over some axes",
     [](NodeReader& op) { op.setOutput(apply(Fn::Sqrt, overAxes(op, Kind::Sum, op.input(0) * op.input(0)))); }},
    {"ReduceFrontSum", Math, ragged, "The sum over the first axes", lowerEnd<Kind::Sum, true>},
    {"ReduceFrontMean", Math, ragged, "The mean over the first axes", lowerEnd<Kind::Mean, true>},
    {"ReduceFrontMax", Math, ragged, "The largest element over the first axes", lowerEnd<Kind::Max, true>},
    {"ReduceBackSum", Math, ragged, "The sum over the last axes", lowerEnd<Kind::Sum, false>},
    {"ReduceBackMean", Math, ragged, "The mean over the last axes", lowerEnd<Kind::Mean, false>},
    {"ReduceBackMax", Math, ragged, "The largest element over the last axes", lowerEnd<Kind::Max, false>},
    {"ReduceTailSum", Math, one, "The sum of each row",
     [](NodeReader& op) { op.setOutput(reduce(Kind::Sum, flatten(op.input(0), 1), {1}, false)); }},
    {"RowwiseMax", Math, one, "The largest element of each row of each matrix",
     [](NodeReader& op) { op.setOutput(reduce(Kind::Max, op.input(0), {2}, false)); }},
    {"ColwiseMax", Math, one, "The largest element of each column of each matrix",
     [](NodeReader& op) { op.setOutput(reduce(Kind::Max, op.input(0), {1}, false)); }},
    {"SumElements", Math, one, "The sum, or mean, of all elements",
     [](NodeReader& op) { op.setOutput(total(op, op.input(0))); }},
    {"SumElementsInt", Math, one, "The sum of all integers",
     [](NodeReader& op) { op.setOutput(total(op, op.input(0))); }},
    {"SumSqrElements", Math, one, "The sum, or mean, of all squares", lowerSumOfSquares},
    {"LpNorm", Math, one, "The sum of absolute values, or of squares", lowerLpNorm},
    {"SumReduceLike", Math, "A, like -> C", "Sums A down to the shape of a tensor that broadcasts to it",
     lowerSumReduceLike},
    {"ArgMax", Math, one, "The position of the largest element along an axis", lowerArgReduce<true>},
    {"ArgMin", Math, one, "The position of the smallest element along an axis", lowerArgReduce<false>},
    {"TopK", Math, "X, k -> values, positions, flat_positions", "The k largest elements along an axis", lowerTopK},
};

}  // namespace

Rows reductionRows() { return rows; }

}  // namespace kerf::caffe2
