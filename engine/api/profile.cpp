#include "engine/api/profile.h"

#include <fmt/ranges.h>

#include <numeric>

#include "engine/api/profile_io.h"
#include "engine/base/text.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {

ProfileRun measureProfile(const SnapshotPtr& snapshot, const RunSettings& settings, int runs,
                          const Progress& progress) {
    const PreparedRun run = prepareRun(*snapshot, settings, progress);
    std::set<std::string> devices;
    for (const Stage& stage : run.schedule) devices.insert(stage.device->name());
    return {.snapshot = snapshot,
            .profile = profileNet(run.graph, run.schedule, run.inputs, {settings.options, runs}, progress),
            .shapes = inferShapes(run.graph, hintsFrom(run.inputs), snapshot->plan.bounds(), progress),
            .source = fmt::to_string(fmt::join(devices, " + ")),
            .settings = settings,
            .notes = run.notes};
}

ProfileRun importProfile(const SnapshotPtr& snapshot, const Path& file, const Progress& progress) {
    ProfileRun run{snapshot, loadProfile(file, snapshot->model.graph, snapshot->plan.shapes)};
    run.shapes = inferShapes(snapshot->model.graph, run.profile.inputShapes, {}, progress);
    run.source = file.filename().string();
    run.isImported = true;
    return run;
}

std::string shortDeviceName(const std::string& device) { return device.substr(0, device.find("ExecutionProvider")); }

Cut cutByDevice(const Profile& profile) {
    Cut cut{.fallbacks = std::vector<std::optional<Fallback>>(profile.ops.size())};
    for (const OpTime& op : profile.ops) {
        const std::string device = op.device.empty() ? "not timed" : op.device;
        const int group = int(std::ranges::find(cut.groups, device, &TransformSubgraph::device) - cut.groups.begin());
        if (group == std::ssize(cut.groups)) {
            const bool offloaded = !op.device.empty() && !lowercase(device).starts_with(hostDevice);
            cut.groups.push_back({.group_id = group, .needed = offloaded, .device = device});
        }
        cut.groups[group].nodes.push_back(op.node);
        cut.groupOf.push_back(group);
    }
    return cut;
}

std::vector<NodeId> criticalPathOf(const ProfileRun& run) {
    const Graph& graph = run.snapshot->graph();
    std::vector<Milliseconds> finish(graph.nodes.size());
    std::vector<NodeId> waitsFor(graph.nodes.size(), noNode);
    NodeId last = noNode;
    for (const OpTime& op : run.profile.ops) {
        NodeId& slowest = waitsFor[op.node];
        for (const ValueId value : graph.nodes[op.node].reads()) {
            const NodeId producer = graph.values[value].producer;
            if (producer != noNode && (slowest == noNode || finish[producer] > finish[slowest])) slowest = producer;
        }
        finish[op.node] = op.time + (slowest == noNode ? Milliseconds() : finish[slowest]);
        if (last == noNode || finish[op.node] >= finish[last]) last = op.node;
    }
    std::vector<NodeId> path;
    for (NodeId node = last; node != noNode; node = waitsFor[node]) path.push_back(node);
    std::ranges::reverse(path);
    return path;
}

LiveMemory liveMemoryOf(const ProfileRun& run) {
    const Graph& graph = run.snapshot->graph();
    LiveMemory memory;
    if (run.snapshot->cut && run.settings.device.empty()) {
        for (const TransformSubgraph& group : run.snapshot->cut->groups)
            std::ranges::copy(group.nodes, std::back_inserter(memory.order));
    } else {
        for (const OpTime& op : run.profile.ops) memory.order.push_back(op.node);
    }
    const int steps = int(memory.order.size());
    if (steps == 0) return memory;

    std::vector<int> first(graph.values.size());
    std::vector<int> last(graph.values.size());
    for (int step = 0; step < steps; ++step) {
        const Node& node = graph.nodes[memory.order[step]];
        for (const ValueId value : node.reads()) last[value] = step;
        for (const ValueId value : node.outputs) {
            if (value != noValue) first[value] = last[value] = step;
        }
    }
    for (const ValueId value : graph.outputs) last[value] = steps - 1;

    Estimator estimator(run.shapes->assumedSizes);
    Estimate all;
    memory.bytes.resize(steps + 1);
    for (int i = 0; i < std::ssize(graph.values); ++i) {
        const TensorType* type = run.shapes->type(ValueId(i));
        if (!type && last[i] > first[i]) all += Estimate::unknown();
        if (!type || graph.values[i].weight || run.shapes->isConstant(ValueId(i))) continue;
        const Estimate bytes = estimator.bytes(*type);
        all += bytes;
        memory.bytes[first[i]] += bytes.value;
        memory.bytes[last[i] + 1] -= bytes.value;
        memory.aliveAtPeak.emplace_back(ValueId(i), bytes);
    }
    memory.bytes.pop_back();
    std::partial_sum(memory.bytes.begin(), memory.bytes.end(), memory.bytes.begin());
    memory.peak = int(std::ranges::max_element(memory.bytes) - memory.bytes.begin());
    memory.peakBytes = all.scaledTo(memory.bytes[memory.peak]);
    std::erase_if(memory.aliveAtPeak, [&](const auto& entry) {
        return first[entry.first] > memory.peak || last[entry.first] < memory.peak;
    });
    return memory;
}

}  // namespace kerf
