#include "engine/ir/graph/dtype.h"

#include <array>

#include "engine/base/text.h"

namespace kerf {
namespace {

enum class Family { Other, Float, Signed, Unsigned };

struct Facts {
    std::string_view name;
    int bits;
    Family family;
};

// In the order of DType.
constexpr std::array<Facts, 27> facts = {{
    {"unknown", 0, Family::Other},         {"float32", 32, Family::Float},
    {"uint8", 8, Family::Unsigned},        {"int8", 8, Family::Signed},
    {"uint16", 16, Family::Unsigned},      {"int16", 16, Family::Signed},
    {"int32", 32, Family::Signed},         {"int64", 64, Family::Signed},
    {"string", 0, Family::Other},          {"bool", 8, Family::Other},
    {"float16", 16, Family::Float},        {"float64", 64, Family::Float},
    {"uint32", 32, Family::Unsigned},      {"uint64", 64, Family::Unsigned},
    {"complex64", 64, Family::Other},      {"complex128", 128, Family::Other},
    {"bfloat16", 16, Family::Float},       {"float8_e4m3fn", 8, Family::Float},
    {"float8_e4m3fnuz", 8, Family::Float}, {"float8_e5m2", 8, Family::Float},
    {"float8_e5m2fnuz", 8, Family::Float}, {"uint4", 4, Family::Unsigned},
    {"int4", 4, Family::Signed},           {"float4_e2m1fn", 4, Family::Float},
    {"float8_e8m0fnu", 8, Family::Float},  {"uint2", 2, Family::Unsigned},
    {"int2", 2, Family::Signed},
}};

const Facts& factsOf(DType type) { return facts[size_t(type) < facts.size() ? size_t(type) : 0]; }

}  // namespace

std::string_view toString(DType type) { return type == DType::Handle ? "handle" : factsOf(type).name; }

std::optional<DType> parseDType(std::string_view name) {
    const std::string lower = lowercase(trimmed(name));
    if (lower == "float") return DType::Float32;
    if (lower == "double") return DType::Float64;
    if (lower == "half") return DType::Float16;
    if (lower == "int") return DType::Int32;
    if (lower == "long") return DType::Int64;
    for (size_t i = 1; i < facts.size(); ++i) {
        if (facts[i].name == lower) return DType(i);
    }
    return std::nullopt;
}

int elementSize(DType type) { return (factsOf(type).bits + 7) / 8; }

int elementBits(DType type) { return factsOf(type).bits; }

bool isFloat(DType type) { return factsOf(type).family == Family::Float; }

bool isInteger(DType type) {
    return factsOf(type).family == Family::Signed || factsOf(type).family == Family::Unsigned;
}

bool isSigned(DType type) { return factsOf(type).family == Family::Signed || isFloat(type); }

}  // namespace kerf
