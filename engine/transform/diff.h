#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/runtime/executor.h"
#include "engine/transform/shape_inference.h"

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

/// A net, and where to run it.
struct RunSide {
    GraphPtr graph;
    Schedule schedule{};  ///< Empty means all on `cpu`.
    RunOptions options{};
};

struct Divergence {
    ValueId before;
    ValueId after;
    std::string message;  ///< Names the tensor and its op, and says how far the two are apart.
};

/// Runs both sides and gives the first tensor, in the first net's order, where they part. For two devices, give one
/// graph twice. `inputs` go by the first net's names; the second takes them by name, or else by position. `tolerance`
/// is a share of a tensor's largest element, and 0 chooses it by the element type and the precision.
std::optional<Divergence> firstDivergence(const RunSide& before, const RunSide& after, const NamedTensors& inputs,
                                          double tolerance = 0, const Progress& progress = {});

}  // namespace kerf
