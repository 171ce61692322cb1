#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "engine/ir/graph/graph.h"

namespace kerf::ort {

/// A position in InlinedNet::ops.
using OpId = int;
constexpr OpId noOp = -1;

/// A net as ONNX Runtime has it before it optimizes, with the body of each function in place of its call.
struct InlinedNet {
    /// An op, or else a value of the net itself that no op makes, or neither.
    struct Source {
        OpId producer = noOp;
        ValueId value = noValue;
    };
    struct Op {
        const Graph* graph;  ///< The net, or the body of a function.
        NodeId id;
        NodeId top;  ///< The node of the net that it is, or is called from.
        /// The runtime's name for it, without the numbers that tell calls of one function apart. May be empty.
        std::string name;
        std::vector<Source> reads;  ///< As Node::reads().
        std::vector<OpId> readers{};

        const Node& node() const { return graph->nodes[id]; }
    };

    explicit InlinedNet(const Graph& net);

    const Graph& graph;
    std::vector<Op> ops;  ///< In an order in which they can run.
    /// By the runtime's node index; noOp for a call. It is wrong from where the runtime has expanded a standard op.
    std::vector<OpId> byIndex;
    /// noOp for a name that several ops have.
    std::unordered_map<std::string, OpId> byName, byOutputName;

private:
    std::vector<Source> addOps(const Graph& net, std::vector<Source> sources, const std::string& prefix, NodeId top);
};

}  // namespace kerf::ort
