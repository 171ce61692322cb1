#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/ir/graph/model.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/partition/targets/device_type.h"

/// What a Caffe2 net can hold beside its ops. A model changed here is saved under its SSA names.
namespace kerf::caffe2 {

/// Adds the net arguments `shape_info` and `qshape_info`, for every value whose dims all have bounds.
Model withShapeInfo(const Model& model, const Shapes& shapes);

/// The net in protobuf's text format, without its init net.
std::string netText(const Model& model);

/// A TensorBoundShapes file, binary or text. Dims that are not CONSTANT become symbols with the stored bound.
ShapeHints loadBoundShapes(const Path& path);

/// An op's `device_option`.
struct DeviceOption {
    DeviceTypeProto type = DeviceTypeProto::CPU;
    std::optional<int> id{};
    std::string nodeName{};  ///< Glow looks it up in the net's `partition_info`.
    bool operator==(const DeviceOption&) const = default;
};

/// Nothing where the op has none of its own.
std::optional<DeviceOption> deviceOptionOf(const Node& node);
void setDeviceOption(Node& node, const DeviceOption& option);

struct PartitionInfo {
    std::string name;
    std::vector<int> deviceIds{};
};

Model withPartitionInfo(const Model& model, std::vector<PartitionInfo> partitions);

}  // namespace kerf::caffe2
