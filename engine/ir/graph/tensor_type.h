#pragma once

#include <optional>
#include <string>

#include "engine/ir/graph/dim.h"
#include "engine/ir/graph/dtype.h"

namespace kerf {

/// Caffe2's Int8 tensors carry these; real = scale * (stored - zeroPoint). In ONNX they are inputs of ops instead.
struct Quantization {
    float scale = 1;
    int32_t zeroPoint = 0;
    bool operator==(const Quantization&) const = default;
};

struct TensorType {
    DType dtype = DType::Float32;
    Shape shape{};
    std::optional<Quantization> quantization{};

    int rank() const { return int(shape.size()); }
    Dim elements() const { return product(shape); }
    Dim bytes() const { return ceilDiv(elements() * elementBits(dtype), 8); }
    TensorType withShape(Shape other) const { return {dtype, std::move(other), quantization}; }
    TensorType withDType(DType other) const { return {other, shape}; }
    bool operator==(const TensorType&) const = default;
};

/// "float32[batch,3,224,224]"
inline std::string toString(const TensorType& type) { return std::string(toString(type.dtype)) + toString(type.shape); }

}  // namespace kerf
