#pragma once

#include <span>
#include <vector>

#include "engine/layout/shown_net.h"

namespace kerf::layout {

/// `count` blocks in a row, each of `period` ops, with the same op types wired in the same way.
struct Repeat {
    int begin;  ///< A position in ShownNet::drawnNodes().
    int period;
    int count;

    int end() const { return begin + period * count; }
};

/// Finds repeated blocks from op types and wiring alone, in time linear in the ops.
class RepeatFinder {
public:
    explicit RepeatFinder(const ShownNet& net);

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
