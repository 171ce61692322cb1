#pragma once

#include "engine/ir/graph/model.h"
#include "engine/partition/cut.h"

/// A cut written as one net, which saveModel() saves and Kerf opens and runs again.
namespace kerf {

namespace caffe2 {
/// `<name>_opt`, with an Onnxifi op for each backend group.
Model cutNet(const Model& model, const Shapes& shapes, const Cut& cut, const std::string& modelId);
}  // namespace caffe2

namespace onnx {
/// Each group is a model-local function. Ops that cannot be wrapped stay inline, with their group in metadata.
Model cutNet(const Model& model, const Shapes& shapes, const Cut& cut);
}  // namespace onnx

}  // namespace kerf
