#pragma once

#include <map>
#include <unordered_map>

#include "engine/ir/graph/graph.h"

namespace kerf {

/// Types that are taken for granted rather than inferred, by ValueId.
using AssumedTypes = std::unordered_map<ValueId, TensorType>;

/// What shows that two dims of one name are equal.
enum class Joins {
    /// An op fails unless they are, as a Concat or a matrix product does. Rewrites rely on nothing else.
    Forced,
    /// Also an op that broadcasts one against the other, or whose stored shape has the name.
    Plausible,
};

/// A dim's name in a file is only a label. Of the dims of `inputs` that share one, those that no op joins get symbols
/// of their own: "n", "n_2", "n_3". Gives the label of each new symbol.
std::map<std::string, std::string> separateUnjoinedDims(const Graph& graph, std::span<const ValueId> inputs,
                                                        AssumedTypes& types, Joins joins);

}  // namespace kerf
