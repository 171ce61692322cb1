#include "engine/ir/lowering/graph_lowering.h"

#include "engine/base/limits.h"
#include "engine/base/running_job.h"
#include "engine/ir/lowering/cost_meter.h"
#include "engine/ir/lowering/node_reader.h"
#include "engine/ir/lowering/op_error.h"

namespace kerf {

Wire GraphLowering::find(ValueId value) {
    if (!m_wires[value] && m_graph.values[value].weight)
        m_wires[value] = m_context.builder.weight(m_graph.values[value].weight);
    return m_wires[value];
}

Wire GraphLowering::wire(ValueId value) {
    if (const Wire found = find(value)) return found;
    const Value& missing = m_graph.values[value];
    require(missing.producer != noNode, "nothing gives \"{}\"", missing.source);
    fail("Kerf cannot compute output \"{}\" of {}", missing.source, m_graph.describe(missing.producer));
}

void GraphLowering::lower(NodeId node) {
    const Node& source = m_graph.nodes[node];
    require(source.row != nullptr, "Kerf does not know this op{}", source.domain.empty() ? "" : " of " + source.domain);
    const auto first = InstructionId(m_context.builder.program().instructions.size());
    if (m_context.costs) m_context.costs->start(source);
    NodeReader reader(*this, source);
    source.row->lower(reader);
    if (const Attribute* unread = source.row->strictAttributes ? reader.firstUnread() : nullptr) {
        fail("Kerf does not support its attribute \"{}\"", unread->name);
    }
    if (m_context.costs) m_context.costs->finish(*this, node, first);
}

Wires GraphLowering::lowerNested(const Wires& arguments, const Wires& captures) {
    require(m_context.depth < limits::nesting, "nets are nested past the limit of {} levels", limits::nesting);
    m_context.nestedNodes += std::ssize(m_graph.nodes) + 1;
    require(m_context.nestedNodes <= limits::ops, "its nested nets unfold past the limit of {} ops", limits::ops);
    RunningJob::checkCancelled();
    require(arguments.size() <= m_graph.inputs.size(), "a nested net takes {} inputs, but gets {}",
            m_graph.inputs.size(), arguments.size());
    for (size_t i = 0; i < arguments.size(); ++i) bind(m_graph.inputs[i], arguments[i]);
    for (size_t i = 0; i < captures.size(); ++i) bind(m_graph.captures[i], captures[i]);

    // The shapes found so far are worth showing also when a node fails.
    ++m_context.depth;
    const auto leave = [](GraphLowering* self) {
        --self->m_context.depth;
        self->recordTypes();
    };
    const std::unique_ptr<GraphLowering, decltype(leave)> scope(this, leave);
    for (size_t node = 0; node < m_graph.nodes.size(); ++node) {
        try {
            lower(NodeId(node));
        } catch (const OpError&) {
            throw;
        } catch (const Error& error) {
            fail("{}: {}", m_graph.describe(NodeId(node)), error.what());
        }
    }
    Wires outputs;
    for (const ValueId output : m_graph.outputs) outputs.push_back(wire(output));
    return outputs;
}

void GraphLowering::recordTypes() {
    if (!m_context.nestedTypes) return;
    auto& types = (*m_context.nestedTypes)[&m_graph];
    types.assign(m_wires.size(), std::nullopt);
    for (size_t value = 0; value < m_wires.size(); ++value) {
        if (m_wires[value]) types[value] = m_wires[value].type();
    }
}

}  // namespace kerf
