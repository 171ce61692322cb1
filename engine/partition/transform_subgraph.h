#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/ir/graph/graph.h"
#include "engine/partition/targets/device_type.h"

namespace kerf {

/// One group of a cut. The members keep Caffe2's names.
struct TransformSubgraph {
    int group_id = 0;
    bool needed = false;   ///< It goes to the backend.
    std::string device{};  ///< "cpu", or the name of a target or device.
    DeviceTypeProto device_type = DeviceTypeProto::CPU;
    std::vector<NodeId> nodes{};
    /// All that its ops read and do not make, weights included, in order of first use.
    std::vector<ValueId> input_nodes{};
    /// By SSA name: those of input_nodes that are not weights, and what it makes that is needed outside it.
    std::map<std::string, ValueId> external_input_refs{};
    std::map<std::string, ValueId> external_output_refs{};
};

/// Its printed form.
std::string describe(const TransformSubgraph& group, const Graph& graph);

}  // namespace kerf
