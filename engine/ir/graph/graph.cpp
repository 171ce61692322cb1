#include "engine/ir/graph/graph.h"

#include <numeric>
#include <unordered_map>
#include <utility>

#include "engine/base/limits.h"
#include "engine/base/running_job.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

struct AttributePrinter {
    std::string operator()(std::monostate /*unused*/) const { return "(not shown)"; }
    std::string operator()(int64_t value) const { return std::to_string(value); }
    std::string operator()(float value) const { return fmt::format("{}", value); }
    std::string operator()(const std::string& text) const {
        constexpr size_t longest = 120;
        if (text.size() <= longest) return printable(text);
        return fmt::format("{}... ({})", printable(text.substr(0, longest / 2)), formatBytes(text.size()));
    }
    std::string operator()(const WeightPtr& weight) const { return toString(weight->type()); }
    std::string operator()(const GraphPtr& graph) const { return "a net of " + counted(graph->nodes.size(), "op"); }
    template <class T>
    std::string operator()(const std::vector<T>& items) const {
        constexpr size_t longest = 16;
        std::string text;
        for (size_t i = 0; i < std::min(items.size(), longest); ++i) text += (i > 0 ? ", " : "") + (*this)(items[i]);
        return items.size() > longest ? fmt::format("[{}, ... ({} in all)]", text, items.size()) : "[" + text + "]";
    }
};

template <class Visit>
void forEachRead(const Node& node, const Visit& visit) {
    for (const ValueId value : node.inputs) {
        if (value != noValue) visit(value);
    }
    for (const ValueId value : node.captures) visit(value);
}

}  // namespace

std::string toString(const Attribute& attribute) { return std::visit(AttributePrinter(), attribute.data); }

const Attribute* Node::attribute(std::string_view attributeName) const {
    const auto found = std::ranges::find(attributes, attributeName, &Attribute::name);
    return found == attributes.end() ? nullptr : &*found;
}

std::vector<ValueId> Node::reads() const {
    std::vector<ValueId> values;
    values.reserve(inputs.size() + captures.size());
    forEachRead(*this, [&](ValueId value) { values.push_back(value); });
    return values;
}

ValueId Graph::addValue(Value value) {
    values.push_back(std::move(value));
    return ValueId(values.size() - 1);
}

NodeId Graph::addNode(Node node) {
    RunningJob::checkCancelled();  // Every job that builds a large net passes here.
    require(nodes.size() < limits::ops, "the net is past the limit of {} ops", limits::ops);
    const auto id = NodeId(nodes.size());
    for (const ValueId output : node.outputs) {
        if (output != noValue) values[output].producer = id;
    }
    nodes.push_back(std::move(node));
    return id;
}

ValueId Graph::findValue(std::string_view valueName) const {
    ValueId lastVersion = noValue;
    for (size_t i = 0; i < values.size(); ++i) {
        if (values[i].name == valueName) return ValueId(i);
        if (values[i].source == valueName) lastVersion = ValueId(i);
    }
    return lastVersion;
}

const std::string& Graph::label(NodeId node) const {
    if (!nodes[node].name.empty()) return nodes[node].name;
    for (const ValueId output : nodes[node].outputs) {
        if (output != noValue) return values[output].name;
    }
    return nodes[node].type;
}

std::string Graph::describe(NodeId node) const { return fmt::format("{} \"{}\"", nodes[node].type, label(node)); }

Readers::Readers(const Graph& graph) : m_starts(graph.values.size() + 1), m_isOutput(graph.values.size()) {
    const auto forEachReader = [&](const auto& visit) {
        std::vector<NodeId> last(graph.values.size(), noNode);
        for (size_t node = 0; node < graph.nodes.size(); ++node) {
            forEachRead(graph.nodes[node], [&](ValueId value) {
                if (std::exchange(last[value], NodeId(node)) != NodeId(node)) visit(value, NodeId(node));
            });
        }
    };
    forEachReader([&](ValueId value, NodeId) { ++m_starts[value + 1]; });
    std::partial_sum(m_starts.begin(), m_starts.end(), m_starts.begin());
    m_nodes.resize(m_starts.back());
    std::vector<int> next = m_starts;
    forEachReader([&](ValueId value, NodeId node) { m_nodes[next[value]++] = node; });
    for (const ValueId output : graph.outputs) m_isOutput[output] = true;
}

Graph extractGraph(const Graph& graph, std::span<const NodeId> nodes, std::span<const ValueId> outputs) {
    Graph part{.name = graph.name, .record = graph.record};
    // A map, so that taking many small parts of a large net is not quadratic.
    std::unordered_map<ValueId, ValueId> copies;
    const auto copy = [&](ValueId id, bool madeHere) {
        if (id == noValue) return noValue;
        if (copies.contains(id)) return copies.at(id);
        Value value = graph.values[id];
        value.producer = noNode;
        value.overwrites = madeHere && copies.contains(value.overwrites) ? copies.at(value.overwrites) : noValue;
        const bool isInput = !madeHere && (!value.weight || std::ranges::count(graph.inputs, id) > 0);
        const ValueId added = copies[id] = part.addValue(std::move(value));
        if (isInput) part.inputs.push_back(added);
        return added;
    };
    for (const NodeId id : nodes) {
        Node node = graph.nodes[id];
        for (ValueId& value : node.inputs) value = copy(value, false);
        for (ValueId& value : node.captures) value = copy(value, false);
        for (ValueId& value : node.outputs) value = copy(value, true);
        part.addNode(std::move(node));
    }
    for (const ValueId output : outputs) part.outputs.push_back(copy(output, false));
    return part;
}

std::vector<NodeId> nodesFeeding(const Graph& graph, std::span<const ValueId> values, std::span<const ValueId> stopAt) {
    std::vector<bool> seen(graph.values.size());
    for (const ValueId value : stopAt) seen[value] = true;
    std::vector<bool> feeds(graph.nodes.size());
    std::vector<NodeId> nodes;
    const auto reach = [&](ValueId value) {
        const NodeId producer = graph.values[value].producer;
        if (seen[value] || producer == noNode || feeds[producer]) return;
        feeds[producer] = true;
        nodes.push_back(producer);
    };
    for (const ValueId value : values) reach(value);
    for (size_t next = 0; next < nodes.size(); ++next) forEachRead(graph.nodes[nodes[next]], reach);
    std::ranges::sort(nodes);
    return nodes;
}

}  // namespace kerf
