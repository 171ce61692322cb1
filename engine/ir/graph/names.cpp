#include "engine/ir/graph/names.h"

#include <unordered_map>
#include <unordered_set>
#include <utility>

namespace kerf {

std::string Names::fresh(const std::string& wanted) {
    Use& use = uses()[wanted];
    if (use.count == 0) {
        use.count = 1;
        return wanted;
    }
    for (;;) {
        std::string name = fmt::format("{}_{}", wanted, ++use.lastSuffix);
        if (m_uses.try_emplace(name, Use{1}).second) return name;
    }
}

bool Names::isShared(const std::string& name) {
    const auto found = uses().find(name);
    return found != m_uses.end() && found->second.count > 1;
}

std::unordered_map<std::string, Names::Use>& Names::uses() {
    if (const GraphPtr graph = std::exchange(m_graph, nullptr)) {
        m_uses.reserve(graph->values.size() * 2);
        collect(*graph);
    }
    return m_uses;
}

void Names::collect(const Graph& graph) {
    const std::unordered_set<ValueId> captures(graph.captures.begin(), graph.captures.end());
    for (size_t id = 0; id < graph.values.size(); ++id) {
        const Value& value = graph.values[id];
        if (captures.contains(ValueId(id))) continue;
        ++m_uses[value.name].count;
        if (value.source != value.name) ++m_uses[value.source].count;
    }
    for (const Node& node : graph.nodes) {
        for (const Attribute& attribute : node.attributes) {
            if (const auto* nested = attribute.as<GraphPtr>()) collect(**nested);
        }
    }
}

}  // namespace kerf
