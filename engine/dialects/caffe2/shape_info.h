#pragma once

#include <vector>

#include "engine/dialects/caffe2/messages.h"

/// Shapes stored as tensors without data. Plain tensors go in one argument, and Int8 tensors in a second.
namespace kerf::caffe2 {

template <class T>
using Numbers = google::protobuf::RepeatedField<T>;

/// Nothing where the type is unknown, or a dim has no bound.
std::optional<BoundShape> boundShapeOf(const Shapes& shapes, ValueId value);

/// Writes `<prefix>shape_info`, and `<prefix>qshape_info` if any tensor is quantized.
void addShapeInfo(Arguments& arguments, std::string_view prefix, const std::vector<BoundShape>& shapes);
/// From the fields of a message. Dims past the end of `dimTypes` are constant.
BoundShape boundShapeFrom(const std::string& name, int dataType, const Numbers<int64_t>& dims,
                          const Numbers<int32_t>& dimTypes);
/// Entries that make no sense are left out, since a net runs without them.
std::vector<BoundShape> readShapeInfo(const Arguments& arguments);
bool isShapeInfo(std::string_view argumentName);

/// The type with a bounded symbol for each dim that is not CONSTANT.
TensorType symbolicType(const BoundShape& shape);

}  // namespace kerf::caffe2
