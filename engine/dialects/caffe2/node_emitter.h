#pragma once

#include "engine/ir/node_emitter.h"

namespace kerf::caffe2 {

std::unique_ptr<NodeEmitter> makeEmitter(Graph& graph);

}  // namespace kerf::caffe2
