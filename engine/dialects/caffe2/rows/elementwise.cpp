#include <cfloat>

#include "engine/dialects/caffe2/data_types.h"
#include "engine/dialects/caffe2/records.h"
#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/sources.h"

namespace kerf::caffe2 {
namespace {

template <Fn fn>
void unary(NodeReader& op) {
    op.setOutput(apply(fn, op.input(0)));
}

/// An op that is a function of its first input and its attributes.
template <Wire (*function)(const NodeReader&, const Wire&)>
void mapped(NodeReader& op) {
    op.setOutput(function(op, op.input(0)));
}

Wire secondOperand(const NodeReader& op) { return broadcastOperand(op, op.input(0), op.input(1)); }

template <Fn fn>
void binary(NodeReader& op) {
    op.setOutput(apply(fn, op.input(0), secondOperand(op)));
}

template <Fn fn>
void swapped(NodeReader& op) {
    op.setOutput(apply(fn, secondOperand(op), op.input(0)));
}

Wire combined(const NodeReader& op, Fn fn) {
    Wire result = op.input(0);
    for (const Wire& next : op.inputs(1)) {
        require(next.rank() == result.rank() && std::ranges::equal(next.shape(), result.shape(), mayEqual),
                "its inputs must have one shape, but have {} and {}", result.shape(), next.shape());
        result = apply(fn, result, next);
    }
    return result;
}

template <Fn fn>
void variadic(NodeReader& op) {
    op.setOutput(combined(op, fn));
}

Wire selu(const NodeReader& op, const Wire& x) {
    return apply(Fn::Elu, x, op.real("alpha", 1.6732632423543772F)) * op.real("scale", 1.0507009873554805F);
}

Wire logit(const NodeReader& op, const Wire& x) {
    const float epsilon = op.real("eps", 1e-6F);
    const Wire clipped = clip(x, epsilon, 1 - epsilon);
    return apply(Fn::Log, clipped / (1.0 - clipped));
}

Wire gatedLinearUnit(const NodeReader& op, const Wire& x) {
    const int64_t axis = op.integer("dim", -1);
    const Wires halves = split(x, axis, Shape(2, x.dim(axis) / 2));
    return halves[0] * apply(Fn::Sigmoid, halves[1]);
}

Wire parametricRelu(const NodeReader& op, const Wire& x) {
    const Wire slope = op.input(1);
    const bool isShared = slope.type().elements() == 1;
    return apply(Fn::PRelu, x, isShared ? reshape(slope, {}) : alongAxis(slope, channelAxis(op, x.rank()), x.rank()));
}

Wire scale(const NodeReader& op, const Wire& x) {
    const float factor = op.real("scale", 1);
    return factor == 1 ? x : cast(inComputeType(x) * factor, x.dtype());
}

Wire modulo(const NodeReader& op, const Wire& x) {
    const Wire wide = inComputeType(x);
    const Wire divisor = cast(op.builder().constant(Tensor::of<int64_t>({}, {op.integer("divisor")})), wide.dtype());
    return cast(apply(op.flag("sign_follow_divisor") ? Fn::Mod : Fn::Fmod, wide, divisor), x.dtype());
}

Wire castTo(const NodeReader& op, const Wire& x) {
    const Attribute* to = op.attribute("to");
    const std::string* name = to ? to->as<std::string>() : nullptr;
    const DType type = name ? parseDType(*name).value_or(DType::Unknown) : dtypeFromCode(op.integer("to", 1));
    require(elementSize(type) > 0, "Kerf cannot cast to {}", name ? *name : std::string(toString(type)));
    return cast(x, type);
}

Wire toHalf(const NodeReader& op, const Wire& x) {
    constexpr double largestHalf = 65504;
    return cast(op.flag("clip") ? clip(x, -largestHalf, largestHalf) : x, DType::Float16);
}

Wire boxCox(const NodeReader& op, const Wire& x) {
    constexpr double smallest = 1e-6;
    const Shape features = dimsOf(x, 1, x.rank());
    const Wire power = reshape(op.input(1), features);
    const Wire shifted = apply(Fn::Max, x + reshape(op.input(2), features), smallest);
    return where(apply(Fn::Equal, power, 0.0), apply(Fn::Log, shifted), (apply(Fn::Pow, shifted, power) - 1.0) / power);
}

/// How many of the sorted boundaries lie below each element.
Wire bucketize(const NodeReader& op, const Wire& x) {
    const Wire boundaries = op.builder().constant(Tensor::of(op.reals("boundaries")));
    const Wire isAbove = apply(Fn::Less, boundaries, unsqueeze(cast(x, DType::Float32), {-1}));
    return reduce(Reduce::Kind::Sum, cast(isAbove, DType::Int32), {-1}, false);
}

Wire isMemberOf(const NodeReader& op, const Wire& x) {
    const Wire members = cast(op.builder().constant(Tensor::of(op.integers("value"))), x.dtype());
    const Wire matches = cast(apply(Fn::Equal, members, unsqueeze(x, {-1})), DType::Int32);
    return isAbove(reduce(Reduce::Kind::Sum, matches, {-1}, false), 0);
}

void lowerWhere(NodeReader& op) {
    const Wire condition = op.flag("broadcast_on_rows") ? perRow(op.input(0), op.input(1)) : op.input(0);
    op.setOutput(where(condition, op.input(1), op.input(2)));
}

void lowerWeightedSum(NodeReader& op) {
    Wire sum;
    for (int index = 0; index < op.inputCount(); index += 2) {
        const Wire term = inComputeType(op.input(index)) * reshape(inComputeType(op.input(index + 1)), {});
        sum = sum ? sum + term : term;
    }
    require(bool(sum), "it has no inputs");
    op.setOutput(cast(sum, op.input(0).dtype()));
}

void lowerDropout(NodeReader& op) {
    const Wire x = op.input(0);
    if (op.flag("is_test", op.outputCount() == 1)) {
        op.setOutput(x);
        if (op.hasOutput(1)) op.setOutput(1, filled(op.builder(), x.shape(), 1, DType::Bool));
        return;
    }
    const double ratio = op.real("ratio", 0.5);
    const Wire draws = op.add(Random{x.shape(), false, randomSeedOf(op.owner(), op.node())});
    const Wire mask = apply(Fn::LessOrEqual, scalarLike(draws, ratio), draws);
    const Wire wide = inComputeType(x);
    op.setOutputs({cast(wide * cast(mask, wide.dtype()) * (ratio < 1 ? 1 / (1 - ratio) : 0), x.dtype()), mask});
}

/// Under legacy broadcasting the result has the first input's type. The second is then usually one number a channel.
void assumeBinary(Assumptions& op) {
    if (!op.flag("broadcast")) return;
    assumeSameType(op);
    const TensorType* a = op.input(0);
    if (a && a->rank() == 4 && op.integer("axis", -1) == 1) op.assumeInput(1, a->withShape({a->shape[1]}));
}

using OpKind::Activation, OpKind::Math;
constexpr std::string_view one = "X -> Y";
constexpr std::string_view two = "A, B -> C";
constexpr std::string_view many = "X... -> Y";
constexpr auto same = assumeSameType;

// clang-format off
constexpr OpDefinition rows[] = {
    {"Relu", Activation, one, "max(X, 0)", unary<Fn::Relu>, same},
    {"Sigmoid", Activation, one, "1 / (1 + exp(-X))", unary<Fn::Sigmoid>, same},
    {"Tanh", Activation, one, "Hyperbolic tangent", unary<Fn::Tanh>, same},
    {"Softplus", Activation, one, "log(1 + exp(X))", unary<Fn::Softplus>, same},
    {"Selu", Activation, one, "Scaled exponential linear unit", mapped<selu>, same},
    {"Glu", Activation, one, "One half of X times the sigmoid of the other", mapped<gatedLinearUnit>},
    {"PRelu", Activation, "X, slope -> Y", "Relu with a learned slope for negative inputs", mapped<parametricRelu>,
     assumePerChannel},
    {"ReluN", Activation, one, "X clipped to [0, n]",
     [](NodeReader& op) { op.setOutput(clip(op.input(0), 0, op.real("n", 6))); }, same},
    {"Clip", Activation, one, "X clipped to [min, max]",
     [](NodeReader& op) { op.setOutput(clip(op.input(0), op.real("min", -FLT_MAX), op.real("max", FLT_MAX))); }, same},
    {"LeakyRelu", Activation, one, "Relu with a fixed slope for negative inputs",
     [](NodeReader& op) { op.setOutput(apply(Fn::PRelu, op.input(0), op.real("alpha", 0.01F))); }, same},
    {"Elu", Activation, one, "Exponential linear unit",
     [](NodeReader& op) { op.setOutput(apply(Fn::Elu, op.input(0), op.real("alpha", 1))); }, same},
    {"Gelu", Activation, one, "Gaussian error linear unit",
     [](NodeReader& op) { op.setOutput(apply(op.flag("fast_gelu") ? Fn::GeluTanh : Fn::Gelu, op.input(0))); }, same},
    {"HardSigmoid", Activation, one, "alpha * X + beta, clipped to [0, 1]",
     [](NodeReader& op) { op.setOutput(clip(op.input(0) * op.real("alpha", 0.2F) + op.real("beta", 0.5), 0, 1)); }, same},
    {"Softsign", Activation, one, "X / (1 + |X|)",
     [](NodeReader& op) { op.setOutput(op.input(0) / (apply(Fn::Abs, op.input(0)) + 1.0)); }, same},
    {"Swish", Activation, one, "X * sigmoid(X)",
     [](NodeReader& op) { op.setOutput(op.input(0) * apply(Fn::Sigmoid, op.input(0))); }, same},
    {"Mish", Activation, one, "X * tanh(softplus(X))",
     [](NodeReader& op) { op.setOutput(op.input(0) * apply(Fn::Tanh, apply(Fn::Softplus, op.input(0)))); }, same},
    {"ThresholdedRelu", Activation, one, "X where it exceeds alpha, and 0 elsewhere",
     [](NodeReader& op) {
         const Wire x = op.input(0);
         op.setOutput(where(isAbove(x, op.real("alpha", 1)), x, scalarLike(x, 0)));
     }, same},
    {"Dropout", OpKind::Training, "X -> Y, mask", "Zeroes random elements in training, and passes X on in testing",
     lowerDropout, same},

    {"Abs", Math, one, "Absolute value", unary<Fn::Abs>, same},
    {"Acos", Math, one, "Inverse cosine", unary<Fn::Acos>, same},
    {"Asin", Math, one, "Inverse sine", unary<Fn::Asin>, same},
    {"Atan", Math, one, "Inverse tangent", unary<Fn::Atan>, same},
    {"Ceil", Math, one, "Rounds up", unary<Fn::Ceil>, same},
    {"Cos", Math, one, "Cosine", unary<Fn::Cos>, same},
    {"Cosh", Math, one, "Hyperbolic cosine", unary<Fn::Cosh>, same},
    {"Erf", Math, one, "Error function", unary<Fn::Erf>, same},
    {"Exp", Math, one, "Exponential", unary<Fn::Exp>, same},
    {"Floor", Math, one, "Rounds down", unary<Fn::Floor>, same},
    {"IsNaN", Math, one, "Whether each element is NaN, as uint8",
     [](NodeReader& op) { op.setOutput(cast(apply(Fn::IsNaN, op.input(0)), DType::UInt8)); }},
    {"Log", Math, one, "Natural logarithm", unary<Fn::Log>, same},
    {"Log1p", Math, one, "log(1 + X)", unary<Fn::Log1p>, same},
    {"Negative", Math, one, "-X", unary<Fn::Neg>, same},
    {"Not", Math, one, "Logical not", unary<Fn::Not>, same},
    {"Sign", Math, one, "-1, 0 or 1", unary<Fn::Sign>, same},
    {"Sin", Math, one, "Sine", unary<Fn::Sin>, same},
    {"Sinh", Math, one, "Hyperbolic sine", unary<Fn::Sinh>, same},
    {"Sqrt", Math, one, "Square root", unary<Fn::Sqrt>, same},
    {"Tan", Math, one, "Tangent", unary<Fn::Tan>, same},
    {"Logit", Math, one, "log(X / (1 - X)), with X kept inside [eps, 1 - eps]", mapped<logit>, same},
    {"Sqr", Math, one, "X * X", [](NodeReader& op) { op.setOutput(op.input(0) * op.input(0)); }, same},
    {"Cube", Math, one, "X * X * X", [](NodeReader& op) { op.setOutput(op.input(0) * op.input(0) * op.input(0)); }, same},
    {"Cbrt", Math, one, "Cube root",
     [](NodeReader& op) {
         op.setOutput(apply(Fn::Sign, op.input(0)) * apply(Fn::Pow, apply(Fn::Abs, op.input(0)), 1.0 / 3));
     }, same},
    {"Reciprocal", Math, one, "1 / X", [](NodeReader& op) { op.setOutput(1.0 / op.input(0)); }, same},
    {"Rsqrt", Math, one, "1 / sqrt(X)", [](NodeReader& op) { op.setOutput(1.0 / apply(Fn::Sqrt, op.input(0))); }, same},
    {"Scale", Math, one, "X times a number", mapped<scale>, same},
    {"ReplaceNaN", Math, one, "Puts a number in place of each NaN",
     [](NodeReader& op) {
         const Wire x = op.input(0);
         op.setOutput(where(apply(Fn::IsNaN, x), scalarLike(x, op.real("value", 0)), x));
     }, same},
    {"Mod", Math, one, "The remainder after dividing by a number", mapped<modulo>, same},
    {"BatchBoxCox", Math, "X, lambda1, lambda2 -> Y", "Box-Cox transform of each feature", mapped<boxCox>, same},
    {"Bucketize", Math, one, "The bucket that each element falls in", mapped<bucketize>},
    {"IsMemberOf", Math, one, "Whether each integer is in a list", mapped<isMemberOf>},
    {"Cast", Math, one, "Converts to another element type", mapped<castTo>},
    {"FloatToHalf", Math, one, "Converts to float16", mapped<toHalf>},
    {"FbGemmPack", Math, one, "Converts a weight to float16 for FbFCPacked", mapped<toHalf>},
    {"HalfToFloat", Math, one, "Converts from float16", [](NodeReader& op) { op.setOutput(cast(op.input(0), DType::Float32)); }},

    {"Add", Math, two, "A + B", binary<Fn::Add>, assumeBinary},
    {"Sub", Math, two, "A - B", binary<Fn::Sub>, assumeBinary},
    {"Mul", Math, two, "A * B", binary<Fn::Mul>, assumeBinary},
    {"Div", Math, two, "A / B", binary<Fn::Div>, assumeBinary},
    {"Pow", Math, two, "A to the power of B, or of `exponent`",
     [](NodeReader& op) {
         op.setOutput(apply(Fn::Pow, op.input(0), op.hasInput(1) ? secondOperand(op) : scalarLike(op.input(0), op.real("exponent"))));
     }},
    {"EQ", Math, two, "A == B", binary<Fn::Equal>},
    {"NE", Math, two, "A != B",
     [](NodeReader& op) { op.setOutput(apply(Fn::Not, apply(Fn::Equal, op.input(0), secondOperand(op)))); }},
    {"LT", Math, two, "A < B", binary<Fn::Less>},
    {"LE", Math, two, "A <= B", binary<Fn::LessOrEqual>},
    {"GT", Math, two, "A > B", swapped<Fn::Less>},
    {"GE", Math, two, "A >= B", swapped<Fn::LessOrEqual>},
    {"And", Math, two, "Logical and", binary<Fn::And>},
    {"Or", Math, two, "Logical or", binary<Fn::Or>},
    {"Xor", Math, two, "Logical exclusive or", binary<Fn::Xor>},
    {"BitwiseAnd", Math, two, "Bitwise and", binary<Fn::BitAnd>},
    {"BitwiseOr", Math, two, "Bitwise or", binary<Fn::BitOr>},
    {"BitwiseXor", Math, two, "Bitwise exclusive or", binary<Fn::BitXor>},
    {"RowMul", Math, "X, factors -> Y", "Multiplies each row by its own number",
     [](NodeReader& op) { op.setOutput(op.input(0) * perRow(op.input(1), op.input(0))); }, same},
    {"SquareRootDivide", Math, "X, divisors -> Y", "Divides each row by the root of its own number, unless that is 0",
     [](NodeReader& op) {
         const Wire divisors = perRow(cast(op.input(1), op.input(0).dtype()), op.input(0));
         op.setOutput(where(isAbove(divisors, 0), op.input(0) / apply(Fn::Sqrt, divisors), op.input(0)));
     }, same},
    {"Where", Math, "condition, A, B -> C", "A where the condition holds, and B elsewhere", lowerWhere},
    {"Conditional", Math, "condition, A, B -> C", "Takes each row from A or from B",
     [](NodeReader& op) { op.setOutput(where(perRow(op.input(0), op.input(1)), op.input(1), op.input(2))); }},

    {"Sum", Math, many, "The sum of its inputs", variadic<Fn::Add>, assumeAllAlike},
    {"SumInt", Math, many, "The sum of its integer inputs", variadic<Fn::Add>, assumeAllAlike},
    {"Max", Math, many, "The largest of its inputs", variadic<Fn::Max>, assumeAllAlike},
    {"Min", Math, many, "The smallest of its inputs", variadic<Fn::Min>, assumeAllAlike},
    {"SumRelu", Math, many, "Sum followed by Relu",
     [](NodeReader& op) { op.setOutput(apply(Fn::Relu, combined(op, Fn::Add))); }, assumeAllAlike},
    {"Mean", Math, many, "The mean of its inputs",
     [](NodeReader& op) { op.setOutput(combined(op, Fn::Add) / double(op.inputCount())); }, assumeAllAlike},
    {"WeightedSum", Math, "X, factor, more... -> Y", "The sum of tensors, each times a number", lowerWeightedSum, same},
};
// clang-format on

}  // namespace

Rows elementwiseRows() { return rows; }

}  // namespace kerf::caffe2
