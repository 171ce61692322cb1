#include "engine/layout/structure/shown_net.h"

#include <algorithm>
#include <unordered_set>

#include "engine/ir/lowering/op_definition.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf::layout {

ShownNet::ShownNet(GraphPtr graph, ShapesPtr shapes)
    : m_graph(std::move(graph)), m_shapes(std::move(shapes)), m_readers(*m_graph) {
    findStoredParameters();
    foldConstants();
}

ShownNet::ShownNet(const ShownNet& outer, NodeId owner, GraphPtr nested)
    : m_graph(std::move(nested)), m_shapes(outer.m_shapes), m_readers(*m_graph) {
    findStoredParameters();
    std::unordered_set<std::string_view> passedIn;
    for (const ValueId value : outer.graph().nodes[owner].reads()) {
        if (outer.isParameter(value)) passedIn.insert(outer.graph().values[value].source);
    }
    for (const auto* values : {&m_graph->inputs, &m_graph->captures}) {
        for (const ValueId value : *values) {
            if (passedIn.contains(m_graph->values[value].source)) m_isParameter[value] = true;
        }
    }
    foldConstants();
}

const TensorType* ShownNet::type(ValueId value) const {
    if (const TensorType* inferred = m_shapes ? m_shapes->type(*m_graph, value) : nullptr) return inferred;
    const Value& stored = m_graph->values[value];
    if (stored.weight) return &stored.weight->type();
    return stored.declared && stored.producer == noNode ? &*stored.declared : nullptr;
}

const NodeFacts* ShownNet::facts(NodeId node) const {
    return m_shapes && m_shapes->graph == m_graph ? &m_shapes->nodes[node] : nullptr;
}

Cost ShownNet::cost(NodeId node) const { return m_shapes ? m_shapes->cost(*m_graph, node) : Cost::unknown(); }

std::string ShownNet::assumedSizes() const { return m_shapes ? describeAssumedSizes(m_shapes->assumedSizes) : ""; }

void ShownNet::findStoredParameters() {
    const Graph& graph = *m_graph;
    for (const Value& value : graph.values) m_isParameter.push_back(value.weight && value.producer == noNode);

    // A Caffe2 net that comes without its init net lists its weights as inputs, with no types.
    constexpr int maxDataInputs = 8;
    const auto isUntyped = [&](ValueId value) { return !graph.values[value].declared && !m_isParameter[value]; };
    if (std::ranges::count_if(graph.inputs, isUntyped) <= maxDataInputs) return;
    for (const ValueId input : graph.inputs) {
        const auto readers = m_readers.of(input);
        if (readers.empty() || !isUntyped(input)) continue;
        const std::vector<ValueId>& operands = graph.nodes[readers.front()].inputs;
        m_isParameter[input] = !operands.empty() && operands.front() != input;
    }
}

bool ShownNet::makesParameter(NodeId id) const {
    const Node& node = m_graph->nodes[id];
    const auto isRead = [&](ValueId value) { return value != noValue && !m_readers.of(value).empty(); };
    const auto isOutput = [&](ValueId value) { return value != noValue && m_readers.isOutput(value); };
    if (!node.row || std::ranges::none_of(node.outputs, isRead) || std::ranges::any_of(node.outputs, isOutput)) {
        return false;
    }
    if (node.type == "Constant") return true;

    const OpKind kind = node.row->kind;
    const bool rearranges = kind == OpKind::Shape || kind == OpKind::Quantization || node.type == "Cast";
    // Only inference can tell other fills from random ones, and it keeps no facts for nested nets.
    const bool fills =
        kind == OpKind::Constant && (facts(id) ? facts(id)->constant : node.type.starts_with("Constant"));
    if (!fills && (!rearranges || node.inputs.empty())) return false;
    return std::ranges::all_of(node.reads(), [&](ValueId value) { return isParameter(value); });
}

void ShownNet::foldConstants() {
    const int count = int(m_graph->nodes.size());
    m_hosts.assign(count, noNode);
    for (int i = 0; i < count; ++i) {
        if (makesParameter(NodeId(i))) {
            for (const ValueId output : m_graph->nodes[i].outputs) {
                if (output != noValue) m_isParameter[output] = true;
            }
        } else {
            m_hosts[i] = NodeId(i);
            m_drawnNodes.push_back(NodeId(i));
        }
    }
    for (int i = count - 1; i >= 0; --i) {
        for (const ValueId output : m_graph->nodes[i].outputs) {
            if (m_hosts[i] != noNode) break;
            if (output != noValue && !m_readers.of(output).empty()) m_hosts[i] = m_hosts[m_readers.of(output).front()];
        }
    }
}

}  // namespace kerf::layout
