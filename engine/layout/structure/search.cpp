#include "engine/layout/structure/search.h"

#include <algorithm>

#include "engine/base/platform/system.h"
#include "engine/base/text.h"

namespace kerf::layout {
namespace {

using Marks = std::vector<bool>;

Marks marksOf(const ShownNet& net, std::span<const NodeId> nodes) {
    Marks marks(net.graph().nodes.size());
    for (const NodeId node : nodes) marks[node] = true;
    return marks;
}

template <class Test>
std::vector<NodeId> nodesWhere(const ShownNet& net, const Test& test) {
    std::vector<NodeId> nodes;
    for (int node = 0; node < net.graph().nodes.size(); ++node) {
        if (test(node)) nodes.push_back(NodeId(node));
    }
    return nodes;
}

/// Calls visit(producer, reader) for each edge between ops, in order of the readers or in the reverse of that.
template <class Visit>
void visitEdges(const ShownNet& net, bool forwards, const Visit& visit) {
    const Graph& graph = net.graph();
    const int count = int(graph.nodes.size());
    for (int i = 0; i < count; ++i) {
        const int reader = forwards ? i : count - 1 - i;
        for (const ValueId value : graph.nodes[reader].reads()) {
            if (graph.values[value].producer != noNode) visit(int(graph.values[value].producer), reader);
        }
    }
}

/// The ops that are one or more edges away from a start, going one way.
Marks reachedFrom(const ShownNet& net, const Marks& starts, bool forwards) {
    Marks reached(starts.size());
    visitEdges(net, forwards, [&](int producer, int reader) {
        const int from = forwards ? producer : reader;
        if (starts[from] || reached[from]) reached[forwards ? reader : producer] = true;
    });
    return reached;
}

std::vector<NodeId> withAllReached(const ShownNet& net, std::span<const NodeId> nodes, bool forwards) {
    const Marks starts = marksOf(net, nodes);
    const Marks reached = reachedFrom(net, starts, forwards);
    return nodesWhere(net, [&](int node) { return starts[node] || reached[node]; });
}

/// A shape is found however it is typed: 1x64, 1×64, [1,64].
std::string withPlainDims(std::string_view text) {
    std::string result;
    for (size_t i = 0; i < text.size(); ++i) {
        const bool isTimesSign = text.substr(i).starts_with("×");
        i += isTimesSign;
        result += isTimesSign || text[i] == ',' ? 'x' : text[i] == '[' || text[i] == ']' ? ' ' : text[i];
    }
    return result;
}

void addNestedText(const Graph& graph, std::string& text) {
    for (int i = 0; i < graph.nodes.size(); ++i) {
        text += graph.nodes[i].type + ' ' + graph.label(NodeId(i)) + ' ';
        for (const Attribute& attribute : graph.nodes[i].attributes) {
            if (const auto* nested = attribute.as<GraphPtr>(); nested && *nested) addNestedText(**nested, text);
        }
    }
}

}  // namespace

SearchIndex::SearchIndex(ShownNetPtr net, const Progress& progress) : m_net(std::move(net)) {
    const Graph& graph = m_net->graph();
    for (const Node& node : graph.nodes) {
        progress.checkCancelled();
        Entry entry{node.type, node.name};
        const auto addValue = [&](ValueId value) {
            entry.names += ' ' + graph.values[value].name;
            if (const TensorType* type = m_net->type(value)) entry.shapes += withPlainDims(toString(*type));
        };
        for (const ValueId value : node.outputs) {
            if (value != noValue) addValue(value);
        }
        // Weights and the net's inputs have no op of their own, so they are found at their readers.
        for (const ValueId value : node.reads()) {
            if (graph.values[value].producer == noNode || m_net->isParameter(value)) addValue(value);
        }
        for (const Attribute& attribute : node.attributes) {
            std::string text = attribute.name + '=' + toString(attribute);
            std::erase_if(text, [](char c) { return c == ' ' || c == '[' || c == ']' || c == '"'; });
            entry.attributes += text + ' ';
            if (const auto* nested = attribute.as<GraphPtr>(); nested && *nested)
                addNestedText(**nested, entry.attributes);
        }
        m_entries.push_back(
            {lowercase(entry.type), lowercase(entry.names), lowercase(entry.attributes), lowercase(entry.shapes)});
    }
}

SearchIndex::Matches SearchIndex::find(std::string_view query) const {
    const std::string text = lowercase(query);
    const bool isChain = text.find('>') != std::string::npos;
    const std::vector<std::string> terms = splitList(text, isChain ? '>' : ' ');
    if (terms.empty()) return {};
    return isChain ? findChain(terms) : findWords(terms);
}

SearchIndex::Matches SearchIndex::findWords(const std::vector<std::string>& words) const {
    using Field = std::pair<std::string_view, std::string Entry::*>;
    static constexpr Field fields[] = {
        {"type:", &Entry::type}, {"name:", &Entry::names}, {"attr:", &Entry::attributes}, {"shape:", &Entry::shapes}};
    Marks matches(m_entries.size(), true);
    for (const std::string& word : words) {
        const Field* named =
            std::ranges::find_if(fields, [&](const Field& field) { return word.starts_with(field.first); });
        const bool isHeld = named != std::end(fields);
        Marks found(m_entries.size());
        for (const auto& [prefix, field] : isHeld ? std::span(named, 1) : std::span<const Field>(fields)) {
            std::string part = word.substr(isHeld ? prefix.size() : 0);
            if (field == &Entry::shapes) part = withPlainDims(part);
            if (field == &Entry::attributes)
                std::erase_if(part, [](char c) { return c == '[' || c == ']' || c == '"'; });
            for (int node = 0; node < found.size(); ++node) {
                if (matches[node] && (m_entries[node].*field).find(part) != std::string::npos) found[node] = true;
            }
        }
        matches = std::move(found);
    }
    // A constant is found at the card that shows it, unless that is a match already.
    const auto isMatch = [&](int node) {
        return matches[node] && (m_net->host(NodeId(node)) == node || !matches[m_net->host(NodeId(node))]);
    };
    const std::vector<NodeId> nodes = nodesWhere(*m_net, isMatch);
    return {nodes, nodes};
}

SearchIndex::Matches SearchIndex::findChain(const std::vector<std::string>& types) const {
    // First which ops can finish the chain from each of its steps, and then which of those a start leads to.
    std::vector<Marks> finishes(types.size(), Marks(m_entries.size()));
    for (int step = int(types.size()) - 1; step >= 0; --step) {
        Marks& marks = finishes[step];
        if (step + 1 == types.size()) {
            marks.flip();
        } else {
            visitEdges(*m_net, true, [&](int producer, int reader) {
                marks[producer] = marks[producer] || finishes[step + 1][reader];
            });
        }
        for (int node = 0; node < marks.size(); ++node) {
            marks[node] = marks[node] && platform::matchesWildcard(types[step], m_entries[node].type);
        }
    }
    Marks current = finishes.front();
    Marks all = current;
    for (int step = 1; step < types.size(); ++step) {
        Marks next(all.size());
        visitEdges(*m_net, true, [&](int producer, int reader) {
            if (current[producer] && finishes[step][reader]) all[reader] = next[reader] = true;
        });
        current = std::move(next);
    }
    return {nodesWhere(*m_net, [&](int node) { return bool(finishes.front()[node]); }),
            nodesWhere(*m_net, [&](int node) { return bool(all[node]); })};
}

std::vector<NodeId> upstreamOf(const ShownNet& net, std::span<const NodeId> nodes) {
    return withAllReached(net, nodes, false);
}

std::vector<NodeId> downstreamOf(const ShownNet& net, std::span<const NodeId> nodes) {
    return withAllReached(net, nodes, true);
}

std::vector<NodeId> pathsBetween(const ShownNet& net, std::span<const NodeId> nodes) {
    const Marks ends = marksOf(net, nodes);
    const Marks after = reachedFrom(net, ends, true);
    const Marks before = reachedFrom(net, ends, false);
    return nodesWhere(net,
                      [&](int node) { return ends[node] ? after[node] || before[node] : after[node] && before[node]; });
}

std::vector<NodeId> neighbourhoodOf(const ShownNet& net, std::span<const NodeId> nodes, int steps) {
    Marks near = marksOf(net, nodes);
    for (int step = 0; step < steps; ++step) {
        Marks wider = near;
        visitEdges(net, true, [&](int producer, int reader) {
            const bool isConstant = net.host(NodeId(producer)) != producer;
            if (!isConstant && (near[producer] || near[reader])) wider[producer] = wider[reader] = true;
        });
        near = std::move(wider);
    }
    return nodesWhere(net, [&](int node) { return bool(near[node]); });
}

}  // namespace kerf::layout
