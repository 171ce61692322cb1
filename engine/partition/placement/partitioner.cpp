#include "engine/partition/placement/partitioner.h"

#include <algorithm>
#include <utility>

#include "engine/base/text.h"
#include "engine/partition/placement/costs.h"
#include "engine/partition/placement/cut_assembly.h"
#include "engine/partition/placement/pipeline.h"

namespace kerf {
namespace {

/// Adds up one group at a time, with scratch space that all share.
class GroupMeasure {
public:
    GroupMeasure(const NetFacts& net, const Plan& plan)
        : m_net(net), m_plan(plan), m_lastUse(net.graph().values.size(), noNode) {}

    GroupSummary of(const TransformSubgraph& group) {
        GroupSummary summary;
        for (const NodeId op : group.nodes) {
            summary.cost += m_net.cost(op);
            if (m_net.isConstantOp(op)) continue;
            summary.weightBytes += {m_net.nestedWeightBytes(op)};
            for (const ValueId value : m_net.reads(op)) {
                const bool isFirstUse = std::exchange(m_lastUse[value], op) == noNode;
                if (isFirstUse && m_net.isConstant(value)) summary.weightBytes += m_net.bytes(value);
            }
        }
        Estimate live;
        for (const auto& [name, value] : group.external_input_refs) {
            if (!m_net.isDefault(value)) summary.inputBytes += crossingBytes(m_net, m_plan, value);
            if (!m_net.isConstant(value)) live += m_net.bytes(value);
        }
        for (const auto& [name, value] : group.external_output_refs) {
            summary.outputBytes += m_net.bytes(value);
            m_lastUse[value] = NodeId(m_net.opCount());
        }
        summary.memoryBytes = peakFrom(live, group);
        summary.memoryBytes += summary.weightBytes;

        for (const NodeId op : group.nodes) {
            for (const ValueId value : m_net.reads(op)) m_lastUse[value] = noNode;
        }
        for (const auto& [name, value] : group.external_output_refs) m_lastUse[value] = noNode;
        return summary;
    }

private:
    Estimate peakFrom(Estimate live, const TransformSubgraph& group) const {
        Estimate peak = live;
        for (const NodeId op : group.nodes) {
            Estimate freed;
            for (const ValueId output : m_net.graph().nodes[op].outputs) {
                if (output == noValue || m_net.isConstant(output)) continue;
                // An output that nothing reads, such as a dropout's mask, may have no type.
                if (m_lastUse[output] == noNode && m_net.bytes(output).isUnlimited) continue;
                live += m_net.bytes(output);
                if (m_lastUse[output] == noNode) freed += m_net.bytes(output);
            }
            for (const ValueId value : m_net.reads(op)) {
                if (m_lastUse[value] == op && !m_net.isConstant(value)) freed += m_net.bytes(value);
            }
            peak = {std::max(peak.value, live.value), std::max(peak.least, live.least), live.isUnlimited,
                    live.isAssumed};
            live.value -= freed.value;
            live.least -= freed.least;
        }
        return peak;
    }

