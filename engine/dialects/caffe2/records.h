#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/dialects/caffe2/annotations.h"
#include "engine/ir/graph/record.h"

namespace kerf {
class ScopePool;
}

namespace kerf::pb::caffe2 {
class NetDef;
class OperatorDef;
class PlanDef;
}  // namespace kerf::pb::caffe2

/// What the reader keeps of a file, so that the writer loses nothing.
namespace kerf::caffe2 {

using pb::caffe2::NetDef;
using pb::caffe2::OperatorDef;

/// Owns the messages of one file.
struct NetSource;
using SourcePtr = std::shared_ptr<NetSource>;

/// Nested nets know blobs by name. These are the names in the file, which stay when a pass rewires the node.
struct Nesting {
    /// One for each of Node::inputs. After those that the op lists come blobs that it may leave as they are.
    std::vector<std::string> inputBlobs;
    /// One for each of Node::outputs. After those that the op lists come others that its nets write.
    std::vector<std::string> outputBlobs;
    int listedInputs = 0;
    bool isGradient = false;
    /// For a Do op: the net that last ran forward in the same scope, whose blobs it may read.
    GraphPtr forwardNet{};
};

struct OpRecord : SourceRecord {
    SourcePtr source{};
    const OperatorDef* def = nullptr;  ///< Null for a node made in memory.
    std::shared_ptr<const Nesting> nesting{};
    std::shared_ptr<const DeviceOption> device{};  ///< Replaces the one in `def`.
    std::shared_ptr<ScopePool> scopes{};           ///< For CreateScope.
};

/// The record of a nested net.
struct NetRecord : SourceRecord {
    SourcePtr source{};
    const NetDef* def = nullptr;
};

struct InitNet {
    SourcePtr source{};
    const NetDef* def = nullptr;
    ShapesPtr shapes{};
    mutable std::mutex evaluating{};
};

/// The record of a value that the init net makes.
struct InitBlob : SourceRecord {
    std::shared_ptr<const InitNet> net{};
    ValueId value = noValue;  ///< In the init net's graph.
    WeightPtr weight{};       ///< A pass that gives the value another weight has cut it off from the init net.
};

/// A tensor's entry in `shape_info`.
struct BoundShape {
    std::string name;
    TensorType type;  ///< Every dim is a number.
    std::vector<DimType> dimTypes;
};

struct ModelRecord : SourceRecord {
    SourcePtr source{};
    const NetDef* def = nullptr;
    const pb::caffe2::PlanDef* plan = nullptr;  ///< Where the net came in one.
    std::shared_ptr<const InitNet> init{};
    std::string valueInfo{};  ///< The text of value_info.json.
    /// While the model has this graph, `def` is saved as it is.
    GraphPtr untouched{};
    std::vector<BoundShape> shapeInfo{};                     ///< By SSA name.
    std::optional<std::vector<PartitionInfo>> partitions{};  ///< Replaces those in `def`.
};

/// The seed of a random op: that of its `device_option`, or else one that follows from the name of its blob.
uint32_t randomSeedOf(const Graph& graph, const Node& node);

}  // namespace kerf::caffe2
