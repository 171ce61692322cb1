#pragma once

#include <unordered_map>

#include "engine/ir/graph/graph.h"

namespace kerf {

/// Copies nodes of one graph into another, each value on its first use.
class GraphCopy {
public:
    explicit GraphCopy(const Graph& source) : m_source(source) {}

    Graph& graph() { return m_graph; }
    bool has(ValueId value) const { return m_copies.contains(value); }

    ValueId copy(ValueId value) {
        if (value == noValue) return noValue;
        const auto [entry, isNew] = m_copies.try_emplace(value);
        if (isNew) {
            entry->second = m_graph.addValue(m_source.values[value]);
            Value& added = m_graph.values.back();
            added.producer = noNode;
            added.overwrites = has(added.overwrites) ? m_copies.at(added.overwrites) : noValue;
        }
        return entry->second;
    }

    void add(Node node) {
        for (auto* values : {&node.inputs, &node.captures, &node.outputs}) {
            for (ValueId& value : *values) value = copy(value);
        }
        m_graph.addNode(std::move(node));
    }

private:
    const Graph& m_source;
    Graph m_graph;
    std::unordered_map<ValueId, ValueId> m_copies;
};

}  // namespace kerf
