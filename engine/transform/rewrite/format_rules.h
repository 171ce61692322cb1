#pragma once

#include <optional>
#include <string>

#include "engine/ir/node_emitter.h"

/// What rewrites must know of a format beyond the canonical meaning of its ops.
namespace kerf {

/// The op matters even if nothing reads its outputs, or for more than the numbers that it gives.
bool hasEffects(Format format, const Graph& graph, const Node& node);
/// For an op that could not be lowered: whether the same inputs surely give the same outputs.
bool isSurelyRepeatable(const Node& node);
/// The op passes its input on, whatever the type.
bool isCopy(Format format, const Node& node);

/// For an elementwise op: whether each of its inputs broadcasts as in NumPy.
bool broadcastsInputs(const TargetOpset& targetOpset, const Node& node);
/// The optional inputs of a recurrent op that are zero if they are left out.
std::vector<size_t> initialStatesOf(Format format, const Node& node);

/// A computed size of 0 tells a Reshape to keep the input's dim instead. These are the axes of its result that may then
/// differ from `sizes`, without the op failing.
std::vector<size_t> axesThatZeroChanges(const Node& node, const Shape& input, const Shape& sizes);

bool hasNestedNets(const Node& node);
/// Whether passes may rewrite the node's nested nets.
bool opensNestedNets(Format format, const Node& node);
/// Whether the values that the node reads must keep their names, and must not turn into weights.
bool pinsReads(Format format, const Node& node);

/// What an If does for one value of its condition.
struct Branch {
    struct Result {
        ValueId value;
        bool isInBranch;  ///< Else it is an input of the If, which the branch leaves as it is.
    };
    GraphPtr net;                 ///< Null if it does nothing.
    std::vector<Result> results;  ///< For each output of the If. The value is noValue if nothing gives it.
};
bool isBranching(const Node& node);
Branch branchOf(Format format, const Node& node, bool condition);

/// Why the model must be left as it is, if it must.
std::optional<std::string> reasonToLeaveAlone(const Model& model);

}  // namespace kerf
