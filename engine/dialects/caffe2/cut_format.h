#pragma once

#include "engine/partition/exports/cut_format.h"

namespace kerf::caffe2 {

/// `<name>_opt`, with an Onnxifi op for each backend group.
Model cutNet(const Model& model, const Shapes& shapes, const Cut& cut, const std::string& modelId);
/// With device options, copies between devices and Glow's `partition_info`.
Model placedNet(const Partition& partition);

}  // namespace kerf::caffe2
