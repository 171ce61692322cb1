#pragma once

#include <string>
#include <vector>

#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

struct OpChange {
    enum class Kind { Added, Removed, Changed };
    Kind kind;
    NodeId before = noNode;  ///< In the first net; noNode for an added op.
    NodeId after = noNode;   ///< In the second net; noNode for a removed op.
    /// For a changed op, a line for each attribute, weight, input and shape that differs.
    std::vector<std::string> details{};
};

std::string_view toString(OpChange::Kind kind);

struct NetDiff {
    std::vector<NodeId> afterOf;   ///< For each op of the first net, its match in the second, or noNode.
    std::vector<NodeId> beforeOf;  ///< The other way.
    std::vector<OpChange> changes{};
    std::vector<std::string> interface{};  ///< A line for each difference in the inputs and outputs.

    bool isEmpty() const { return changes.empty() && interface.empty(); }
};

/// Matches ops by their types, attributes and wiring. Names only break ties, and other names are no change.
/// It reads the weights of matched ops.
NetDiff diffNets(const Shapes& before, const Shapes& after, const Progress& progress = {});

/// The hints that `graph` takes of those that may name an input of either net.
ShapeHints hintsFor(const Graph& graph, const Graph& other, const ShapeHints& hints);

}  // namespace kerf
