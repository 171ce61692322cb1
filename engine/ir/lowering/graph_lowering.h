#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/ir/lowering/builder.h"

namespace kerf {

class CostMeter;

/// What the lowerings of a net and of the nets nested in it share.
struct LoweringContext {
    Builder& builder;
    /// Where set, it gets the types of the values in nested nets.
    std::unordered_map<const Graph*, std::vector<std::optional<TensorType>>>* nestedTypes = nullptr;
    /// Where set, it counts the cost of each node.
    CostMeter* costs = nullptr;
    /// Set when a row wanted a value that only a run can give.
    bool neededData = false;
    int depth = 0;
    /// Nodes of nested nets lowered so far. Loops within loops are lowered a number of times that multiplies.
    int64_t nestedNodes = 0;
};

/// Turns the nodes of one graph into canonical ops, and keeps the wire of each value.
class GraphLowering {
public:
    GraphLowering(LoweringContext& context, const Graph& graph)
        : m_context(context), m_graph(graph), m_wires(graph.values.size()) {}

    LoweringContext& context() const { return m_context; }
    const Graph& graph() const { return m_graph; }

    void bind(ValueId value, const Wire& wire) { m_wires[value] = wire; }
    /// No tensor where nothing has been bound. A weight is bound when first asked for.
    Wire find(ValueId value);
    /// An Error where find() gives no tensor.
    Wire wire(ValueId value);

    /// Runs the node's dialect row. The Error does not name the node.
    void lower(NodeId node);
    /// Lowers every node of a nested net and gives its outputs. The Error names the node.
    Wires lowerNested(const Wires& arguments, const Wires& captures);

private:
    void recordTypes();

    LoweringContext& m_context;
    const Graph& m_graph;
    Wires m_wires;
};

}  // namespace kerf
