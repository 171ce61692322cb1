#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/sources.h"

namespace kerf::onnx {
namespace {

Wire celu(const NodeReader& op, const Wire& x) {
    const float alpha = op.real("alpha", 1);
    return apply(Fn::Relu, x) + apply(Fn::Min, (apply(Fn::Exp, x / alpha) - 1) * alpha, 0);
}

Wire elu(const NodeReader& op, const Wire& x) { return apply(Fn::Elu, x, op.real("alpha", 1)); }

Wire gelu(const NodeReader& op, const Wire& x) {
    return apply(choice(op, "approximate", {"none", "tanh"}) == 0 ? Fn::Gelu : Fn::GeluTanh, x);
}

Wire geglu(const NodeReader& op, const Wire& x) { return gelu(op, x) * widened(op.input(1)); }

Wire hardSigmoid(const NodeReader& op, const Wire& x) {
    return clip(x * op.real("alpha", 0.2F) + op.real("beta", 0.5F), 0, 1);
}

Wire hardSwish(const NodeReader& /*op*/, const Wire& x) { return x * clip(x * (1.0 / 6) + 0.5, 0, 1); }

Wire leakyRelu(const NodeReader& op, const Wire& x) { return apply(Fn::PRelu, x, op.real("alpha", 0.01F)); }

Wire mish(const NodeReader& /*op*/, const Wire& x) { return x * apply(Fn::Tanh, apply(Fn::Softplus, x)); }

Wire selu(const NodeReader& op, const Wire& x) {
    return apply(Fn::Elu, x, op.real("alpha", 1.67326319F)) * op.real("gamma", 1.05070102F);
}

Wire shrink(const NodeReader& op, const Wire& input) {
    const Wire x = isFloat(input.dtype()) ? input : cast(input, DType::Float64);
    const float bias = op.real("bias", 0);
    const float limit = op.real("lambd", 0.5F);
    const Wire above = where(isAbove(x, limit), x - bias, scalarLike(x, 0));
    return where(apply(Fn::Less, x, -limit), x + bias, above);
}

Wire softsign(const NodeReader& /*op*/, const Wire& x) { return x / (apply(Fn::Abs, x) + 1); }

Wire swish(const NodeReader& op, const Wire& x) { return x * apply(Fn::Sigmoid, x * op.real("alpha", 1)); }

Wire swiglu(const NodeReader& op, const Wire& x) { return swish(op, x) * widened(op.input(1)); }

Wire thresholdedRelu(const NodeReader& op, const Wire& x) {
    return where(isAbove(x, op.real("alpha", 1)), x, scalarLike(x, 0));
}

double largestFinite(DType type) {
    switch (type) {
    case DType::Float16: return 65504;
    case DType::BFloat16: return 0x1.FEp127;
    case DType::Float32: return std::numeric_limits<float>::max();
    default: return std::numeric_limits<double>::max();
    }
}

void lowerClip(NodeReader& op) {
    Wire x = op.input(0);
    // A limit that is left out is the largest finite number. Sizes are finite, and stay expressions without it.
    const bool mayBeInfinite = isFloat(x.dtype()) && (op.builder().isTracing() || !x.contents());
    const double largest = largestFinite(op.opset() < 11 ? DType::Float32 : x.dtype());
    const auto limit = [&](Fn fn, std::string_view name, int index, double fallback) {
        if (op.hasInput(index)) return apply(fn, x, reshape(op.input(index), {}));
        if (op.opset() < 11 && op.has(name)) return apply(fn, x, op.real(name));
        return mayBeInfinite ? apply(fn, x, fallback) : x;
    };
    x = limit(Fn::Max, "min", 1, -largest);
    x = limit(Fn::Min, "max", 2, largest);
    op.setOutput(x);
}

/// Before opset 13 these ops work on the input as a matrix, split at `axis`.
template <Wire (*function)(const Wire&, int64_t)>
void lowerAlongAxis(NodeReader& op) {
    const Wire x = op.input(0);
    const int axis = normalizeAxis(op.integer("axis", op.opset() < 13 ? 1 : -1), x.rank());
    if (op.opset() >= 13 || axis == x.rank() - 1) return op.setOutput(function(x, axis));
    op.setOutput(reshape(function(flatten(x, axis), 1), x.shape()));
}

Wire plainSoftmax(const Wire& x, int64_t axis) { return softmax(x, axis); }

Wire logSoftmax(const Wire& x, int64_t axis) { return softmax(x, axis, true); }

Wire hardmax(const Wire& x, int64_t axis) {
    if (x.dim(axis) == 0) return x;
    const Wire best = x.builder().add(ArgReduce{int(axis)}, {x});
    return cast(apply(Fn::Equal, best, alongAxis(iota(x.builder(), x.dim(axis)), axis, x.rank())), x.dtype());
}

void lowerDropout(NodeReader& op) {
    ignore(op, {"ratio", "seed", "is_test"});
    const Wire x = op.input(0);
    const DType maskType = op.opset() < 10 ? x.dtype() : DType::Bool;
    // A flag that only a run can tell does not change the shapes.
    const std::optional<Tensor> training = op.hasInput(2) ? op.input(2).value() : Tensor::scalar(0);
    if (training && training->item() == 0) {
        op.setOutput(x);
        if (op.hasOutput(1)) op.setOutput(1, filled(op.builder(), x.shape(), 1, maskType));
        return;
    }
    const Wire wide = widened(x);
    const Wire ratio = scalarInput(op, 1, 0.5, wide.dtype());
    const Wire keep = apply(Fn::LessOrEqual, ratio, cast(op.add(Random{x.shape(), false, op.seed()}), wide.dtype()));
    op.setOutputs({cast(wide * (cast(keep, wide.dtype()) / (1 - ratio)), x.dtype()), keep});
}

constexpr std::string_view unary = "X -> Y";
constexpr OpKind activation = OpKind::Activation;

constexpr OpDefinition rows[] = {
    {"Celu", activation, unary, "Elu with a continuous slope.", lowerWide<celu>},
    {"Clip", activation, "input, min, max -> output", "Limits values to a range.", lowerClip},
    {"Dropout", activation, "data, ratio, training_mode -> output, mask",
     "Passes its input on; in training, zeroes some of it.", lowerDropout},
    {"Elu", activation, unary, "x, or alpha * (exp(x) - 1) below 0.", lowerWide<elu>},
    {"GeGLU", activation, "A, B -> Y", "Gelu(A) * B.", lowerWide<geglu>},
    {"Gelu", activation, unary, "x times the normal distribution function of x.", lowerWide<gelu>},
    {"HardSigmoid", activation, unary, "alpha * x + beta, limited to [0, 1].", lowerWide<hardSigmoid>},
    {"HardSwish", activation, unary, "x * (x / 6 + 0.5, limited to [0, 1]).", lowerWide<hardSwish>},
    {"Hardmax", activation, unary, "1 at the largest element along an axis, and 0 elsewhere.", lowerAlongAxis<hardmax>},
    {"LeakyRelu", activation, unary, "x, or alpha * x below 0.", lowerWide<leakyRelu>},
    {"LogSoftmax", activation, unary, "The logarithm of Softmax.", lowerAlongAxis<logSoftmax>},
    {"Mish", activation, unary, "x * tanh(softplus(x)).", lowerWide<mish>},
    {"PRelu", activation, "X, slope -> Y", "x, or slope * x below 0.",
     [](NodeReader& op) {
         const bool isPerChannel = op.opset() < 7 && op.input(0).rank() > 1;
         op.setOutput(apply(Fn::PRelu, op.input(0), isPerChannel ? perAxis(op.input(1), op.input(0), 1) : op.input(1)));
     }},
    {"Relu", activation, unary, "max(x, 0).", lowerUnary<Fn::Relu>},
    {"Selu", activation, unary, "Elu, scaled to keep the variance.", lowerWide<selu>},
    {"Shrink", activation, unary, "Zeroes small values and moves the others towards 0.", lowerWide<shrink>},
    {"Sigmoid", activation, unary, "1 / (1 + exp(-x)).", lowerUnary<Fn::Sigmoid>},
    {"Softmax", activation, unary, "Turns scores along an axis into probabilities.", lowerAlongAxis<plainSoftmax>},
    {"Softplus", activation, unary, "log(1 + exp(x)).", lowerUnary<Fn::Softplus>},
    {"Softsign", activation, unary, "x / (1 + abs(x)).", lowerWide<softsign>},
    {"SwiGLU", activation, "A, B -> Y", "Swish(A) * B.", lowerWide<swiglu>},
    {"Swish", activation, unary, "x * sigmoid(alpha * x).", lowerWide<swish>},
    {"Tanh", activation, unary, "Hyperbolic tangent.", lowerUnary<Fn::Tanh>},
    {"ThresholdedRelu", activation, unary, "x above alpha, and 0 elsewhere.", lowerWide<thresholdedRelu>},
};

}  // namespace

Rows activationRows() { return rows; }

}  // namespace kerf::onnx
