#include "engine/ir/ops/elementwise.h"

#include <bit>

#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/chain.h"

namespace kerf {
namespace {

// clang-format off
constexpr std::array<std::string_view, size_t(Fn::Where) + 1> names = {
    "Neg", "Abs", "Sign", "Floor", "Ceil", "Round", "Sqrt", "Exp", "Log", "Log1p", "Erf", "Relu", "Sigmoid", "Tanh",
    "Softplus", "Gelu", "GeluTanh", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh",
    "Atanh", "BitNot", "Not", "IsNaN", "Add", "Sub", "Mul", "Div", "Pow", "Mod", "Fmod", "Min", "Max", "PRelu", "Elu",
    "BitAnd", "BitOr", "BitXor", "ShiftLeft", "ShiftRight", "Equal", "Less", "LessOrEqual", "And", "Or", "Xor", "Where",
};
// clang-format on

std::optional<Dim> truthOf(std::optional<bool> answer, bool negate = false) {
    return answer ? std::optional<Dim>(*answer != negate) : std::nullopt;
}

/// Whether a size times this factor is exact in float32. With 48000, say, it is rounded from a size of 45,000 on.
bool scalesExactly(const Dim& factor) {
    if (!factor.isConstant() || factor == 0) return true;
    const int64_t oddPart = factor.value() >> std::countr_zero(uint64_t(factor.value()));
    return std::abs(oddPart) < 16;
}

std::optional<Dim> applyToDims(Fn fn, bool integers, const Dim& a, const Dim& b, const Dim& c) {
    // Integer division truncates and Dim's rounds down, so they agree only on what is not negative.
    const auto isNatural = [&] { return isLess(a, 0) == false && isLess(b, 0) == false && b != 0; };
    switch (fn) {
    case Fn::Floor:
    case Fn::Ceil:
    case Fn::Round: return a;
    case Fn::Neg: return -a;
    case Fn::Abs: return max(a, -a);
    case Fn::Relu: return max(a, 0);
    case Fn::Add: return a + b;
    case Fn::Sub: return a - b;
    case Fn::Mul: return integers || (scalesExactly(a) && scalesExactly(b)) ? std::optional(a * b) : std::nullopt;
    case Fn::Min: return min(a, b);
    case Fn::Max: return max(a, b);
    case Fn::Div: return b != 0 && (a % b == 0 || (integers && isNatural())) ? std::optional(a / b) : std::nullopt;
    case Fn::Mod: return b != 0 ? std::optional(a % b) : std::nullopt;
    case Fn::Fmod: return isNatural() ? std::optional(a % b) : std::nullopt;
    case Fn::Not: return truthOf(isEqual(a, 0));
    case Fn::Equal: return truthOf(isEqual(a, b));
    case Fn::Less: return truthOf(isLess(a, b));
    case Fn::LessOrEqual: return truthOf(isLess(b, a), true);
    case Fn::Where: return a.isConstant() ? std::optional(a != 0 ? b : c) : std::nullopt;
    default: return std::nullopt;
    }
}

}  // namespace

std::string_view toString(Fn fn) { return names[size_t(fn)]; }

int arity(Fn fn) { return fn == Fn::Where ? 3 : fn >= Fn::Add ? 2 : 1; }

bool givesBool(Fn fn) { return fn == Fn::Not || fn == Fn::IsNaN || (fn >= Fn::Equal && fn <= Fn::Xor); }

TensorType Elementwise::infer(TypeSpan inputs) const {
    require(inputs.size() == arity(fn), "{} takes {} inputs, not {}", fn, arity(fn), inputs.size());
    const DType dtype = inputs.back().dtype;
    TensorType output{givesBool(fn) ? DType::Bool : dtype, inputs[0].shape};
    for (const TensorType& input : inputs.subspan(1)) output.shape = broadcastShapes(output.shape, input.shape);
    const DType other = inputs[fn == Fn::Where ? 1 : 0].dtype;
    require(other == dtype, "its inputs are {} and {}, and must be of one type", other, dtype);
    require(fn != Fn::Where || inputs[0].dtype == DType::Bool, "the condition is {}, and must be bool",
            inputs[0].dtype);
    return output;
}

std::optional<Contents> Elementwise::contents(TypeSpan inputs, std::span<const Contents> values) const {
    const Shape shape = infer(inputs).shape;
    Contents result(product(shape).value());
    for (const Contents& operand : values) {
        if (operand.size() != 1 && operand.size() != result.size()) return std::nullopt;
    }
    for (size_t i = 0; i < result.size(); ++i) {
        const auto element = [&](const Contents& operand) { return operand[operand.size() == 1 ? 0 : i]; };
        const std::optional<Dim> value = applyToDims(fn, !isFloat(inputs.back().dtype), element(values[0]),
                                                     element(values[values.size() / 2]), element(values.back()));
        if (!value) return std::nullopt;
        result[i] = *value;
    }
    return result;
}

void Elementwise::run(Inputs inputs, Outputs outputs) const {
    const Tensor& output = outputs[0];
    const DType dtype = inputs.back().dtype();
    Chain chain(output.size(), computeType(dtype));
    std::array<Chain::Register, 3> registers{};
    std::array<const std::byte*, 3> operands{};
    for (size_t i = 0; i < inputs.size(); ++i) {
        registers[i] =
            chain.addOperand({output.dims(), broadcastStrides(inputs[i].dims(), output.dims())}, inputs[i].dtype());
        operands[i] = inputs[i].raw();
    }
    chain.addStep(fn, std::span(registers).first(inputs.size()));
    chain.run(operands, output.raw(), output.dtype());
}

std::optional<Contents> Cast::contents(TypeSpan /*inputs*/, std::span<const Contents> values) const {
    // Sizes fit in these types, and would wrap or round in narrower ones. Differences wrap in unsigned ones.
    return elementBits(to) >= 32 && (isFloat(to) || isSigned(to)) ? std::optional(values[0]) : std::nullopt;
}

}  // namespace kerf