    const NetFacts& m_net;
    const Plan& m_plan;
    std::vector<NodeId> m_lastUse;
};

std::vector<double> estimateSeconds(const NetFacts& net, const Plan& plan, const Cut& cut) {
    Grouping grouping{.groupOf = cut.groupOf};
    std::map<std::string, int> indices;
    std::vector<DeviceCosts> costs;
    for (const TransformSubgraph& group : cut.groups) {
        const auto [entry, isNew] = indices.try_emplace(group.device, costs.size());
        if (isNew) costs.push_back(rooflineCosts(net, plan, plan.targetNamed(group.device)));
        grouping.deviceOf.push_back(entry->second);
    }
    return groupSeconds(net, grouping, costs);
}

}  // namespace

void connectGroups(const NetFacts& net, Cut& cut) {
    const Graph& graph = net.graph();
    for (int op = 0; op < net.opCount(); ++op) cut.groups[cut.groupOf[op]].nodes.push_back(NodeId(op));
    std::vector<int> lastReader(graph.values.size(), -1);
    std::vector<bool> crosses(graph.values.size());
    for (int id = 0; id < cut.groups.size(); ++id) {
        TransformSubgraph& group = cut.groups[id];
        group.group_id = id;
        for (const NodeId op : group.nodes) {
            for (const ValueId value : net.reads(op)) {
                const NodeId producer = graph.values[value].producer;
                if (producer != noNode && cut.groupOf[producer] == id) continue;
                if (std::exchange(lastReader[value], id) == id) continue;
                group.input_nodes.push_back(value);
                if (!net.isWeight(value)) group.external_input_refs.emplace(graph.values[value].name, value);
                crosses[value] = true;
            }
        }
    }
    for (int op = 0; op < net.opCount(); ++op) {
        for (const ValueId value : graph.nodes[op].outputs) {
            if (value == noValue || !(crosses[value] || net.readers().isOutput(value))) continue;
            cut.groups[cut.groupOf[op]].external_output_refs.emplace(graph.values[value].name, value);
            if (!crosses[value]) continue;
            cut.boundary.push_back(value);
            cut.boundaryBytes += net.bytes(value);
        }
    }
}

Partitioner::Partitioner(ShapesPtr shapes) : m_facts(std::make_shared<NetFacts>(std::move(shapes))) {}

const ShapesPtr& Partitioner::shapes() const { return m_facts->shapes(); }

Cut Partitioner::cut(const Plan& plan) const {
    const Placer placer(*m_facts, plan);
    Cut cut{.fallbacks = placer.fallbacks()};
    Grouping grouping =
        plan.pipeline.stages > 0 ? splitIntoStages(placer, plan) : placer.group(placer.wanted(), &cut.fallbacks);
    cut.groupOf = std::move(grouping.groupOf);
    for (const int index : grouping.deviceOf) {
        const Target& device = placer.devices()[index];
        cut.groups.push_back({.needed = index != Placer::cpu, .device = device.name, .device_type = device.deviceType});
    }
    connectGroups(*m_facts, cut);
    return cut;
}

CutSummary Partitioner::summarize(const Plan& plan, const Cut& cut) const {
    CutSummary summary{.boundaryBytes = cut.boundaryBytes};
    const std::vector<double> seconds = estimateSeconds(*m_facts, plan, cut);
    GroupMeasure measure(*m_facts, plan);
    Estimate offloadedFlops;
    Estimate otherFlops;
    for (const TransformSubgraph& group : cut.groups) {
        GroupSummary& measured = summary.groups.emplace_back(measure.of(group));
        measured.time = std::chrono::duration<double>(seconds[group.group_id]);
        summary.time += measured.time;
        (group.needed ? offloadedFlops : otherFlops) += measured.cost.flops;
        if (!group.needed) continue;
        ++summary.offloadedGroups;
        summary.offloadedOps += int(group.nodes.size());
    }
    summary.fallbacks = int(std::ranges::count_if(cut.fallbacks, &std::optional<Fallback>::has_value));
    summary.offloadedFlopsShare = shareOf(offloadedFlops, otherFlops);
    return summary;
}

std::optional<Fallback> Partitioner::refusal(const Target& target, NodeId node) const {
    return m_facts->supportOf(target)->refusal(node);
}

Schedule scheduleOf(const Plan& plan, const Cut& cut, std::vector<std::string>* notes) {
    std::map<std::string, DevicePtr> devices;
    Schedule schedule;
    for (const TransformSubgraph& group : cut.groups) {
        DevicePtr& device = devices[group.device];
        if (!device) device = deviceOf(plan.targetNamed(group.device));
        if (!device) {
            device = defaultDevice();
            if (notes)
                notes->push_back(fmt::format("{} is not a device on this machine, so its groups run on {}",
                                             group.device, device->name()));
        }
        schedule.push_back({device, group.nodes});
    }
    return schedule;
}

std::vector<NodeId> movedOps(const Cut& before, const Cut& after) {
    std::vector<NodeId> moved;
    for (int op = 0; op < std::min(before.groupOf.size(), after.groupOf.size()); ++op) {
        if (before.groups[before.groupOf[op]].device != after.groups[after.groupOf[op]].device)
            moved.push_back(NodeId(op));
    }
    return moved;
}

std::string describe(const TransformSubgraph& group, const Graph& graph) {
    std::string text = fmt::format("Group {} on {}{}\n", group.group_id, group.device, group.needed ? ", needed" : "");
    for (const auto& [name, value] : group.external_input_refs) text += fmt::format("  in   {}\n", printable(name));
    for (const NodeId op : group.nodes) text += fmt::format("  op   {} {}\n", int(op), printable(graph.describe(op)));
    for (const auto& [name, value] : group.external_output_refs) text += fmt::format("  out  {}\n", printable(name));
    return text;
}

Estimate CutSummary::timeEstimate() const {
    Estimate sum;
    for (const GroupSummary& group : groups) sum += group.timeEstimate();
    return sum;
}

std::string toString(const CutSummary& summary) {
    const auto milliseconds = [](double time) { return fmt::format("{:.3g} ms", time); };
    const std::string share = formatShare(summary.offloadedFlopsShare);
    return fmt::format(
        "{}, {} offloaded; {} of FLOPs offloaded; {} crossing; estimated {}", counted(summary.groups.size(), "group"),
        summary.offloadedGroups, share == "unknown" ? "an unknown share" : share,
        formatEstimate(summary.boundaryBytes, formatBytes), formatEstimate(summary.timeEstimate(), milliseconds));
}

std::string_view toString(Fallback::Cause cause) {
    constexpr std::array names = {"blocked type", "blocked position", "pinned", "unsupported",    "unbounded shape",
                                  "small group",  "memory",           "tuned",  "with its reader"};
    return names[int(cause)];
}

}  // namespace kerf
