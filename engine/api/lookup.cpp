#include "engine/api/lookup.h"

#include "engine/base/text.h"
#include "engine/partition/placement/edits.h"

namespace kerf {

ValueId tensorNamed(const Graph& graph, const std::string& name) {
    const ValueId value = graph.findValue(name);
    if (value != noValue) return value;
    std::vector<std::string> names;
    for (const Value& other : graph.values) names.push_back(other.name);
    const std::optional<std::string> nearest = nearestName(name, names);
    fail("the net has no tensor \"{}\"{}", name, nearest ? fmt::format("; did you mean \"{}\"?", *nearest) : "");
}

NodeId opNamed(const Graph& graph, const std::string& name) {
    const auto named = std::ranges::find(graph.nodes, name, &Node::name);
    if (named != graph.nodes.end() && !name.empty()) return NodeId(named - graph.nodes.begin());
    const ValueId value = graph.findValue(name);
    require(value != noValue && graph.values[value].producer != noNode, "the net has no op \"{}\"", name);
    return graph.values[value].producer;
}

std::vector<NodeId> selectOps(const Graph& graph, const std::string& selection) {
    std::vector<NodeId> ops;
    if (const size_t dots = selection.find(".."); dots != std::string::npos) {
        const ValueId from = tensorNamed(graph, selection.substr(0, dots));
        ops = opsBetween(graph, from, tensorNamed(graph, selection.substr(dots + 2)));
    } else if (selection.find_first_not_of("0123456789-, ") != std::string::npos) {
        ops = opsInScope(graph, selection);
    } else {
        for (const int position : parsePositions(selection)) {
            require(position < std::ssize(graph.nodes), "there is no op at position {}: the net has {}", position,
                    counted(std::ssize(graph.nodes), "op"));
            ops.push_back(NodeId(position));
        }
    }
    require(!ops.empty(), "\"{}\" selects no op", selection);
    return ops;
}

}  // namespace kerf
