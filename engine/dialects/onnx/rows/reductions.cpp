#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/cumulative.h"
#include "engine/ir/ops/indexing.h"
#include "engine/ir/ops/sorting.h"

namespace kerf::onnx {
namespace {

using Kind = Reduce::Kind;

/// The axes and options of a Reduce op.
class Reduction {
public:
    explicit Reduction(const NodeReader& op)
        : m_axes(listArgument(op, "axes", 1, op.node().type == "ReduceSum" ? 13 : 18)),
          m_keepDims(op.flag("keepdims", true)) {
        if (!op.flag("noop_with_empty_axes") && m_axes.empty()) m_axes = axisRange(0, op.input(0).rank());
    }

    Wire operator()(Kind kind, const Wire& x) const { return m_axes.empty() ? x : reduce(kind, x, m_axes, m_keepDims); }
    Wire keepingDims(Kind kind, const Wire& x) const { return m_axes.empty() ? x : reduce(kind, x, m_axes, true); }

private:
    Ints m_axes;
    bool m_keepDims;
};

template <Kind kind>
void lowerReduce(NodeReader& op) {
    op.setOutput(Reduction(op)(kind, op.input(0)));
}

template <Wire (*function)(const Reduction&, const Wire&), bool needsFloats>
void lowerComposed(NodeReader& op) {
    const Wire x = op.input(0);
    const Wire wide = needsFloats && !isFloat(x.dtype()) ? cast(x, DType::Float64) : widened(x);
    op.setOutput(cast(function(Reduction(op), wide), x.dtype()));
}

Wire sumOfSizes(const Reduction& over, const Wire& x) { return over(Kind::Sum, apply(Fn::Abs, x)); }

Wire sumOfSquares(const Reduction& over, const Wire& x) { return over(Kind::Sum, x * x); }

Wire length(const Reduction& over, const Wire& x) { return apply(Fn::Sqrt, sumOfSquares(over, x)); }

Wire logSum(const Reduction& over, const Wire& x) { return apply(Fn::Log, over(Kind::Sum, x)); }

Wire logSumExp(const Reduction& over, const Wire& x) {
    const Wire largest = over.keepingDims(Kind::Max, x);
    const Wire shift = where(apply(Fn::Less, apply(Fn::Abs, largest), infinity), largest, scalarLike(x, 0));
    const Wire result = logSum(over, apply(Fn::Exp, x - shift));
    return result + reshape(shift, result.shape());
}

template <bool largest>
void lowerArg(NodeReader& op) {
    const int axis = normalizeAxis(op.integer("axis", 0), op.input(0).rank());
    const Wire best = op.add(ArgReduce{axis, largest, op.flag("select_last_index")}, {op.input(0)});
    op.setOutput(op.flag("keepdims", true) ? best : squeeze(best, {axis}));
}

template <Cumulative::Kind kind>
void lowerCumulative(NodeReader& op) {
    const bool axisIsInput = kind != Cumulative::Kind::LogSumExp;
    const int axis =
        normalizeAxis(axisIsInput ? integerIn(op.inputValue(1)) : op.integer("axis", 0), op.input(0).rank());
    op.setOutput(op.add(Cumulative{axis, op.flag("exclusive"), op.flag("reverse"), kind}, {op.input(0)}));
}

void lowerTopK(NodeReader& op) {
    ignore(op, {"sorted"});
    const int axis = normalizeAxis(op.integer("axis", -1), op.input(0).rank());
    const Dim k = op.opset() < 10 ? op.integer("k") : inputDim(op, 1);
    op.setOutputs(op.builder().addAll(TopK{axis, k, op.flag("largest", true)}, {op.input(0)}));
}

Wire negativeLogLikelihood(const NodeReader& op, const Wire& logs) {
    Wire target = cast(op.input(1), DType::Int64);
    Wire counts = filled(op.builder(), target.shape(), 1, DType::Bool);
    if (op.has("ignore_index")) {
        counts = apply(Fn::Not, apply(Fn::Equal, target, integerLike(target, op.integer("ignore_index"))));
        target = where(counts, target, scalarLike(target, 0));
    }
    const Wire zero = scalarLike(logs, 0);
    const Wire weights =
        where(counts, op.hasInput(2) ? gather(widened(op.input(2)), target, 0) : scalarLike(logs, 1), zero);
    const Wire picked = squeeze(op.add(GatherElements{1}, {logs, unsqueeze(target, {1})}), {1});
    const Wire losses = where(counts, -picked * weights, zero);
    const auto total = [](const Wire& x) { return reduce(Kind::Sum, x, axisRange(0, x.rank()), false); };
    const int reduction = choice(op, "reduction", {"mean", "sum", "none"});
    const Wire loss = reduction == 0 ? total(losses) / total(weights) : reduction == 1 ? total(losses) : losses;
    return cast(loss, op.input(0).dtype());
}

void lowerCrossEntropy(NodeReader& op) {
    const Wire logs = softmax(widened(op.input(0)), 1, true);
    op.setOutputs({negativeLogLikelihood(op, logs), cast(logs, op.input(0).dtype())});
}

constexpr std::string_view reduces = "data, axes -> reduced";
constexpr OpKind math = OpKind::Math;

constexpr OpDefinition rows[] = {
    {"ArgMax", math, "data -> reduced", "Position of the largest element along an axis.", lowerArg<true>},
    {"ArgMin", math, "data -> reduced", "Position of the smallest element along an axis.", lowerArg<false>},
    {"CumProd", math, "x, axis -> y", "Running product along an axis.", lowerCumulative<Cumulative::Kind::Product>},
    {"CumSum", math, "x, axis -> y", "Running sum along an axis.", lowerCumulative<Cumulative::Kind::Sum>},
    {"LogCumSumExp", math, "X -> Y", "Running log(sum(exp(x))).", lowerCumulative<Cumulative::Kind::LogSumExp>},
    {"NegativeLogLikelihoodLoss", OpKind::Training, "input, target, weight -> loss",
     "The negated log-probability of each target.",
     [](NodeReader& op) { op.setOutput(negativeLogLikelihood(op, widened(op.input(0)))); }},
    {"ReduceL1", math, reduces, "Sum of absolute values over axes.", lowerComposed<sumOfSizes, false>},
    {"ReduceL2", math, reduces, "Euclidean length over axes.", lowerComposed<length, true>},
    {"ReduceLogSum", math, reduces, "log(sum(x)) over axes.", lowerComposed<logSum, true>},
    {"ReduceLogSumExp", math, reduces, "log(sum(exp(x))) over axes.", lowerComposed<logSumExp, true>},
    {"ReduceMax", math, reduces, "Largest element over axes.", lowerReduce<Kind::Max>},
    {"ReduceMean", math, reduces, "Mean over axes.", lowerReduce<Kind::Mean>},
    {"ReduceMin", math, reduces, "Smallest element over axes.", lowerReduce<Kind::Min>},
    {"ReduceProd", math, reduces, "Product over axes.", lowerReduce<Kind::Product>},
    {"ReduceSum", math, reduces, "Sum over axes.", lowerReduce<Kind::Sum>},
    {"ReduceSumSquare", math, reduces, "Sum of squares over axes.", lowerComposed<sumOfSquares, false>},
    {"SoftmaxCrossEntropyLoss", OpKind::Training, "scores, labels, weights -> output, log_prob",
     "Cross entropy of the scores' softmax against labels.", lowerCrossEntropy},
    {"TopK", math, "X, K -> Values, Indices", "The k largest or smallest elements along an axis.", lowerTopK},
};

}  // namespace

Rows reductionRows() { return rows; }

}  // namespace kerf::onnx
