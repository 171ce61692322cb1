#pragma once

#include <string_view>

#include "engine/ir/graph/tensor_type.h"

namespace kerf::caffe2 {

/// From the number of a TensorProto::DataType; DType::Unknown for one that is no element type.
DType dtypeFromCode(int64_t code);
/// 0 for a type that Caffe2 lacks.
int codeOf(DType type);
/// Throws an Error for a zero point that does not fit in 32 bits.
Quantization quantizationFrom(double scale, double zeroPoint);

/// The type that an op of the GivenTensorFill family makes; DType::Unknown for other ops.
DType givenFillType(std::string_view opType);
/// The op of that family that makes the type, or nothing.
std::string_view givenFillFor(DType type, bool quantized);

}  // namespace kerf::caffe2
