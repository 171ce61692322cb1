#pragma once

#include <string>
#include <unordered_map>

#include "engine/ir/graph/graph.h"

namespace kerf {

/// Hands out tensor names that no net of a model uses yet.
class Names {
public:
    explicit Names(GraphPtr graph) : m_graph(std::move(graph)) {}

    /// `wanted`, with a number after it if need be.
    std::string fresh(const std::string& wanted);
    /// Whether more than one tensor has the name, as those of different nested nets may.
    bool isShared(const std::string& name);

private:
    struct Use {
        int count = 0;
        int lastSuffix = 0;
    };

    /// Collects the names when they are first needed, which for many nets is never.
    std::unordered_map<std::string, Use>& uses();
    void collect(const Graph& graph);

    GraphPtr m_graph;
    std::unordered_map<std::string, Use> m_uses;
};

}  // namespace kerf
