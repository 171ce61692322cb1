#include "engine/partition/plan/blocked_types.h"

#include "engine/ir/graph/nested.h"

namespace kerf {

std::vector<std::string> opTypesIn(const Graph& graph) {
    std::set<std::string> types;
    for (const Node& node : graph.nodes) {
        findWithin(node, [&](const Node& op) {
            types.insert(op.type);
            return false;
        });
    }
    return {types.begin(), types.end()};
}

const Node* TypeSet::nestedIn(const Node& node) const {
    if (m_types.empty()) return nullptr;
    return findWithin(node, [&](const Node& op) { return &op != &node && contains(op.type); });
}

TypeSet blockedTypesOf(const AOTConfig& config) { return TypeSet(splitList(config.blockedOps, ',')); }

std::vector<std::string> absentBlockedTypes(const AOTConfig& config, const Graph& graph) {
    if (config.blockedOps.empty()) return {};
    const std::vector<std::string> types = opTypesIn(graph);
    const TypeSet present(types);
    std::vector<std::string> lines;
    for (const std::string& type : splitList(config.blockedOps, ',')) {
        if (present.contains(type)) continue;
        const std::optional<std::string> nearest = nearestName(type, types);
        lines.push_back(fmt::format("the net has no {} to block{}", type,
                                    nearest ? "; the nearest that it has is " + *nearest : ""));
    }
    return lines;
}

}  // namespace kerf
