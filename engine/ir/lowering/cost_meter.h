#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "engine/ir/graph/estimate.h"
#include "engine/ir/lowering/program.h"

namespace kerf {

class GraphLowering;

/// By NodeId, for each nested net: what one run of it takes.
using NestedCosts = std::unordered_map<const Graph*, std::vector<Cost>>;

/// None for what follows from weights and shapes, which is worked out once.
Dim flopsInARun(const Program& program, const Instruction& instruction);

/// Counts the FLOPs and bytes of each op as it is lowered. An op that holds nested nets costs what runs in them.
class CostMeter {
public:
    /// Both must outlive this. `nested` gets the costs from the last time that each nested net was lowered.
    CostMeter(const AssumedSizes& sizes, NestedCosts& nested) : m_estimator(sizes), m_nested(nested) {}

    /// Before and after a node's row runs. `first` is the first instruction that the row added.
    void start(const Node& node) { m_inside.erase(&node); }
    void finish(GraphLowering& lowering, NodeId id, InstructionId first);
    /// Of the node that was finished last.
    const Cost& last() const { return m_last; }

    /// `owner` runs a net that has just been lowered, so many times.
    void addRuns(const Node& owner, const Graph& net, const Dim& times);
    /// `owner` runs one of the nets that have just been lowered. Null stands for doing nothing.
    void addBranches(const Node& owner, std::span<const Graph* const> branches);

private:
    Cost totalOf(const Graph* net) const;
    Cost measure(GraphLowering& lowering, const Node& node, std::span<const Instruction> instructions);

    Estimator m_estimator;
    NestedCosts& m_nested;
    std::unordered_map<const Node*, Cost> m_inside;  ///< Of the nodes whose rows are running.
    Cost m_last;
};

}  // namespace kerf
