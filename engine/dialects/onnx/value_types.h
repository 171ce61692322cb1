#pragma once

#include "engine/ir/shapes/shape_inference.h"

/// The types that the inputs and outputs of an ONNX net must have, even where their shapes are unknown.
namespace kerf::onnx {

/// An ONNX type without its shapes.
struct ValueType {
    DType dtype = DType::Unknown;  ///< Of the tensors in it.
    bool isSequence = false;
    bool isOptional = false;
    DType mapKey = DType::Unknown;  ///< For a map, or a sequence of maps.

    bool isKnown() const { return dtype != DType::Unknown; }
    bool isTensor() const { return !isSequence && !isOptional && mapKey == DType::Unknown; }
};

/// By ValueId, for the graph of `shapes`. It carries types on from where shape inference stopped.
std::vector<ValueType> valueTypesOf(const Shapes& shapes);

/// Makes the value declare what is known of it. `inferred` may be null.
void declareType(Value& value, const ValueType& type, const TensorType* inferred);
/// Whether the value has an entry in its file's lists of types, or one from declareType() for what is no tensor.
bool hasTypeEntry(const Value& value);
/// Whether that entry is of a sequence, an optional or a map.
bool isDeclaredAsContainer(const Value& value);
/// Keeps the type of a sequence or an optional, but not the shapes of its tensors.
void dropElementShapes(Value& value);
void dropDeclaredType(Value& value);

}  // namespace kerf::onnx
