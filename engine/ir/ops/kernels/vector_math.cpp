#include "engine/ir/ops/kernels/vector_math.h"

#include <cfloat>
#include <cmath>
#include <numbers>

#define HWY_TARGET_INCLUDE "engine/ir/ops/kernels/vector_math.cpp"
#include "engine/ir/ops/kernels/simd.h"
// After that, which chooses the instruction set.
#include <hwy/contrib/math/math-inl.h>

// Highway has no erf, and its exp, log and tanh are up to 1.6 times as slow as these. The polynomials are minimax fits.
HWY_BEFORE_NAMESPACE();
namespace kerf::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> tag;
constexpr hn::ScalableTag<int32_t> intTag;
constexpr int64_t lanes = hn::MaxLanes(tag);
using Floats = hn::Vec<decltype(tag)>;

Floats all(float value) { return Set(tag, value); }

/// The highest power comes first.
template <class... Rest>
Floats polynomial(Floats x, float first, Rest... rest) {
    Floats sum = all(first);
    ((sum = MulAdd(sum, x, all(rest))), ...);
    return sum;
}

/// Lanes that are outside the range of an approximation get the C library's result.
Floats orScalar(Floats x, hn::Mask<decltype(tag)> isInRange, Floats result, float (*scalar)(float)) {
    if (HWY_LIKELY(AllTrue(tag, isInRange))) return result;
    float values[lanes];
    StoreU(x, tag, values);
    for (float& value : values) value = scalar(value);
    return IfThenElse(isInRange, result, LoadU(tag, values));
}

/// For |x| < 87, where the result is a normal number. exp(x) = 2^n exp(rest).
Floats normalExp(Floats x) {
    const Floats rounder = all(0x1.8p23F);  // Adding it leaves the nearest integer in the low bits.
    const Floats shifted = MulAdd(x, all(std::numbers::log2e_v<float>), rounder);
    const Floats n = shifted - rounder;
    const Floats rest = NegMulAdd(n, all(0x1.7f7d1cp-20F), NegMulAdd(n, all(0x1.62e4p-1F), x));  // ln 2, in two parts.
    const Floats power = polynomial(rest, 0.00829029307F, 0.0418981205F, 0.166676376F, 0.499991481F, 0.999999706F, 1.F);
    return BitCast(tag, BitCast(intTag, power) + hn::ShiftLeft<23>(BitCast(intTag, shifted)));
}

Floats exp(Floats x) {
    const auto isNormal = Abs(x) < all(87);
    if (HWY_LIKELY(AllTrue(tag, isNormal))) return normalExp(x);
    // The sum is infinity for a large x, and NaN for NaN.
    return IfThenElse(isNormal, normalExp(x), IfThenElse(x < all(89), Exp(tag, x), x + all(INFINITY)));
}

/// log(x) = n ln 2 + log(1 + rest), where 1 + rest is within a factor of sqrt(2) of 1.
Floats log(Floats x) {
    const auto n = hn::ShiftRight<23>(BitCast(intTag, x) - BitCast(intTag, all(float(1 / std::numbers::sqrt2))));
    const Floats rest = BitCast(tag, BitCast(intTag, x) - hn::ShiftLeft<23>(n)) - all(1);
    const Floats series = polynomial(rest, 0.0873265637F, -0.143070359F, 0.149184527F, -0.165705891F, 0.199620401F,
                                     -0.250017518F, 0.333339508F, -0.499999916F);
    const Floats result = MulAdd(ConvertTo(tag, n), all(std::numbers::ln2_v<float>), MulAdd(series, rest * rest, rest));
    return orScalar(x, And(x >= all(FLT_MIN), x <= all(FLT_MAX)), result, std::log);
}

Floats tanh(Floats x) {
    const Floats square = x * x;
    const Floats series =
        polynomial(square, -0.00570493347F, 0.0206390414F, -0.0537397017F, 0.13331442F, -0.333332819F);
    const Floats magnitude = Abs(x);
    const Floats far = all(1) - all(2) / (normalExp(Min(magnitude + magnitude, all(20))) + all(1));
    return CopySign(IfThenElse(magnitude > all(0.625F), far, MulAdd(series, square * x, x)), x);
}

