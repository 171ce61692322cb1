#pragma once

#include <span>
#include <vector>

#include "engine/layout/structure/shown_net.h"

namespace kerf::layout {

/// `count` blocks in a row, each of `period` ops, with the same op types wired in the same way.
struct Repeat {
    int begin;  ///< A position in the order that was searched.
    int period;
    int count;

    int end() const { return begin + period * count; }
};

/// The drawn ops in an order that follows from the wiring: depth first, one input of an op after another.
/// That brings together the ops of a block which the file has interleaved with others.
std::vector<NodeId> depthFirstOrder(const ShownNet& net);

/// Finds repeated blocks from op types and wiring alone, in time linear in the ops.
class RepeatFinder {
public:
    /// `order` has the drawn ops, in an order in which they can run.
    RepeatFinder(const ShownNet& net, std::span<const NodeId> order);

    /// The largest repeats that do not overlap among the positions [begin, end), in order.
    std::vector<Repeat> find(int begin, int end) const;

private:
    std::vector<int> likelyPeriods(int begin, int end) const;
    std::vector<int> pendingOps(int begin, int period) const;
    Repeat aligned(int begin, int end, int period) const;
    bool isWiredAlike(int first, int second, int period) const;
    void addBlocks(const Repeat& run, std::vector<Repeat>& found) const;

    std::vector<uint64_t> m_signatures;
    /// For each op and each value that it reads, how many positions back the producer is; 0 where there is none.
    std::vector<std::vector<int>> m_distances;
};

}  // namespace kerf::layout
