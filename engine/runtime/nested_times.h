#pragma once

#include <map>

#include "engine/runtime/profile.h"

namespace kerf {

/// While it lives, every Executor that runs untimed on this thread times its ops and adds them here. That reaches the
/// bodies of loops, which kernels run on executors of their own.
class NestedTimes {
public:
    NestedTimes();
    ~NestedTimes();
    NestedTimes(const NestedTimes&) = delete;
    NestedTimes& operator=(const NestedTimes&) = delete;

    /// Null where nothing collects.
    static NestedTimes* current();
    /// One run of a nested net.
    void add(const Graph& graph, const std::vector<TimedStep>& steps);
    const std::vector<NestedOpTime>& ops() const { return m_ops; }

private:
    NestedTimes* m_outer;
    std::vector<NestedOpTime> m_ops;
    std::map<std::pair<const Graph*, NodeId>, size_t> m_positions;
};

}  // namespace kerf
