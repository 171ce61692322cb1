#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/simd.h"

namespace kerf {
namespace {

// GCC knows _Float16 on Arm only from version 13.
#ifdef __ARM_FP16_FORMAT_IEEE
using Half = __fp16;
#else
using Half = _Float16;
#endif

/// A float of 8 bits or fewer.
struct MiniFloat {
    int mantissaBits;
    int bias;
    int signBit;
    int maxCode;  ///< Of the largest finite magnitude. Those above are NaN, or first infinity.
    int nanCode;
    bool hasInfinity = false;

    float decode(int code) const {
        const int magnitude = code & (signBit - 1);
        if (code == signBit && nanCode == signBit) return NAN;
        const float sign = (code & signBit) != 0 ? -1.F : 1.F;
        if (magnitude > maxCode) return hasInfinity && magnitude == maxCode + 1 ? sign * INFINITY : NAN;
        const int exponent = magnitude >> mantissaBits;
        const int mantissa = (magnitude & ((1 << mantissaBits) - 1)) + (exponent > 0 ? 1 << mantissaBits : 0);
        return sign * std::ldexp(float(mantissa), std::max(exponent, 1) - bias - mantissaBits);
    }

    uint8_t encode(float value) const {
        if (std::isnan(value)) return nanCode;
        const float magnitude = std::min(std::abs(value), decode(maxCode));
        const int exponent = magnitude == 0 ? 1 - bias : std::max(std::ilogb(magnitude), 1 - bias);
        // A mantissa that rounds up carries into the exponent by itself.
        const int code = ((exponent + bias - 1) << mantissaBits) +
                         int(std::nearbyint(std::ldexp(magnitude, mantissaBits - exponent)));
        const bool hasNegativeZero = nanCode != signBit;
        return std::signbit(value) && (code != 0 || hasNegativeZero) ? code | signBit : code;
    }
};

MiniFloat miniFloat(DType type) {
    switch (type) {
    case DType::Float8E4M3FN: return {3, 7, 0x80, 0x7E, 0x7F};
    case DType::Float8E4M3FNUZ: return {3, 8, 0x80, 0x7F, 0x80};
    case DType::Float8E5M2: return {2, 15, 0x80, 0x7B, 0x7F, true};
    case DType::Float8E5M2FNUZ: return {2, 16, 0x80, 0x7F, 0x80};
    case DType::Float4E2M1: return {1, 1, 0x8, 0x7, 0x7};
    default: fail("Kerf cannot convert {} elements", type);
    }
}

float fromBFloat16(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

uint16_t toBFloat16(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    return std::isnan(value) ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

/// Unlike a plain cast, this is defined for NaN and for floats out of range.
template <class To, class From>
To toInteger(From value) {
    if constexpr (std::is_floating_point_v<From>) {
        if constexpr (std::is_same_v<To, uint64_t>) {
            if (value >= From(0x1p63) && value < From(0x1p64)) return To(value);
        }
        using Via = std::conditional_t<sizeof(To) < 4 || std::is_same_v<To, int32_t>, int32_t, int64_t>;
        constexpr auto lowest = From(std::numeric_limits<Via>::min());
        return To(Via(value >= lowest && value < -lowest ? value : lowest));
    } else {
        return To(value);
    }
}

template <class From, class To, class Convert>
void loop(const void* source, void* destination, int64_t count, const Convert& convert) {
    for (int64_t i = 0; i < count; ++i) static_cast<To*>(destination)[i] = convert(static_cast<const From*>(source)[i]);
}

template <class T>
void widen(const void* source, DType from, T* destination, int64_t count) {
    const auto as = [&]<class From>(From) { loop<From, T>(source, destination, count, [](From x) { return T(x); }); };
    switch (from) {
    case DType::Float32: return as(float{});
    case DType::Float64: return as(double{});
    case DType::Int8:
    case DType::Int4:
    case DType::Int2: return as(int8_t{});
    case DType::Bool:
    case DType::UInt8:
    case DType::UInt4:
    case DType::UInt2: return as(uint8_t{});
    case DType::Int16: return as(int16_t{});
    case DType::UInt16: return as(uint16_t{});
    case DType::Int32: return as(int32_t{});
    case DType::UInt32: return as(uint32_t{});
    case DType::Int64: return as(int64_t{});
    case DType::UInt64: return as(uint64_t{});
    case DType::Float16: return loop<Half, T>(source, destination, count, [](Half x) { return T(x); });
    case DType::BFloat16:
        return loop<uint16_t, T>(source, destination, count, [](uint32_t x) { return T(fromBFloat16(x)); });
    case DType::Float8E8M0:
        return loop<uint8_t, T>(source, destination, count,
                                [](int x) { return T(x == 255 ? NAN : std::ldexp(1.F, x - 127)); });
    default:
        return loop<uint8_t, T>(source, destination, count,
                                [format = miniFloat(from)](int x) { return T(format.decode(x)); });
    }
}

template <class T>
void narrow(const T* source, void* destination, DType to, int64_t count) {
    const auto as = [&]<class To>(To) {
        loop<T, To>(source, destination, count, [](T x) { return toInteger<To>(x); });
    };
    const int spare = 8 - elementBits(to);
    switch (to) {
    case DType::Bool: return loop<T, uint8_t>(source, destination, count, [](T x) { return x != 0; });
    case DType::Int8:
    case DType::UInt8: return as(uint8_t{});
    case DType::Int16:
    case DType::UInt16: return as(uint16_t{});
    case DType::Int32: return as(int32_t{});
    case DType::UInt32: return as(uint32_t{});
    case DType::Int64: return as(int64_t{});
    case DType::UInt64: return as(uint64_t{});
    case DType::Int4:
    case DType::Int2:
        return loop<T, int8_t>(source, destination, count,
                               [=](T x) { return int8_t(toInteger<uint8_t>(x) << spare) >> spare; });
    case DType::UInt4:
    case DType::UInt2:
        return loop<T, uint8_t>(source, destination, count, [=](T x) { return toInteger<uint8_t>(x) & 0xFF >> spare; });
    case DType::Float16: return loop<T, Half>(source, destination, count, [](T x) { return Half(x); });
    case DType::BFloat16:
        return loop<T, uint16_t>(source, destination, count, [](T x) { return toBFloat16(float(x)); });
    default:
        return loop<T, uint8_t>(source, destination, count,
                                [format = miniFloat(to)](T x) { return format.encode(float(x)); });
    }
}

// Quantized and bf16 nets spend much of their time in these two.
bool isCommon(DType type) {
    return type == DType::UInt8 || type == DType::Int8 || type == DType::Int32 || type == DType::BFloat16;
}

void widenCommon(const void* source, DType from, float* destination, int64_t count) {
    const auto toFloat = [](int32_t x) { return float(x); };
    if (from == DType::UInt8) loop<uint8_t, float>(source, destination, count, toFloat);
    if (from == DType::Int8) loop<int8_t, float>(source, destination, count, toFloat);
    if (from == DType::Int32) loop<int32_t, float>(source, destination, count, toFloat);
    if (from == DType::BFloat16)
        loop<uint16_t, float>(source, destination, count, [](uint32_t x) { return fromBFloat16(x); });
}

void narrowCommon(const float* source, void* destination, DType to, int64_t count) {
    if (to == DType::BFloat16)
        return loop<float, uint16_t>(source, destination, count, [](float x) { return toBFloat16(x); });
    const auto toInt = [](float x) { return toInteger<int32_t>(x); };
    to == DType::Int32 ? loop<float, int32_t>(source, destination, count, toInt)
                       : loop<float, uint8_t>(source, destination, count, toInt);
}

template <class T>
void convertThrough(const std::byte* source, DType from, std::byte* destination, DType to, int64_t count) {
    if (to == dtypeOf<T>()) return widen(source, from, reinterpret_cast<T*>(destination), count);
    if (from == dtypeOf<T>()) return narrow(reinterpret_cast<const T*>(source), destination, to, count);
    std::array<T, 512> buffer;
    for (int64_t done = 0; done < count; done += buffer.size()) {
        const int64_t part = std::min<int64_t>(buffer.size(), count - done);
        widen(source + done * elementSize(from), from, buffer.data(), part);
        narrow(buffer.data(), destination + done * elementSize(to), to, part);
    }
}

}  // namespace

void convertElements(const void* source, DType from, void* destination, DType to, int64_t count) {
    if (count == 0) return;
    if (from == to) return (void)std::memmove(destination, source, count * elementSize(to));
    if (to == DType::Float32 && isCommon(from))
        return vectorized([=] { widenCommon(source, from, static_cast<float*>(destination), count); });
    if (from == DType::Float32 && isCommon(to))
        return vectorized([=] { narrowCommon(static_cast<const float*>(source), destination, to, count); });
    DType via = to == DType::Float32 || to == DType::Float64 ? to : computeType(from);
    // Between integers only the bits matter, so Int64 serves for UInt64. A small float needs the value.
    if (via == DType::UInt64 && isFloat(to)) via = DType::Float64;
    const auto convert = via == DType::Float32   ? convertThrough<float>
                         : via == DType::Float64 ? convertThrough<double>
                                                 : convertThrough<int64_t>;
    convert(static_cast<const std::byte*>(source), from, static_cast<std::byte*>(destination), to, count);
}

}  // namespace kerf
