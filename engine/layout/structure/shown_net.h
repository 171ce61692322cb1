#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/ir/graph/graph.h"

namespace kerf {
struct Cost;
struct NodeFacts;
struct Shapes;
}  // namespace kerf

namespace kerf::layout {

/// A net, or one nested in it, with what a picture needs to know of it. It is not changed afterwards.
class ShownNet {
public:
    /// `shapes` may be null.
    ShownNet(GraphPtr graph, std::shared_ptr<const Shapes> shapes);
    /// A net that `owner` holds in an attribute.
    ShownNet(const ShownNet& outer, NodeId owner, GraphPtr nested);

    const Graph& graph() const { return *m_graph; }
    const GraphPtr& graphPtr() const { return m_graph; }
    const Readers& readers() const { return m_readers; }
    bool hasShapes() const { return m_shapes != nullptr; }
    /// Null where unknown.
    const TensorType* type(ValueId value) const;
    /// Null where unknown, as in nested nets.
    const NodeFacts* facts(NodeId node) const;
    /// In one run of this net.
    Cost cost(NodeId node) const;
    /// The sizes that costs assume, for a legend. Empty where there are none.
    std::string assumedSizes() const;

    /// A weight or a constant. It is a row on the cards that read it, and has no edges.
    bool isParameter(ValueId value) const { return m_isParameter[value]; }
    /// The op on whose card this one appears: itself, unless all that it does is make a parameter.
    NodeId host(NodeId node) const { return m_hosts[node]; }
    /// The ops that are their own host, in order.
    const std::vector<NodeId>& drawnNodes() const { return m_drawnNodes; }

private:
    void findStoredParameters();
    void foldConstants();
    bool makesParameter(NodeId node) const;

    GraphPtr m_graph;
    std::shared_ptr<const Shapes> m_shapes;
    Readers m_readers;
    std::vector<bool> m_isParameter;
    std::vector<NodeId> m_hosts;
    std::vector<NodeId> m_drawnNodes;
};

using ShownNetPtr = std::shared_ptr<const ShownNet>;

}  // namespace kerf::layout
