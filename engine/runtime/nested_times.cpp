#include "engine/runtime/nested_times.h"

#include <set>
#include <utility>

namespace kerf {
namespace {

thread_local NestedTimes* collector = nullptr;

}  // namespace

NestedTimes::NestedTimes() : m_outer(std::exchange(collector, this)) {}

NestedTimes::~NestedTimes() { collector = m_outer; }

NestedTimes* NestedTimes::current() { return collector; }

void NestedTimes::add(const Graph& graph, const std::vector<TimedStep>& steps) {
    std::set<NodeId> called;
    for (const TimedStep& step : steps) {
        for (const auto& [node, share] : step.nodes) {
            const auto [entry, isNew] = m_positions.emplace(std::pair(&graph, node), m_ops.size());
            if (isNew) m_ops.push_back({graph.label(node), graph.nodes[node].type});
            m_ops[entry->second].time += step.time * share;
            m_ops[entry->second].calls += called.insert(node).second;
        }
    }
}

}  // namespace kerf
