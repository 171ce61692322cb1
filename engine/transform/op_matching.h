#pragma once

#include <unordered_map>

#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

/// Hashes of the elements of weights, each read once.
class WeightHashes {
public:
    size_t of(const WeightPtr& weight);

private:
    std::unordered_map<WeightPtr, size_t> m_hashes;
};

/// For each of the first values, its position among the second: by name, and those that are left in order.
/// -1 where there is none.
std::vector<int> pairUp(const Graph& a, std::span<const ValueId> first, const Graph& b,
                        std::span<const ValueId> second);

/// Which op of one net is which of another.
struct OpMatching {
    std::vector<NodeId> afterOf;
    std::vector<NodeId> beforeOf;
    /// For each input and capture of the first net, that of the second.
    std::unordered_map<ValueId, ValueId> inputs;
};

OpMatching matchOps(const Graph& before, const Graph& after, WeightHashes& weights);

}  // namespace kerf
