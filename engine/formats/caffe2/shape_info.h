#pragma once

#include <vector>

#include "engine/formats/caffe2/messages.h"

/// Shapes stored as tensors without data. Plain tensors go in one argument, and Int8 tensors in a second.
namespace kerf::caffe2 {

/// Nothing where the type is unknown, or a dim has no bound.
std::optional<BoundShape> boundShapeOf(const Shapes& shapes, ValueId value);

/// Writes `<prefix>shape_info`, and `<prefix>qshape_info` if any tensor is quantized.
void addShapeInfo(Arguments& arguments, std::string_view prefix, const std::vector<BoundShape>& shapes);
std::vector<BoundShape> readShapeInfo(const Arguments& arguments, std::string_view prefix);
bool isShapeInfo(std::string_view argumentName);

/// The type with a bounded symbol for each dim that is not CONSTANT.
TensorType symbolicType(const BoundShape& shape);

}  // namespace kerf::caffe2