/// max(x, 0) + log(1 + exp(-|x|))
Floats softplus(Floats x) {
    const Floats small = exp(Neg(Abs(x)));
    const Floats series = polynomial(small, 0.00536468828F, -0.0300652837F, 0.0792037677F, -0.137537424F, 0.191536293F,
                                     -0.248571578F, 0.33321322F, -0.499996479F);
    return IfThenZeroElse(x < all(0), x) + MulAdd(series, small * small, small);
}

Floats log1p(Floats x) { return orScalar(x, And(x > all(-1), x <= all(FLT_MAX)), Log1p(tag, x), std::log1p); }
Floats sigmoid(Floats x) { return all(1) / (all(1) + exp(Neg(x))); }
Floats elu(Floats x, Floats alpha) {
    return MulAdd(alpha, Expm1(tag, IfThenElseZero(x < all(0), x)), IfThenZeroElse(x < all(0), x));
}

/// Fits of erf(x) / x - 1 in x^2 up to 1, and of the eighth root of 1 - erf(x) in x - 1 from there to 4.
Floats erf(Floats x) {
    const Floats near = polynomial(x * x, 7.85381101e-05F, -0.000801017977F, 0.00518832627F, -0.0268538113F,
                                   0.112835851F, -0.376126258F, 0.128379166F);
    Floats tail = polynomial(Min(Abs(x), all(4)) - all(1), 0.000151998457F, -0.00157831474F, 0.00283462008F,
                             0.0186243291F, -0.0404402322F, -0.261780158F, 0.793580198F);
    tail *= tail;
    tail *= tail;
    return IfThenElse(Abs(x) > all(1), CopySignToAbs(NegMulAdd(tail, tail, all(1)), x), MulAdd(near, x, x));
}

Floats gelu(Floats x) { return all(0.5F) * x * (all(1) + erf(x * all(float(1 / std::numbers::sqrt2)))); }
Floats geluTanh(Floats x) {
    return all(0.5F) * x * (all(1) + tanh(all(0.7978845608028654F) * (x + all(0.044715F) * x * x * x)));
}

template <auto Function>
HWY_FLATTEN bool map(const float* a, const float* b, float* out, int64_t count) {
    const auto compute = [](const float* x, [[maybe_unused]] const float* y) {
        if constexpr (std::is_same_v<decltype(Function), Floats (*)(Floats)>) {
            return Function(LoadU(tag, x));
        } else {
            return Function(LoadU(tag, x), LoadU(tag, y));
        }
    };
    if (count < lanes) {
        float x[lanes], y[lanes];
        for (int64_t i = 0; i < lanes; ++i) x[i] = i < count ? a[i] : 1;
        for (int64_t i = 0; i < lanes; ++i) y[i] = i < count ? b[i] : 1;
        StoreU(compute(x, y), tag, x);
        std::copy_n(x, count, out);
        return true;
    }
    // The last vector overlaps the one before it. It is computed first, since `out` may be an input.
    const int64_t last = count - lanes;
    const Floats tail = compute(a + last, b + last);
    for (int64_t i = 0; i < last; i += lanes) StoreU(compute(a + i, b + i), tag, out + i);
    StoreU(tail, tag, out + last);
    return true;
}

bool apply(Fn fn, const float* a, const float* b, float* out, int64_t count) {
    switch (fn) {
    case Fn::Exp: return map<exp>(a, b, out, count);
    case Fn::Log: return map<log>(a, b, out, count);
    case Fn::Log1p: return map<log1p>(a, b, out, count);
    case Fn::Tanh: return map<tanh>(a, b, out, count);
    case Fn::Erf: return map<erf>(a, b, out, count);
    case Fn::Sigmoid: return map<sigmoid>(a, b, out, count);
    case Fn::Softplus: return map<softplus>(a, b, out, count);
    case Fn::Elu: return map<elu>(a, b, out, count);
    case Fn::Gelu: return map<gelu>(a, b, out, count);
    case Fn::GeluTanh: return map<geluTanh>(a, b, out, count);
    default: return false;
    }
}

}  // namespace
}  // namespace kerf::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
bool kerf::applyVectorMath(Fn fn, const float* a, const float* b, float* out, int64_t count) {
    return KERF_DISPATCH(apply)(fn, a, b, out, count);
}
#endif
