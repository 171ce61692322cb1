#pragma once

#include "engine/transform/shape_inference.h"

namespace kerf {

/// By ValueId, for the graph of `shapes`. An ONNX input may leave out its shape but not its element type, so this
/// carries element types on from where shape inference stopped. DType::Unknown where even that fails.
std::vector<DType> elementTypesOf(const Shapes& shapes);

}  // namespace kerf
