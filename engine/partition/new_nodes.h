#pragma once

#include <unordered_set>

#include "engine/graph/model.h"

namespace kerf {

/// An op of the model's format, for exports that add some.
Node newNode(const Model& model, std::string type, std::vector<ValueId> inputs, ValueId output,
             std::vector<Attribute> attributes = {});

/// Adds a value with no producer yet, named `wanted` or, where the graph had that name, something like it.
class ValueNamer {
public:
    explicit ValueNamer(Graph& graph);
    ValueId add(const std::string& wanted, WeightPtr weight = {});

private:
    Graph& m_graph;
    std::unordered_set<std::string> m_taken;
};

}  // namespace kerf
