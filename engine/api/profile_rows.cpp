#include "engine/api/profile_rows.h"

#include <deque>

#include "engine/base/text.h"

namespace kerf {
namespace {

std::string keyOf(const ProfileRun& run, NodeId node, Breakdown breakdown) {
    const Graph& graph = run.snapshot->graph();
    const std::string& label = graph.label(node);
    switch (breakdown) {
    case Breakdown::Type: return graph.nodes[node].type;
    case Breakdown::Group: return fmt::format("Group {}", run.snapshot->cut->groupOf[node]);
    case Breakdown::Module: {
        const size_t end = label.rfind('/');
        return end == std::string::npos || end == 0 ? "(no scope)" : label.substr(0, end);
    }
    default: return label;
    }
}

void addOpRows(const ProfileRun& run, Breakdown breakdown, std::vector<ProfileRow>& rows) {
    std::unordered_map<std::string, size_t> positions;
    for (const OpTime& op : run.profile.ops) {
        const std::string key = keyOf(run, op.node, breakdown);
        if (breakdown == Breakdown::Op || !positions.contains(key)) {
            positions[key] = rows.size();
            rows.push_back({.name = key, .device = op.device});
        }
        ProfileRow& row = rows[positions[key]];
        row.ops.push_back(op.node);
        row.time += op.time;
        if (row.device != op.device) row.device.clear();
    }
}

/// The steps whose time no op has. Beside sums of ops, the copies make one row and the layout changes another.
void addOtherSteps(const Profile& profile, Breakdown breakdown, std::vector<ProfileRow>& rows) {
    std::map<Step::Kind, std::pair<int, Milliseconds>> sums;
    for (const TimedStep& step : profile.steps) {
        const bool isOverhead = step.kind != Step::Kind::Compute;
        if (isOverhead && breakdown != Breakdown::Op) {
            ++sums[step.kind].first;
            sums[step.kind].second += step.time;
        } else if (isOverhead) {
            rows.push_back({.name = fmt::format("{}, {}", step.label, formatBytes(double(step.bytes))),
                            .detail = step.kind == Step::Kind::Copy ? "(copy)" : "(layout)",
                            .device = step.device,
                            .isOverhead = true,
                            .time = step.time});
        } else if (step.nodes.empty()) {
            rows.push_back({.name = step.label, .detail = "(unplaced)", .device = step.device, .time = step.time});
        }
    }
    for (const auto& [kind, sum] : sums) {
        rows.push_back({.name = kind == Step::Kind::Copy ? "Copies" : "Layout changes",
                        .detail = counted(sum.first, "step"),
                        .isOverhead = true,
                        .time = sum.second});
    }
}

void addKernelRows(const ProfileRun& run, std::vector<ProfileRow>& rows) {
    for (const TimedStep& step : run.profile.steps) {
        ProfileRow row{.name = step.label, .device = step.device, .time = step.time};
        row.isOverhead = step.kind != Step::Kind::Compute;
        for (const auto& [node, share] : step.nodes) row.ops.push_back(node);
        rows.push_back(std::move(row));
    }
}

void describeOps(const ProfileRun& run, Breakdown breakdown, ProfileRow& row) {
    const Graph& graph = run.snapshot->graph();
    const Node& slowest =
        graph.nodes[std::ranges::max(row.ops, {}, [&](NodeId op) { return run.profile.ops[op].time; })];
    if (slowest.row) row.kind = slowest.row->kind;
    row.detail = breakdown == Breakdown::Op       ? slowest.type
                 : breakdown == Breakdown::Kernel ? graph.label(row.ops[0])
                                                  : counted(std::ssize(row.ops), "op");
    if (row.isOverhead) return;
    // What passes between fused ops stays out of memory, so a kernel moves about as much as its largest op.
    double bytes = 0;
    for (const NodeId node : row.ops) {
        const OpTime& op = run.profile.ops[node];
        row.flops += op.flops ? Estimate{*op.flops} : Estimate::unknown();
        bytes = std::max(bytes, op.bytes.value_or(0));
    }
    const bool isOneKernel = breakdown == Breakdown::Op || breakdown == Breakdown::Kernel;
    if (isOneKernel && row.flops.isExact() && row.flops.value > 0 && bytes > 0) row.intensity = row.flops.value / bytes;
}

}  // namespace

std::vector<ProfileRow> rowsOf(const ProfileRun& run, Breakdown breakdown) {
    require(breakdown != Breakdown::Group || run.snapshot->cut, "the net was opened without a cut, and has no groups");
    std::vector<ProfileRow> rows;
    if (breakdown == Breakdown::Nested) {
        for (const NestedOpTime& op : run.profile.nested)
            rows.push_back({.name = op.type + ' ' + op.name, .detail = counted(op.calls, "call"), .time = op.time});
    } else if (breakdown == Breakdown::Kernel) {
        addKernelRows(run, rows);
    } else {
        addOpRows(run, breakdown, rows);
        addOtherSteps(run.profile, breakdown, rows);
    }
    for (ProfileRow& row : rows) {
        if (!row.ops.empty()) describeOps(run, breakdown, row);
    }
    std::ranges::stable_sort(rows, std::greater(), &ProfileRow::time);
    return rows;
}

void compareRows(std::vector<ProfileRow>& rows, const std::vector<ProfileRow>& baseline) {
    // Names repeat among kernels, and among ops that work in place. So a row first looks for one of the same ops, then
    // for one of the same detail, and last for any of its name.
    std::vector<bool> matched(baseline.size());
    for (const int parts : {3, 2, 1}) {
        const auto keyFor = [&](const ProfileRow& row) {
            return std::tuple(row.name, parts > 1 ? row.detail : "", parts > 2 ? row.ops : std::vector<NodeId>());
        };
        std::map<decltype(keyFor(rows[0])), std::deque<size_t>> unmatched;
        for (size_t i = 0; i < baseline.size(); ++i) {
            if (!matched[i]) unmatched[keyFor(baseline[i])].push_back(i);
        }
        for (ProfileRow& row : rows) {
            const auto found = row.before ? unmatched.end() : unmatched.find(keyFor(row));
            if (found == unmatched.end() || found->second.empty()) continue;
            const size_t position = found->second.front();
            found->second.pop_front();
            row.before = baseline[position].time;
            row.deviceBefore = baseline[position].device;
            matched[position] = true;
        }
    }
    for (size_t i = 0; i < baseline.size(); ++i) {
        if (!matched[i]) rows.push_back({.name = baseline[i].name, .detail = "gone", .before = baseline[i].time});
    }
}

}  // namespace kerf
