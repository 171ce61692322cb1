#include "engine/ir/ops/kernels/chain.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/simd.h"
#include "engine/ir/ops/kernels/vector_math.h"
#include "engine/ir/ops/kernels/wrapping.h"

#if HWY_ARCH_X86_64 && HWY_COMPILER_GCC_ACTUAL
// glibc's vector forms of these are faster than Highway's. It declares them only under -ffast-math, which breaks NaN.
extern "C" {
__attribute__((simd("notinbranch"))) float powf(float, float) noexcept;
__attribute__((simd("notinbranch"))) float sinf(float) noexcept;
__attribute__((simd("notinbranch"))) float cosf(float) noexcept;
}
#endif

namespace kerf {
namespace {

constexpr int64_t maxTile = 1024;

/// The arguments and result of one step on one tile.
template <class T>
struct Tile {
    const T* a;
    const T* b;
    const T* c;
    T* out;
    int64_t count;

    template <class F>
    bool map(const F& f) const {
        const T* const x = a;
        const T* const y = b;
        const T* const z = c;
        T* const result = out;
        const int64_t n = count;
#pragma omp simd
        for (int64_t i = 0; i < n; ++i) {
            if constexpr (std::is_invocable_v<F, T>) result[i] = T(f(x[i]));
            if constexpr (std::is_invocable_v<F, T, T>) result[i] = T(f(x[i], y[i]));
            if constexpr (std::is_invocable_v<F, T, T, T>) result[i] = T(f(x[i], y[i], z[i]));
        }
        return true;
    }
};

/// Functions that mean the same for every type. Each of these gives false for a function that is not its own.
template <class T>
bool applyCommon(Fn fn, const Tile<T>& tile) {
    using W = Wrapping<T>;
    constexpr T zero = 0, one = 1;
    switch (fn) {
    case Fn::Neg: return tile.map([](T x) { return -W(x); });
    case Fn::Relu: return tile.map([](T x) { return x < zero ? zero : x; });
    case Fn::Sign: return tile.map([](T x) { return x > zero ? one : x < zero ? T(-one) : x; });
    case Fn::Not: return tile.map([](T x) { return x == zero ? one : zero; });
    case Fn::IsNaN: return tile.map([](T x) { return std::isnan(x) ? one : zero; });
    case Fn::Add: return tile.map([](T x, T y) { return W(x) + W(y); });
    case Fn::Sub: return tile.map([](T x, T y) { return W(x) - W(y); });
    case Fn::Mul: return tile.map([](T x, T y) { return W(x) * W(y); });
    case Fn::Min: return tile.map([](T x, T y) { return ((y < x) | std::isnan(y)) ? y : x; });
    case Fn::Max: return tile.map([](T x, T y) { return ((y > x) | std::isnan(y)) ? y : x; });
    case Fn::PRelu: return tile.map([](T x, T slope) { return W(x) * W(x < zero ? slope : one); });
    case Fn::Equal: return tile.map([](T x, T y) { return x == y ? one : zero; });
    case Fn::Less: return tile.map([](T x, T y) { return x < y ? one : zero; });
    case Fn::LessOrEqual: return tile.map([](T x, T y) { return x <= y ? one : zero; });
    case Fn::And: return tile.map([](T x, T y) { return ((x != zero) & (y != zero)) ? one : zero; });
    case Fn::Or: return tile.map([](T x, T y) { return ((x != zero) | (y != zero)) ? one : zero; });
    case Fn::Xor: return tile.map([](T x, T y) { return (x != zero) != (y != zero) ? one : zero; });
    case Fn::Where: return tile.map([](T condition, T x, T y) { return condition != zero ? x : y; });
    default: return false;
    }
}

template <class T>
bool applyFrequentReal(Fn fn, const Tile<T>& tile) {
    switch (fn) {
    case Fn::Abs: return tile.map([](T x) { return std::abs(x); });
    case Fn::Div: return tile.map([](T x, T y) { return x / y; });
    case Fn::Floor: return tile.map([](T x) { return std::floor(x); });
    case Fn::Ceil: return tile.map([](T x) { return std::ceil(x); });
    case Fn::Round: return tile.map([](T x) { return std::nearbyint(x); });
    case Fn::Sqrt: return tile.map([](T x) { return std::sqrt(x); });
    case Fn::Sin: return tile.map([](T x) { return std::sin(x); });
    case Fn::Cos: return tile.map([](T x) { return std::cos(x); });
    case Fn::Pow:
        // The library's vector form gives way to scalar code for negative numbers, and GELU cubes half of those.
        if (std::count(tile.b, tile.b + tile.count, T(3)) == tile.count) return tile.map([](T x) { return x * x * x; });
        return tile.map([](T x, T y) { return std::pow(x, y); });
    default: return false;
    }
}

/// For doubles, what applyVectorMath() does for floats.
bool applyScalarMath(Fn fn, const Tile<double>& tile) {
    using T = double;
    constexpr T half = 0.5;
    switch (fn) {
    case Fn::Exp: return tile.map([](T x) { return std::exp(x); });
    case Fn::Log: return tile.map([](T x) { return std::log(x); });
    case Fn::Erf: return tile.map([](T x) { return std::erf(x); });
    case Fn::Tanh: return tile.map([](T x) { return std::tanh(x); });
    case Fn::Log1p: return tile.map([](T x) { return std::log1p(x); });
    case Fn::Softplus: return tile.map([](T x) { return (x < 0 ? T{} : x) + std::log1p(std::exp(-std::abs(x))); });
    case Fn::Elu: return tile.map([](T x, T alpha) { return x < 0 ? alpha * std::expm1(x) : x; });
    case Fn::Sigmoid: return tile.map([](T x) { return 1 / (1 + std::exp(-x)); });
    case Fn::Gelu: return tile.map([](T x) { return half * x * (1 + std::erf(x * T(1 / std::numbers::sqrt2))); });
    case Fn::GeluTanh:
        return tile.map(
            [](T x) { return half * x * (1 + std::tanh(T(0.7978845608028654) * (x + T(0.044715) * x * x * x))); });
    default: return false;
    }
}

template <class T>
T remainderLikeDivisor(T remainder, T divisor) {
    return remainder != 0 && (remainder < T{}) != (divisor < T{}) ? remainder + divisor : remainder;
}

template <class T>
bool applyRareReal(Fn fn, const Tile<T>& tile) {
    const auto each = [&](T (*f)(T)) { return tile.map([f](T x) { return f(x); }); };
    switch (fn) {
    case Fn::Tan: return each(std::tan);
    case Fn::Asin: return each(std::asin);
    case Fn::Acos: return each(std::acos);
    case Fn::Atan: return each(std::atan);
    case Fn::Sinh: return each(std::sinh);
    case Fn::Cosh: return each(std::cosh);
    case Fn::Asinh: return each(std::asinh);
    case Fn::Acosh: return each(std::acosh);
    case Fn::Atanh: return each(std::atanh);
    case Fn::Fmod: return tile.map([](T x, T y) { return std::fmod(x, y); });
    case Fn::Mod: return tile.map([](T x, T y) { return remainderLikeDivisor(std::fmod(x, y), y); });
    default: return false;
    }
}

template <class T>
T integerPower(T base, T exponent) {
    if (exponent < T{}) return base == 1 || base == T(-1) ? (exponent % 2 == 0 ? 1 : base) : 0;
    uint64_t result = 1;
    for (uint64_t factor = base; exponent > 0; exponent /= 2, factor *= factor)
        result *= exponent % 2 != 0 ? factor : 1;
    return result;
}

template <class T>
bool applyInteger(Fn fn, const Tile<T>& tile) {
    if (fn == Fn::Div || fn == Fn::Mod || fn == Fn::Fmod) {
        require(std::find(tile.b, tile.b + tile.count, 0) == tile.b + tile.count, "an integer is divided by zero");
    }
    // Dividing the lowest integer by -1 would trap.
    const auto isMinusOne = [](T y) { return std::is_signed_v<T> && y == T(-1); };
    switch (fn) {
    case Fn::Floor:
    case Fn::Ceil:
    case Fn::Round: return tile.map([](T x) { return x; });
    case Fn::Abs: return tile.map([](T x) { return x < T{} ? -uint64_t(x) : uint64_t(x); });
    case Fn::BitNot: return tile.map([](T x) { return ~x; });
    case Fn::BitAnd: return tile.map([](T x, T y) { return x & y; });
    case Fn::BitOr: return tile.map([](T x, T y) { return x | y; });
    case Fn::BitXor: return tile.map([](T x, T y) { return x ^ y; });
    case Fn::ShiftLeft: return tile.map([](T x, T y) { return uint64_t(y) < 64 ? uint64_t(x) << y : 0; });
    case Fn::ShiftRight: return tile.map([](T x, T y) { return uint64_t(y) < 64 ? x >> y : x < T{} ? T(-1) : 0; });
    case Fn::Pow: return tile.map([](T x, T y) { return integerPower(x, y); });
    case Fn::Div: return tile.map([&](T x, T y) { return isMinusOne(y) ? T(-uint64_t(x)) : x / y; });
    case Fn::Fmod: return tile.map([&](T x, T y) { return isMinusOne(y) ? 0 : x % y; });
    case Fn::Mod: return tile.map([&](T x, T y) { return isMinusOne(y) ? 0 : remainderLikeDivisor(x % y, y); });
    default: return false;
    }
}

template <class T>
bool applyTo(Fn fn, const Tile<T>& tile) {
    if constexpr (std::is_same_v<T, float>) {
        return vectorized([&] { return applyCommon(fn, tile) || applyFrequentReal(fn, tile); }) ||
               applyVectorMath(fn, tile.a, tile.b, tile.out, tile.count) || applyRareReal(fn, tile);
    } else if constexpr (std::is_same_v<T, double>) {
        return applyCommon(fn, tile) || applyFrequentReal(fn, tile) || applyScalarMath(fn, tile) ||
               applyRareReal(fn, tile);
    } else {
        return applyCommon(fn, tile) || applyInteger(fn, tile);
    }
}

}  // namespace

template <class T>
void applyInPlace(Fn fn, T* values, int64_t count) {
    applyTo(fn, Tile<T>{values, values, values, values, count});
}
template void applyInPlace(Fn, float*, int64_t);
template void applyInPlace(Fn, double*, int64_t);

Chain::Register Chain::addOperand(const StridedView& view, DType dtype) {
    assert(m_registers < maxRegisters);
    m_operands.push_back({StridedReader(view, elementSize(dtype)), dtype, m_registers});
    // An operand that repeats with each tile, as one for each channel does, is gathered only once.
    const int64_t period = m_operands.back().reader.period();
    if (period > 1 && period <= maxTile) {
        const int64_t unit = std::lcm(period, 16) <= maxTile ? std::lcm(period, 16) : period;
        m_tileSize = std::max<int64_t>(m_tileSize / unit, 1) * unit;
    }
    return m_registers++;
}

Chain::Register Chain::addStep(Fn fn, std::span<const Register> arguments) {
    assert(m_registers < maxRegisters);
    m_steps.push_back({fn, {arguments[0], arguments[arguments.size() / 2], arguments.back()}, m_registers});
    m_cost += (fn >= Fn::Exp && fn <= Fn::Atanh && fn != Fn::Relu) || fn == Fn::Pow ? 4 : 1;
    return m_registers++;
}

template <class T>
void Chain::runRange(std::span<const std::byte* const> operands, std::byte* output, DType outputType, int64_t begin,
                     int64_t end) const {
    alignas(64) T tiles[maxRegisters][maxTile];
    alignas(64) std::byte unconverted[maxTile * 8];
    std::array<const T*, maxRegisters> values;
    for (int64_t at = begin; at < end; at += m_tileSize) {
        const int64_t count = std::min(m_tileSize, end - at);
        for (size_t i = 0; i < m_operands.size(); ++i) {
            const auto& [reader, dtype, target] = m_operands[i];
            if (at > begin && reader.period() > 0 && m_tileSize % reader.period() == 0) continue;
            const bool converts = dtype != m_computeType;
            std::byte* const gathered = converts ? unconverted : reinterpret_cast<std::byte*>(tiles[target]);
            const std::byte* elements = reader.isContiguous() ? reader.at(operands[i], at) : gathered;
            if (!reader.isContiguous()) reader.copyRange(operands[i], at, count, gathered);
            if (converts) convertElements(elements, dtype, tiles[target], m_computeType, count);
            values[target] = converts ? tiles[target] : reinterpret_cast<const T*>(elements);
        }
        std::byte* const destination = output + at * elementSize(outputType);
        for (const auto& [fn, arguments, target] : m_steps) {
            const bool isResult = target == m_registers - 1 && outputType == m_computeType;
            T* const out = isResult ? reinterpret_cast<T*>(destination) : tiles[target];
            if (!applyTo(fn, Tile<T>{values[arguments[0]], values[arguments[1]], values[arguments[2]], out, count})) {
                fail("{} does not work on {} elements", fn, m_operands[0].dtype);
            }
            values[target] = out;
        }
        const T* const result = values[m_registers - 1];
        if (static_cast<const void*>(result) != destination)
            convertElements(result, m_computeType, destination, outputType, count);
    }
}

void Chain::run(std::span<const std::byte* const> operands, std::byte* output, DType outputType) const {
    const auto range = m_computeType == DType::Float32   ? &Chain::runRange<float>
                       : m_computeType == DType::Float64 ? &Chain::runRange<double>
                       : m_computeType == DType::Int64   ? &Chain::runRange<int64_t>
                                                         : &Chain::runRange<uint64_t>;
    parallelFor((m_size + m_tileSize - 1) / m_tileSize, m_tileSize * (m_cost + 1) / 2, [&](int64_t begin, int64_t end) {
        (this->*range)(operands, output, outputType, begin * m_tileSize, std::min(end * m_tileSize, m_size));
    });
}

}  // namespace kerf
