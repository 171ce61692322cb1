#pragma once

#include "engine/ir/shapes/shape_inference.h"

namespace kerf::onnx {

/// ONNX's shape inference gives a few ops other sizes than runtimes do, so onnx.checker refuses a net that declares
/// the true ones. This writes those ops in a form on which both agree. `graph` has the ops of `shapes.graph`.
void rewriteMisinferredOps(Graph& graph, const Shapes& shapes);

}  // namespace kerf::onnx
