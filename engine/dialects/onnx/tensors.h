#pragma once

#include "engine/dialects/onnx/source.h"

/// Between TensorProto, in each way that it stores elements, and Kerf's tensors.
namespace kerf::onnx {

inline bool isExternal(const TensorProto& tensor) { return tensor.data_location() == 1; }

/// Parses a file, finds its external data, and checks that each tensor holds as many elements as its shape.
SourcePtr openSource(const Path& path);

WeightPtr weightOf(const SourcePtr& source, const TensorProto& tensor);
WeightPtr weightOf(const SourcePtr& source, const SparseTensorProto& sparse);

/// The bytes that raw_data would hold, or -1 for a tensor that cannot be stored that way.
int64_t rawSize(const Source& source, const TensorProto& tensor);
std::string rawData(const Source& source, const TensorProto& tensor);
std::string rawData(const Tensor& tensor);

}  // namespace kerf::onnx
