#include "engine/partition/placement/edits.h"

#include <algorithm>

#include "engine/base/text.h"
#include "engine/partition/placement/placer.h"
#include "engine/partition/plan/blocked_types.h"

namespace kerf {
namespace {

std::string opsText(const Graph& graph, std::span<const NodeId> ops) {
    return ops.size() == 1 ? graph.describe(ops[0]) : counted(ops.size(), "op");
}

std::string pathText(const Graph& graph, const std::vector<NodeId>& path) {
    constexpr size_t shownAtEachEnd = 4;
    std::vector<std::string> steps;
    for (size_t index = 0; index < path.size(); ++index) {
        if (index < shownAtEachEnd || index + shownAtEachEnd >= path.size()) {
            steps.push_back(graph.describe(path[index]));
        } else if (index == shownAtEachEnd) {
            steps.emplace_back("...");
        }
    }
    return fmt::to_string(fmt::join(steps, " -> "));
}

/// Gives whether the type was there.
template <class Types>
bool eraseType(Types& types, const std::string& type) {
    return std::erase_if(types, [&](const std::string& other) { return lowercase(other) == lowercase(type); }) > 0;
}

/// The ops on the paths that leave a set of ops and come back to it.
class Detours {
public:
    Detours(const NetFacts& net, std::vector<bool> members)
        : m_members(std::move(members)), m_from(net.opCount(), noNode), m_to(net.opCount(), noNode) {
        for (int op = 0; op < net.opCount(); ++op) {
            for (const NodeId before : net.predecessors(op)) {
                if (m_members[before] || (m_from[before] != noNode && m_from[op] == noNode)) m_from[op] = before;
            }
        }
        for (int op = net.opCount() - 1; op >= 0; --op) {
            if (!m_members[op] && m_to[op] == noNode) continue;
            for (const NodeId before : net.predecessors(op)) m_to[before] = NodeId(op);
        }
    }

    bool isMember(int op) const { return m_members[op]; }
    bool holds(int op) const { return m_members[op] || (m_from[op] != noNode && m_to[op] != noNode); }

