#pragma once

#include "engine/ir/node_emitter.h"

namespace kerf::onnx {

std::unique_ptr<NodeEmitter> makeEmitter(Graph& graph, int opset);

}  // namespace kerf::onnx
