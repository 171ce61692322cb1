#include "widgets/profile/profile_rows.h"

#include <QHash>

#include <numeric>

#include "engine/base/text.h"
#include "widgets/common/strings.h"

namespace kerf {
namespace {

/// ONNX Runtime ends the name of every provider alike.
QString deviceText(const std::string& device) { return shown(device).remove("ExecutionProvider"); }

Estimate flopsOf(const OpTime& op) { return op.flops ? Estimate{*op.flops} : Estimate::unknown(); }

QString keyOf(const ProfileRun& run, NodeId node, Breakdown breakdown) {
    const Graph& graph = run.snapshot->graph();
    const std::string& label = graph.label(node);
    switch (breakdown) {
    case Breakdown::Type: return shown(graph.nodes[node].type);
    case Breakdown::Group: return QString("Group %1").arg(run.snapshot->cut->groupOf[node]);
    case Breakdown::Scope: {
        const size_t end = label.rfind('/');
        return end == label.npos || end == 0 ? "(no scope)" : shown(label.substr(0, end));
    }
    default: return shown(parseInteger(label) ? graph.nodes[node].type + ' ' + label : label);
    }
}

void addOpRows(const ProfileRun& run, Breakdown breakdown, std::vector<ProfileRow>& rows) {
    QHash<QString, size_t> positions;
    for (const OpTime& op : run.profile.ops) {
        const QString key = keyOf(run, op.node, breakdown);
        if (breakdown == Breakdown::Op || !positions.contains(key)) {
            positions[key] = rows.size();
            rows.push_back({.name = key, .device = deviceText(op.device)});
        }
        ProfileRow& row = rows[positions[key]];
        row.ops.push_back(op.node);
        row.time += op.time;
        row.flops += flopsOf(op);
        if (row.device != deviceText(op.device)) row.device.clear();
    }
    for (const auto kind : {Step::Kind::Copy, Step::Kind::Layout}) {
        ProfileRow row{.name = kind == Step::Kind::Copy ? "Copies" : "Layout changes", .isOverhead = true};
        int count = 0;
        for (const TimedStep& step : run.profile.steps) {
            if (step.kind != kind) continue;
            row.time += step.time;
            ++count;
        }
        row.detail = countText(count, "step");
        if (count > 0) rows.push_back(std::move(row));
    }
    for (const TimedStep& step : run.profile.steps) {
        if (step.kind != Step::Kind::Compute || !step.nodes.empty()) continue;
        rows.push_back(
            {.name = shown(step.label), .detail = "unplaced", .device = deviceText(step.device), .time = step.time});
    }
}

void addKernelRows(const ProfileRun& run, std::vector<ProfileRow>& rows) {
    for (const TimedStep& step : run.profile.steps) {
        ProfileRow row{.name = shown(step.label), .device = deviceText(step.device), .time = step.time};
        row.isOverhead = step.kind != Step::Kind::Compute;
        for (const auto& [node, share] : step.nodes) {
            row.ops.push_back(node);
            if (!row.isOverhead) row.flops += flopsOf(run.profile.ops[node]);
        }
        if (!row.ops.empty()) row.detail = shown(run.snapshot->graph().label(row.ops[0]));
        rows.push_back(std::move(row));
    }
}

}  // namespace

std::vector<ProfileRow> rowsOf(const ProfileRun& run, Breakdown breakdown) {
    std::vector<ProfileRow> rows;
    if (breakdown == Breakdown::LoopBody) {
        for (const NestedOpTime& op : run.profile.nested) {
            rows.push_back(
                {.name = shown(op.type + ' ' + op.name), .detail = countText(op.calls, "call"), .time = op.time});
        }
    } else if (breakdown == Breakdown::Kernel) {
        addKernelRows(run, rows);
    } else {
        addOpRows(run, breakdown, rows);
    }
    for (ProfileRow& row : rows) {
        if (row.ops.empty()) continue;
        const NodeId slowest = std::ranges::max(row.ops, {}, [&](NodeId node) { return run.profile.ops[node].time; });
        const Node& node = run.snapshot->graph().nodes[slowest];
        if (node.row) row.kind = node.row->kind;
        if (breakdown == Breakdown::Kernel) continue;
        row.detail = breakdown == Breakdown::Op ? shown(node.type) : countText(std::ssize(row.ops), "op");
    }
    std::ranges::stable_sort(rows, std::greater(), &ProfileRow::time);
    return rows;
}

void compareRows(std::vector<ProfileRow>& rows, const std::vector<ProfileRow>& baseline) {
    // Names repeat among kernels, and among Caffe2 ops that work in place, so the detail is tried with them first.
    std::vector<bool> matched(baseline.size());
    for (const bool withDetail : {true, false}) {
        const auto keyOf = [&](const ProfileRow& row) { return withDetail ? row.name + '\n' + row.detail : row.name; };
        QMultiHash<QString, size_t> unmatched;
        for (size_t i = baseline.size(); i-- > 0;) {
            if (!matched[i]) unmatched.insert(keyOf(baseline[i]), i);
        }
        for (ProfileRow& row : rows) {
            if (row.before || !unmatched.contains(keyOf(row))) continue;
            const size_t position = unmatched.take(keyOf(row));
            row.before = baseline[position].time;
            matched[position] = true;
        }
    }
    for (size_t i = 0; i < baseline.size(); ++i) {
        if (!matched[i]) rows.push_back({.name = baseline[i].name, .detail = "gone", .before = baseline[i].time});
    }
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

Cut cutByDevice(const ProfileRun& run) {
    Cut cut{.fallbacks = std::vector<std::optional<Fallback>>(run.profile.ops.size())};
    for (const OpTime& op : run.profile.ops) {
        const std::string device = op.device.empty() ? "not timed" : op.device;
        const int group = int(std::ranges::find(cut.groups, device, &TransformSubgraph::device) - cut.groups.begin());
        if (group == std::ssize(cut.groups)) {
            const bool offloaded = !op.device.empty() && !lowercase(device).starts_with("cpu");
            cut.groups.push_back({.group_id = group, .needed = offloaded, .device = device});
        }
        cut.groups[group].nodes.push_back(op.node);
        cut.groupOf.push_back(group);
    }
    return cut;
}

LiveMemory liveMemoryOf(const ProfileRun& run) {
    const Graph& graph = run.snapshot->graph();
    LiveMemory memory;
    for (const TransformSubgraph& group : run.snapshot->cut->groups)
        std::ranges::copy(group.nodes, std::back_inserter(memory.order));
    if (!run.settings.device.empty()) std::ranges::sort(memory.order);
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
    std::vector<ValueId> counted;
    memory.bytes.resize(steps + 1);
    for (int i = 0; i < std::ssize(graph.values); ++i) {
        const TensorType* type = run.shapes->type(ValueId(i));
        if (!type && last[i] > first[i]) all += Estimate::unknown();
        if (!type || graph.values[i].weight || run.shapes->isConstant(ValueId(i))) continue;
        const Estimate bytes = estimator.bytes(*type);
        all += bytes;
        memory.bytes[first[i]] += bytes.value;
        memory.bytes[last[i] + 1] -= bytes.value;
        counted.push_back(ValueId(i));
    }
    memory.bytes.pop_back();
    std::partial_sum(memory.bytes.begin(), memory.bytes.end(), memory.bytes.begin());
    memory.peak = int(std::ranges::max_element(memory.bytes) - memory.bytes.begin());
    memory.peakBytes = all.scaledTo(memory.bytes[memory.peak]);
    std::ranges::copy_if(counted, std::back_inserter(memory.aliveAtPeak),
                         [&](ValueId value) { return first[value] <= memory.peak && memory.peak <= last[value]; });
    return memory;
}

}  // namespace kerf