    /// From a member through `op`, which is none, to a member.
    std::vector<NodeId> pathThrough(NodeId op) const {
        std::vector<NodeId> path{op};
        while (!m_members[path.back()]) path.push_back(m_from[path.back()]);
        std::ranges::reverse(path);
        while (!m_members[path.back()]) path.push_back(m_to[path.back()]);
        return path;
    }

private:
    std::vector<bool> m_members;
    std::vector<NodeId> m_from;
    std::vector<NodeId> m_to;
};

/// Puts all that `detours` holds on `device`, with no cut edge inside. Gives how many other ops than members moved.
int gather(const NetFacts& net, const Detours& detours, const Cut& cut, const std::string& device, Plan& plan) {
    const Graph& graph = net.graph();
    const Plan before = plan;
    const Placer placer(net, before);
    int pulledIn = 0;
    for (int index = 0; index < net.opCount(); ++index) {
        const auto op = NodeId(index);
        if (!detours.holds(op)) continue;
        for (const ValueId value : net.reads(op)) {
            const Value& edge = graph.values[value];
            if (edge.producer != noNode && detours.holds(edge.producer)) plan.cutEdges.erase(edge.name);
        }
        if (cut.groups[cut.groupOf[op]].device == device || placer.followsReader(op)) continue;

        const std::optional<Fallback> refusal = placer.refusal(placer.indexOf(device), op);
        const auto pin = plan.pins.find(refTo(graph, op));
        if (detours.isMember(op) && refusal) {
            throw EditRefused(fmt::format("{} cannot go to {}: {}", graph.describe(op), device, refusal->reason), {op});
        }
        if (!detours.isMember(op) && (refusal || pin != plan.pins.end())) {
            const std::vector<NodeId> path = detours.pathThrough(op);
            throw EditRefused(fmt::format("The merged group would wait on itself along {}. {} cannot join it: {}",
                                          pathText(graph, path), graph.describe(op),
                                          refusal ? refusal->reason : "it is pinned to " + pin->second),
                              path);
        }
        plan.pins[refTo(graph, op)] = device;
        pulledIn += detours.isMember(op) ? 0 : 1;
    }
    return pulledIn;
}

}  // namespace

Edit pinOps(const Partitioner& net, Plan plan, std::span<const NodeId> ops, const Target& device) {
    const Graph& graph = net.graph();
    std::vector<NodeId> pinned;
    std::vector<NodeId> refused;
    std::string why;
    const std::shared_ptr<const Support> support = net.facts().supportOf(device);
    const TypeSet allowedTypes(plan.allowedTypes);
    for (const NodeId op : ops) {
        const bool allowed = device.name == plan.target.name && allowedTypes.contains(graph.nodes[op].type);
        const std::optional<Fallback> refusal = support->refusal(op, allowed);
        if (refusal && refused.empty()) why = fmt::format("{}: {}", graph.describe(op), refusal->reason);
        (refusal ? refused : pinned).push_back(op);
    }
    if (ops.empty()) throw EditRefused("Select the ops to pin", {});
    if (pinned.empty()) throw EditRefused(fmt::format("{} cannot take {}", device.name, why), refused);

    plan.addTarget(device);
    for (const NodeId op : pinned) plan.pins[refTo(graph, op)] = device.name;
    return {std::move(plan), fmt::format("Pin {} to {}", opsText(graph, pinned), device.name),
            refused.empty()
                ? ""
                : fmt::format("{} cannot take {}, such as {}", device.name, counted(refused.size(), "op"), why)};
}

Edit unpinOps(const Partitioner& net, Plan plan, std::span<const NodeId> ops) {
    std::vector<NodeId> unpinned;
    for (const NodeId op : ops) {
        const OpRef ref = refTo(net.graph(), op);
        if (plan.pins.erase(ref) + plan.tuned.erase(ref) > 0) unpinned.push_back(op);
    }
    if (unpinned.empty()) throw EditRefused("None of these ops is pinned", {ops.begin(), ops.end()});
    return {std::move(plan), "Unpin " + opsText(net.graph(), unpinned)};
}

Edit blockType(Plan plan, const std::string& type) {
    std::vector<std::string> blocked = splitList(plan.config.blockedOps, ',');
    eraseType(blocked, type);
    blocked.push_back(type);
    plan.config.blockedOps = fmt::to_string(fmt::join(blocked, ","));
    eraseType(plan.allowedTypes, type);
    const int64_t pins = std::ranges::count_if(
        plan.pins, [&](const auto& pin) { return pin.first.type == type && pin.second != hostDevice; });
    return {std::move(plan), "Block " + type,
            pins == 0 ? "" : fmt::format("Pins still hold {} of that type", counted(pins, "op"))};
}

Edit allowType(const Partitioner& net, Plan plan, const std::string& type) {
    std::vector<std::string> blocked = splitList(plan.config.blockedOps, ',');
    if (eraseType(blocked, type)) {
        plan.config.blockedOps = fmt::to_string(fmt::join(blocked, ","));
        return {std::move(plan), "Allow " + type};
    }
    const std::shared_ptr<const Support> support = net.facts().supportOf(plan.target);
    bool isRefused = false;
    for (int op = 0; op < net.graph().nodes.size() && !isRefused; ++op) {
        const std::optional<Fallback> refusal =
            net.graph().nodes[op].type == type ? support->refusal(op) : std::nullopt;
        isRefused = refusal && refusal->cause == Fallback::Cause::Unsupported;
    }
    if (!isRefused || !plan.allowedTypes.insert(type).second) throw EditRefused(type + " is allowed already", {});
    std::string note = fmt::format("The plan now assumes that {} supports {}", plan.target.name, type);
    return {std::move(plan), "Allow " + type, std::move(note)};
}

Edit cutAtEdge(const Partitioner& net, Plan plan, ValueId value) {
    const Value& edge = net.graph().values[value];
    if (edge.producer == noNode || net.facts().readers().of(value).empty()) {
        throw EditRefused(fmt::format("\"{}\" does not join two ops, so there is nothing to cut", edge.name), {});
    }
    plan.cutEdges.insert(edge.name);
    return {std::move(plan), fmt::format("Cut at \"{}\"", edge.name)};
}

Edit uncutEdge(const Partitioner& net, Plan plan, ValueId value) {
    const std::string& name = net.graph().values[value].name;
    if (plan.cutEdges.erase(name) == 0) throw EditRefused(fmt::format("The plan has no cut at \"{}\"", name), {});
    return {std::move(plan), fmt::format("Remove the cut at \"{}\"", name)};
}

Edit mergeGroups(const Partitioner& net, Plan plan, const Cut& cut, std::span<const int> groups) {
    const std::set<int> chosen(groups.begin(), groups.end());
    if (chosen.size() < 2) throw EditRefused("Select two groups or more to merge", {});
    if (plan.pipeline.stages > 0) throw EditRefused("To merge the stages of a pipeline, ask for fewer stages", {});
    const auto offloaded = std::ranges::find_if(chosen, [&](int group) { return cut.groups.at(group).needed; });
    const std::string device = offloaded == chosen.end() ? hostDevice : cut.groups[*offloaded].device;
    std::vector<NodeId> ops;
    for (const int group : chosen)
        ops.insert(ops.end(), cut.groups.at(group).nodes.begin(), cut.groups[group].nodes.end());

    // Ops that move can land in a group that was not chosen, which the next round then takes in.
    constexpr int rounds = 8;
    const std::string title = "Merge " + counted(chosen.size(), "group");
    Cut current = cut;
    int pulledIn = 0;
    for (int round = 0; round < rounds; ++round) {
        std::set<int> holding;
        for (const NodeId op : ops) holding.insert(current.groupOf[op]);
        if (holding.size() == 1) {
            return {std::move(plan), title,
                    pulledIn == 0 ? "" : fmt::format("Pinned {} between them to {}", counted(pulledIn, "op"), device)};
        }
        std::vector<bool> members;
        for (const int group : current.groupOf) members.push_back(holding.contains(group));
        pulledIn += gather(net.facts(), Detours(net.facts(), std::move(members)), current, device, plan);
        current = net.cut(plan);
    }
    std::vector<NodeId> between;
    for (int group = *chosen.begin(); group <= *chosen.rbegin(); ++group) between.push_back(cut.groups[group].nodes[0]);
    throw EditRefused(
        "These groups cannot be one, as other groups must run between them: " + pathText(net.graph(), between),
        between);
}

std::vector<NodeId> opsBetween(const Graph& graph, ValueId a, ValueId b) {
    if (graph.values[a].producer > graph.values[b].producer) std::swap(a, b);
    std::vector<bool> follows(graph.values.size());
    follows[a] = true;
    std::vector<NodeId> ops;
    for (const NodeId op : nodesFeeding(graph, {&b, 1}, {&a, 1})) {
        if (std::ranges::none_of(graph.nodes[op].reads(), [&](ValueId value) { return bool(follows[value]); }))
            continue;
        ops.push_back(op);
        for (const ValueId output : graph.nodes[op].outputs) {
            if (output != noValue) follows[output] = true;
        }
    }
    return ops;
}

std::vector<NodeId> opsInScope(const Graph& graph, std::string_view scope) {
    const auto isSeparator = [](char character) {
        return std::string_view("/._:").find(character) != std::string_view::npos;
    };
    std::vector<NodeId> ops;
    for (int op = 0; op < graph.nodes.size() && !scope.empty(); ++op) {
        const std::string& name = graph.label(NodeId(op));
        if (!name.starts_with(scope)) continue;
        if (name.size() == scope.size() || isSeparator(scope.back()) || isSeparator(name[scope.size()]))
            ops.push_back(NodeId(op));
    }
    return ops;
}

}  // namespace kerf
