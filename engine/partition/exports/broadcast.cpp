#include "engine/partition/exports/broadcast.h"

#include <algorithm>
#include <utility>

#include "engine/partition/exports/cut_format.h"
#include "engine/partition/placement/cut_assembly.h"

namespace kerf {
namespace {

class Widener {
public:
    explicit Widener(const Partition& partition)
        : m_from(partition), m_graph(*partition.model.graph), m_names(partition.model.graph) {
        for (const ValueId input : m_graph.inputs) {
            if (!partition.plan.broadcastInputs.contains(m_graph.values[input].source)) continue;
            const TensorType* type = partition.shapes->type(input);
            require(type && type->rank() > 0, "\"{}\" cannot be broadcast, as it has no known batch dim",
                    m_graph.values[input].source);
            if (type->shape[0] != 1) m_inputs.insert(input);
        }
        for (const ValueId output : m_graph.outputs) requireNotBroadcast(output, "it is also an output");
    }

    Partition widen() {
        Partition result{.model = m_from.model, .plan = m_from.plan};
        result.plan.broadcastInputs.clear();
        const std::vector<Node> nodes = std::exchange(m_graph.nodes, {});
        for (const TransformSubgraph& group : m_from.cut.groups) {
            std::map<ValueId, ValueId> widened;
            for (const ValueId input : group.input_nodes) {
                if (m_inputs.contains(input)) widened[input] = addTile(input, group);
            }
            result.cut.fallbacks.resize(m_graph.nodes.size());
            for (const NodeId op : group.nodes) {
                Node node = nodes[op];
                for (const ValueId capture : node.captures) requireNotBroadcast(capture, "a nested net reads it");
                for (ValueId& input : node.inputs) input = widened.contains(input) ? widened[input] : input;
                m_graph.addNode(std::move(node));
                result.cut.fallbacks.push_back(m_from.cut.fallbacks[op]);
            }
            result.cut.groupOf.resize(m_graph.nodes.size(), group.group_id);
            result.cut.groups.push_back(
                {.needed = group.needed, .device = group.device, .device_type = group.device_type});
        }
        for (const ValueId input : m_inputs) {
            TensorType row = *m_from.shapes->type(input);
            row.shape[0] = 1;
            m_graph.values[input].weight = nullptr;
            m_graph.values[input].declared = result.plan.shapes[m_graph.values[input].source] = row;
        }
        result.model.graph = std::make_shared<Graph>(std::move(m_graph));
        result.shapes = inferShapes(result.model.graph, result.plan.shapes, result.plan.bounds());
        connectGroups(NetFacts(result.shapes), result.cut);
        return result;
    }

private:
    void requireNotBroadcast(ValueId value, std::string_view reason) const {
        require(!m_inputs.contains(value), "\"{}\" cannot be broadcast, as {}", m_graph.values[value].source, reason);
    }

    /// An input of the group that has as many rows as `input` had.
    ValueId companionOf(ValueId input, const TransformSubgraph& group) const {
        const auto found = std::ranges::find_if(group.input_nodes, [&](ValueId other) {
            const TensorType* type = m_from.shapes->type(other);
            return !m_inputs.contains(other) && type && type->rank() > 0 &&
                   type->shape[0] == m_from.shapes->type(input)->shape[0];
        });
        require(found != group.input_nodes.end(),
                "\"{}\" cannot be broadcast in group {}, as no other input of it tells the batch; give fixed shapes",
                m_graph.values[input].source, group.group_id);
        return *found;
    }

    ValueId addTile(ValueId input, const TransformSubgraph& group) {
        const TensorType& type = *m_from.shapes->type(input);
        const ValueId like = type.shape[0].isConstant() ? noValue : companionOf(input, group);
        return CutFormat::of(m_from.model).tile(m_appender, input, type, like);
    }

    const Partition& m_from;
    Graph m_graph;
    Names m_names;
    NodeAppender m_appender{m_from.model, m_graph, m_names};
    std::set<ValueId> m_inputs;
};

}  // namespace

Partition withBroadcastsInGroups(const Partition& partition) {
    if (!partition.plan.config.inBatchBroadcast || partition.plan.broadcastInputs.empty()) return partition;
    return Widener(partition).widen();
}

}  // namespace kerf
