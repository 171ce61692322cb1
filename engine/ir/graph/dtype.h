#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace kerf {

/// Element types, numbered as in ONNX. In memory, types narrower than a byte take one byte an element.
enum class DType : int32_t {
    Unknown = 0,
    Float32 = 1,
    UInt8 = 2,
    Int8 = 3,
    UInt16 = 4,
    Int16 = 5,
    Int32 = 6,
    Int64 = 7,
    String = 8,
    Bool = 9,
    Float16 = 10,
    Float64 = 11,
    UInt32 = 12,
    UInt64 = 13,
    Complex64 = 14,
    Complex128 = 15,
    BFloat16 = 16,
    Float8E4M3FN = 17,
    Float8E4M3FNUZ = 18,
    Float8E5M2 = 19,
    Float8E5M2FNUZ = 20,
    UInt4 = 21,
    Int4 = 22,
    Float4E2M1 = 23,
    Float8E8M0 = 24,
    UInt2 = 25,
    Int2 = 26,
    Handle = 100,  ///< Not a tensor of numbers: a scope, a sequence, a reader.
};

/// NumPy's name: "float32".
std::string_view toString(DType type);
/// Also takes "float", "double", "int", "long" and "half", in any letter case.
std::optional<DType> parseDType(std::string_view name);

/// Bytes an element takes in memory; 0 for types that Kerf holds no values of.
int elementSize(DType type);
/// Bits an element takes in a file or on a device.
int elementBits(DType type);
bool isFloat(DType type);
/// True for signed and unsigned integers, and false for Bool.
bool isInteger(DType type);
bool isSigned(DType type);

template <class T>
constexpr DType dtypeOf() {
    if constexpr (std::is_same_v<T, float>) return DType::Float32;
    if constexpr (std::is_same_v<T, double>) return DType::Float64;
    if constexpr (std::is_same_v<T, bool>) return DType::Bool;
    if constexpr (std::is_same_v<T, int8_t>) return DType::Int8;
    if constexpr (std::is_same_v<T, uint8_t>) return DType::UInt8;
    if constexpr (std::is_same_v<T, int16_t>) return DType::Int16;
    if constexpr (std::is_same_v<T, uint16_t>) return DType::UInt16;
    if constexpr (std::is_same_v<T, int32_t>) return DType::Int32;
    if constexpr (std::is_same_v<T, uint32_t>) return DType::UInt32;
    if constexpr (std::is_same_v<T, int64_t>) return DType::Int64;
    if constexpr (std::is_same_v<T, uint64_t>) return DType::UInt64;
    return DType::Unknown;
}

/// Converts `count` elements. Floats round to nearest even, or truncate to integers. Integers wrap, and 8-bit and 4-bit
/// floats saturate.
void convertElements(const void* source, DType from, void* destination, DType to, int64_t count);

}  // namespace kerf
