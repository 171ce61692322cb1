#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/bit_cast.h"
#include "engine/ir/ops/determinant.h"

namespace kerf::onnx {
namespace {

/// Before opset 7, B could line up with A from a given axis.
Wire secondOperand(const NodeReader& op) {
    const Wire a = op.input(0);
    const Wire b = op.input(1);
    if (op.opset() >= 7 || !op.flag("broadcast") || !op.has("axis")) return b;
    const int trailing = a.rank() - normalizeAxis(op.integer("axis"), a.rank()) - b.rank();
    require(trailing >= 0, "{} does not fit {} at axis {}", b.type(), a.type(), op.integer("axis"));
    return reshape(b, joined({b.shape(), Shape(trailing, 1)}));
}

template <Fn fn>
void lowerBinary(NodeReader& op) {
    op.setOutput(apply(fn, op.input(0), secondOperand(op)));
}

template <Fn fn>
void lowerSwapped(NodeReader& op) {
    op.setOutput(apply(fn, op.input(1), op.input(0)));
}

/// Joins `first` with each input after the first, in the type of `first`.
Wire folded(Fn fn, const NodeReader& op, const Wire& first) {
    Wire result = first;
    for (int i = 1; i < op.inputCount(); ++i)
        result = apply(fn, result, widenedIf(first.dtype() != op.input(0).dtype(), op.input(i)));
    return result;
}

template <Fn fn>
void lowerVariadic(NodeReader& op) {
    const bool roundsAgain = fn == Fn::Add && op.inputCount() > 2;
    op.setOutput(cast(folded(fn, op, widenedIf(roundsAgain, op.input(0))), op.input(0).dtype()));
}

Wire mean(const NodeReader& op, const Wire& first) { return folded(Fn::Add, op, first) / op.inputCount(); }

/// A type that holds both the base and the exponent. Whether the exponent is odd decides the sign of the power.
DType powerType(const Wire& base, const Wire& exponent) {
    if (base.dtype() == exponent.dtype()) return base.dtype();
    const std::optional<Tensor> known = exponent.isConstant() ? exponent.value() : std::nullopt;
    if (known && known->cast(base.dtype()).toDoubles() == known->toDoubles()) return base.dtype();
    if (!isFloat(base.dtype())) return isFloat(exponent.dtype()) ? DType::Float64 : DType::Int64;
    const auto fitsFloat32 = [](DType type) { return type == DType::Float32 || elementBits(type) < 32; };
    return fitsFloat32(base.dtype()) && fitsFloat32(exponent.dtype()) ? DType::Float32 : DType::Float64;
}

void lowerPow(NodeReader& op) {
    const Wire base = op.input(0);
    const Wire exponent = op.input(1);
    const DType common = powerType(base, exponent);
    op.setOutput(cast(apply(Fn::Pow, cast(base, common), cast(exponent, common)), base.dtype()));
}

/// exp(x) - 1 loses its digits near 0, where tanh keeps them.
Wire expm1(const NodeReader& /*op*/, const Wire& x) { return apply(Fn::Tanh, x * 0.5) * (apply(Fn::Exp, x) + 1); }

void lowerIsInf(NodeReader& op) {
    const Wire x = widened(op.input(0));
    const auto detect = [&](std::string_view name, double value) {
        return apply(Fn::Equal, x, op.flag(name, true) ? value : std::numeric_limits<double>::quiet_NaN());
    };
    const Wire positive = detect("detect_positive", infinity);
    op.setOutput(apply(Fn::Or, positive, detect("detect_negative", -infinity)));
}

void lowerBitShift(NodeReader& op) {
    const Fn fn = choice(op, "direction", {"LEFT", "RIGHT"}) == 0 ? Fn::ShiftLeft : Fn::ShiftRight;
    op.setOutput(apply(fn, op.input(0), op.input(1)));
}

/// Conversion saturates, so what is out of range gets its special value afterwards.
Wire castWithoutSaturating(const Wire& x, DType to) {
    const Wire size = apply(Fn::Abs, x);
    const auto reaches = [&](double limit) { return apply(Fn::LessOrEqual, scalarLike(x, limit), size); };
    const auto replaced = [&](const Wire& overflows, const Wire& bits) {
        Builder& builder = x.builder();
        const Wire saturated = builder.add(BitCast{DType::UInt8}, {cast(x, to)});
        return builder.add(BitCast{to}, {where(overflows, cast(bits, DType::UInt8), saturated)});
    };
    const auto withSign = [&](int bits) { return cast(apply(Fn::Less, x, 0), DType::Int32) * 0x80 + bits; };
    // Each limit is half a step past the largest value. E4M3FN's largest is even, so the tie stays with it.
    switch (to) {
    case DType::Float8E4M3FN: return replaced(apply(Fn::Less, scalarLike(x, 464), size), withSign(0x7F));
    case DType::Float8E5M2: return replaced(reaches(61440), withSign(0x7C));
    case DType::Float8E4M3FNUZ: return replaced(reaches(248), scalarLike(x, 0x80));
    case DType::Float8E5M2FNUZ: return replaced(reaches(61440), scalarLike(x, 0x80));
    default: return cast(x, to);
    }
}

void lowerCastTo(NodeReader& op, DType to) {
    const Wire x = op.input(0);
    const bool isBeyondKerf = x.dtype() == DType::String || to == DType::String || to == DType::Float8E8M0;
    ignore(op, {"round_mode", "saturate"});
    if (isBeyondKerf && x.dtype() != to) return op.setOutputTypesOnly({x.type().withDType(to)});
    op.setOutput(castAsAsked(op, x, to));
}

constexpr std::string_view unary = "X -> Y";
constexpr std::string_view binary = "A, B -> C";
constexpr std::string_view variadic = "data... -> result";
constexpr OpKind math = OpKind::Math;

constexpr OpDefinition rows[] = {
    {"Abs", math, unary, "Absolute value.", lowerUnary<Fn::Abs>},
    {"Acos", math, unary, "Inverse cosine.", lowerUnary<Fn::Acos>},
    {"Acosh", math, unary, "Inverse hyperbolic cosine.", lowerUnary<Fn::Acosh>},
    {"Add", math, binary, "Adds, with broadcasting.", lowerBinary<Fn::Add>},
    {"And", math, binary, "Logical and.", lowerBinary<Fn::And>},
    {"Asin", math, unary, "Inverse sine.", lowerUnary<Fn::Asin>},
    {"Asinh", math, unary, "Inverse hyperbolic sine.", lowerUnary<Fn::Asinh>},
    {"Atan", math, unary, "Inverse tangent.", lowerUnary<Fn::Atan>},
    {"Atanh", math, unary, "Inverse hyperbolic tangent.", lowerUnary<Fn::Atanh>},
    {"BitCast", math, unary, "Reads the same bits as another type.",
     [](NodeReader& op) { op.setOutput(op.add(BitCast{dtypeAttribute(op, "to")}, {op.input(0)})); }},
    {"BitShift", math, binary, "Shifts bits left or right.", lowerBitShift},
    {"BitwiseAnd", math, binary, "Bitwise and.", lowerBinary<Fn::BitAnd>},
    {"BitwiseNot", math, unary, "Flips every bit.", lowerUnary<Fn::BitNot>},
    {"BitwiseOr", math, binary, "Bitwise or.", lowerBinary<Fn::BitOr>},
    {"BitwiseXor", math, binary, "Bitwise exclusive or.", lowerBinary<Fn::BitXor>},
    {"Cast", math, unary, "Converts to another element type; for strings and float8e8m0, shapes only.",
     [](NodeReader& op) { lowerCastTo(op, dtypeAttribute(op, "to")); }},
    {"CastLike", math, "input, target_type -> output", "Converts to the element type of another tensor.",
     [](NodeReader& op) { lowerCastTo(op, op.input(1).dtype()); }},
    {"Ceil", math, unary, "Rounds up.", lowerUnary<Fn::Ceil>},
    {"Cos", math, unary, "Cosine.", lowerUnary<Fn::Cos>},
    {"Cosh", math, unary, "Hyperbolic cosine.", lowerUnary<Fn::Cosh>},
    {"Det", math, unary, "Determinant of each matrix.",
     [](NodeReader& op) { op.setOutput(op.add(Determinant{}, {op.input(0)})); }},
    {"Div", math, binary, "Divides, with broadcasting.", lowerBinary<Fn::Div>},
    {"Equal", math, binary, "Whether A equals B.", lowerBinary<Fn::Equal>},
    {"Erf", math, unary, "Error function.", lowerUnary<Fn::Erf>},
    {"Exp", math, unary, "Exponential.", lowerUnary<Fn::Exp>},
    {"Expm1", math, unary, "exp(x) - 1, accurate near 0.", lowerWide<expm1>},
    {"Floor", math, unary, "Rounds down.", lowerUnary<Fn::Floor>},
    {"Greater", math, binary, "Whether A > B.", lowerSwapped<Fn::Less>},
    {"GreaterOrEqual", math, binary, "Whether A >= B.", lowerSwapped<Fn::LessOrEqual>},
    {"IsInf", math, unary, "Whether each element is infinite.", lowerIsInf},
    {"IsNaN", math, unary, "Whether each element is NaN.", lowerUnary<Fn::IsNaN>},
    {"Less", math, binary, "Whether A < B.", lowerBinary<Fn::Less>},
    {"LessOrEqual", math, binary, "Whether A <= B.", lowerBinary<Fn::LessOrEqual>},
    {"Log", math, unary, "Natural logarithm.", lowerUnary<Fn::Log>},
    {"Log1p", math, unary, "log(1 + x), accurate near 0.", lowerUnary<Fn::Log1p>},
    {"Max", math, variadic, "The largest of the inputs at each position.", lowerVariadic<Fn::Max>},
    {"Mean", math, variadic, "The mean of the inputs at each position.", lowerWide<mean>},
    {"Min", math, variadic, "The smallest of the inputs at each position.", lowerVariadic<Fn::Min>},
    {"Mod", math, binary, "Remainder of a division.",
     [](NodeReader& op) { op.setOutput(apply(op.flag("fmod") ? Fn::Fmod : Fn::Mod, op.input(0), op.input(1))); }},
    {"Mul", math, binary, "Multiplies, with broadcasting.", lowerBinary<Fn::Mul>},
    {"Neg", math, unary, "Negates.", lowerUnary<Fn::Neg>},
    {"Not", math, unary, "Logical not.", lowerUnary<Fn::Not>},
    {"Or", math, binary, "Logical or.", lowerBinary<Fn::Or>},
    {"Pow", math, "X, Y -> Z", "Raises to a power.", lowerPow},
    {"Reciprocal", math, unary, "1 / x.", [](NodeReader& op) { op.setOutput(1 / op.input(0)); }},
    {"Round", math, unary, "Rounds to the nearest integer, halves to even.", lowerUnary<Fn::Round>},
    {"Sign", math, unary, "-1, 0 or 1 by sign.", lowerUnary<Fn::Sign>},
    {"Sin", math, unary, "Sine.", lowerUnary<Fn::Sin>},
    {"Sinh", math, unary, "Hyperbolic sine.", lowerUnary<Fn::Sinh>},
    {"Sqrt", math, unary, "Square root.", lowerUnary<Fn::Sqrt>},
    {"Sub", math, binary, "Subtracts, with broadcasting.", lowerBinary<Fn::Sub>},
    {"Sum", math, variadic, "Adds any number of inputs.", lowerVariadic<Fn::Add>},
    {"Tan", math, unary, "Tangent.", lowerUnary<Fn::Tan>},
    {"Where", math, "condition, X, Y -> output", "Takes X where the condition holds, and Y elsewhere.",
     [](NodeReader& op) { op.setOutput(where(op.input(0), op.input(1), op.input(2))); }},
    {"Xor", math, binary, "Logical exclusive or.", lowerBinary<Fn::Xor>},
};

}  // namespace

Wire castAsAsked(const NodeReader& op, const Wire& x, DType to) {
    if (isFloat(x.dtype()) && isInteger(to) && elementBits(to) < 8) {
        // ONNX leaves floats out of range undefined, and its own implementation makes them 0.
        const Wire whole = cast(x, DType::Int32);
        const Wire fits = apply(Fn::Equal, cast(cast(whole, to), DType::Int32), whole);
        return cast(where(fits, whole, scalarLike(whole, 0)), to);
    }
    const bool saturates = op.flag("saturate", true) || !isFloat(to) || elementBits(to) != 8;
    return saturates ? cast(x, to) : castWithoutSaturating(cast(x, DType::Float64), to);
}

Rows mathRows() { return rows; }

}  // namespace kerf::onnx
