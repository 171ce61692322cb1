#pragma once

#include <string_view>

#include "engine/graph/dtype.h"

namespace kerf::caffe2 {

/// From the number of a TensorProto::DataType; DType::Unknown for one that is no element type.
DType dtypeFromCode(int64_t code);
/// 0 for a type that Caffe2 lacks.
int codeOf(DType type);

/// The type that an op of the GivenTensorFill family makes; DType::Unknown for other ops.
DType givenFillType(std::string_view opType);
/// The op of that family that makes the type, or nothing.
std::string_view givenFillFor(DType type, bool quantized);

}  // namespace kerf::caffe2
