#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

// clang-format off
enum class Fn {
    // One input. Round goes to the nearest even number. Gelu is the exact form, with erf.
    Neg, Abs, Sign, Floor, Ceil, Round, Sqrt, Exp, Log, Log1p, Erf, Relu, Sigmoid, Tanh, Softplus, Gelu, GeluTanh,
    Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh, Atanh, BitNot,
    // One input; gives Bool.
    Not, IsNaN,
    // Two inputs of one type. Integer Div truncates. Mod takes the divisor's sign, and Fmod the dividend's.
    // Min and Max pass NaN on. PRelu is x < 0 ? x * slope : x, and Elu is x < 0 ? alpha * (exp(x) - 1) : x.
    Add, Sub, Mul, Div, Pow, Mod, Fmod, Min, Max, PRelu, Elu, BitAnd, BitOr, BitXor, ShiftLeft, ShiftRight,
    // Two inputs of one type; gives Bool.
    Equal, Less, LessOrEqual, And, Or, Xor,
    // condition ? a : b
    Where,
};
// clang-format on

std::string_view toString(Fn fn);
int arity(Fn fn);
bool givesBool(Fn fn);

/// One function of inputs that broadcast as in NumPy.
struct Elementwise {
    static constexpr std::string_view name = "Elementwise";
    Fn fn;

    TensorType infer(TypeSpan inputs) const;
    Dim flops(TypeSpan /*inputs*/, TypeSpan outputs) const { return outputs[0].elements(); }
    std::optional<Contents> contents(TypeSpan inputs, std::span<const Contents> values) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Converts as convertElements() does, and marks the result with `quantization`.
struct Cast {
    static constexpr std::string_view name = "Cast";
    DType to;
    std::optional<Quantization> quantization{};

    TensorType infer(TypeSpan inputs) const { return {to, inputs[0].shape, quantization}; }
    std::optional<Contents> contents(TypeSpan inputs, std::span<const Contents> values) const;
    void run(Inputs inputs, Outputs outputs) const { outputs[0].assign(inputs[0]); }
};

}  // namespace kerf
