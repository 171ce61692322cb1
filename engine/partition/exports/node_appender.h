#pragma once

#include "engine/ir/dialect.h"
#include "engine/ir/graph/names.h"

namespace kerf {

/// Adds ops of a model's format to a graph, and values under names that the model does not use.
class NodeAppender {
public:
    NodeAppender(const Model& model, Graph& graph, Names& names)
        : m_dialect(*model.dialect), m_opset(m_dialect.opsetOf(model)), m_graph(graph), m_names(names) {}

    const Graph& graph() const { return m_graph; }

    /// It has no producer yet. Its name is `wanted` or, where that is taken, something like it.
    ValueId addValue(const std::string& wanted, WeightPtr weight = {}) {
        const std::string name = m_names.fresh(wanted);
        return m_graph.addValue({.name = name, .source = name, .weight = std::move(weight)});
    }

    Node makeNode(const std::string& type, std::vector<ValueId> inputs, ValueId output,
                  std::vector<Attribute> attributes = {}) const {
        return {.type = type,
                .opset = m_opset,
                .inputs = std::move(inputs),
                .outputs = {output},
                .attributes = std::move(attributes),
                .row = m_dialect.findOp("", type)};
    }

    ValueId addOp(const std::string& type, const std::string& output, std::vector<ValueId> inputs,
                  std::vector<Attribute> attributes = {}) {
        const ValueId value = addValue(output);
        m_graph.addNode(makeNode(type, std::move(inputs), value, std::move(attributes)));
        return value;
    }

private:
    const Dialect& m_dialect;
    int m_opset;
    Graph& m_graph;
    Names& m_names;
};

}  // namespace kerf
