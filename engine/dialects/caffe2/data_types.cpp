#include "engine/dialects/caffe2/data_types.h"

#include <algorithm>
#include <array>

namespace kerf::caffe2 {
namespace {

using enum DType;

// By code. 3 is the retired BYTE, and 11 was never used.
constexpr std::array typesByCode{Unknown, Float32, Int32, Unknown, String,  Bool,    UInt8,
                                 Int8,    UInt16,  Int16, Int64,   Unknown, Float16, Float64};

struct GivenFill {
    std::string_view op;
    DType type;
    bool quantized = false;
};

constexpr GivenFill givenFills[] = {
    {"GivenTensorFill", Float32},
    {"GivenTensorDoubleFill", Float64},
    {"GivenTensorFp16Fill", Float16},
    {"GivenTensorBoolFill", Bool},
    {"GivenTensorInt16Fill", Int16},
    {"GivenTensorIntFill", Int32},
    {"GivenTensorInt64Fill", Int64},
    {"GivenTensorStringFill", String},
    {"GivenTensorByteStringToUInt8Fill", UInt8},
    {"Int8GivenTensorFill", UInt8, true},
    {"Int8GivenIntTensorFill", Int32, true},
};

}  // namespace

DType dtypeFromCode(int64_t code) {
    return code >= 0 && code < int64_t(typesByCode.size()) ? typesByCode[code] : Unknown;
}

int codeOf(DType type) {
    const auto found = std::ranges::find(typesByCode, type);
    return found == typesByCode.end() ? 0 : int(found - typesByCode.begin());
}

Quantization quantizationFrom(double scale, double zeroPoint) {
    require(zeroPoint >= INT32_MIN && zeroPoint <= INT32_MAX, "its zero point of {} is out of range", zeroPoint);
    return {float(scale), int32_t(zeroPoint)};
}

DType givenFillType(std::string_view opType) {
    if (!opType.ends_with("Fill")) return Unknown;
    const auto* found = std::ranges::find(givenFills, opType, &GivenFill::op);
    return found == std::end(givenFills) ? Unknown : found->type;
}

std::string_view givenFillFor(DType type, bool quantized) {
    for (const GivenFill& fill : givenFills) {
        if (fill.type == type && fill.quantized == quantized) return fill.op;
    }
    return {};
}

}  // namespace kerf::caffe2
