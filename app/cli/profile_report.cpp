#include "app/cli/profile_report.h"

#include "app/cli/output.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

std::string cell(Milliseconds time) { return fmt::format("{:.4f}", time.count()); }

void printSection(std::string_view alignment, const Rows& rows) {
    if (rows.size() < 2) return;
    fmt::print("\n");
    printTable(alignment, rows);
}

/// The largest changes first.
void printComparison(const ProfileReport& report) {
    const auto change = [](const ProfileRow& row) { return (row.time - row.before.value_or(Milliseconds())).count(); };
    std::vector<ProfileRow> changed = report.rows();
    std::erase_if(changed, [&](const ProfileRow& row) { return change(row) == 0; });
    std::ranges::stable_sort(changed, std::greater(), [&](const ProfileRow& row) { return std::abs(change(row)); });
    changed.push_back({.name = "Total, in ms",
                       .time = report.run.profile.total.median,
                       .before = report.baseline->profile.total.median});
    Rows rows{{"Before", "Now", "Change", "Name", "Op", "Device"}};
    for (const ProfileRow& row : changed) {
        const bool hasMoved = !row.deviceBefore.empty() && row.deviceBefore != row.device;
        rows.push_back({cell(row.before.value_or(Milliseconds())), cell(row.time), fmt::format("{:+.4f}", change(row)),
                        row.name, row.detail, hasMoved ? row.deviceBefore + " -> " + row.device : row.device});
    }
    printTable("rrrlll", rows);
}

void printRows(const ProfileReport& report, Milliseconds sum) {
    const bool byKernel = report.breakdown == Breakdown::Kernel;
    Rows rows{{"ms", "Share", "Name", "Op", "Device", "GFLOP/s", byKernel ? "FLOPs/byte" : ""}};
    for (const ProfileRow& row : report.rows()) {
        if (row.time.count() == 0 && !row.ops.empty()) continue;
        const bool computes = row.flops.isExact() && row.flops.value > 0;
        rows.push_back({cell(row.time), fmt::format("{:.1f}%", 100 * row.time / sum), row.name, row.detail, row.device,
                        computes ? fmt::format("{:.1f}", row.flops.value / row.time.count() / 1e6) : "",
                        byKernel && row.intensity ? fmt::format("{:.2f}", *row.intensity) : ""});
    }
    printTable("rrlllrr", rows);
}

void printTimes(const ProfileReport& report) {
    const Profile& profile = report.run.profile;
    Milliseconds sum{};
    for (const TimedStep& step : profile.steps) sum += step.time;
    printRows(report, sum);
    if (report.breakdown == Breakdown::Op) {
        std::vector<NestedOpTime> nested = profile.nested;
        std::ranges::stable_sort(nested, std::greater(), &NestedOpTime::time);
        Rows rows{{"ms", "Calls", "Nested op", "Op"}};
        for (const NestedOpTime& op : nested)
            rows.push_back({cell(op.time), std::to_string(op.calls), op.name, op.type});
        printSection("rrll", rows);
    }
    fmt::print("\n");
    const bool isImported = report.run.isImported;
    const int64_t freeOps = std::ranges::count(profile.ops, Milliseconds(), &OpTime::time);
    Milliseconds unplaced{};
    for (const auto& [name, time] : profile.unmatched) unplaced += time;
    if (!profile.unmatched.empty())
        fmt::print("unplaced: {:.4f} ms in {} that Kerf cannot match to an op\n", unplaced.count(),
                   counted(profile.unmatched.size(), "step"));
    if (std::ranges::any_of(profile.steps, [](const TimedStep& step) { return step.nodes.size() > 1; }))
        fmt::print("Ops that ran in one kernel share its time by their FLOPs.\n");
    if (freeOps > 0)
        fmt::print("{} took no time: fused into others, constant, unused, {}or only a change of shape.\n",
                   counted(freeOps, "op"), profile.unmatched.empty() ? "" : "unplaced, ");
    for (const auto& [key, text] : profile.conditions) fmt::print("{}: {}\n", printable(key), printable(text));
    fmt::print("set-up{}: {:.1f} ms\nsum of the rows: {:.3f} ms\n", isImported ? "" : " and first run",
               profile.setup.count(), sum.count());
    if (profile.total.runs == 0) return;  // The file gave no whole runs.
    fmt::print("total{}: {:.3f} ms (median of {}; spread {:.3f}, p95 {:.3f})\n",
               isImported ? "" : ", with per-op timing off", profile.total.median.count(),
               counted(profile.total.runs, "run"), profile.total.spread.count(), profile.total.p95.count());
}

void printMemory(const LiveMemory& memory, const Graph& graph) {
    if (memory.order.empty()) return;
    Rows rows{{"Alive at the peak", "Bytes"}};
    for (const auto& [value, bytes] : memory.aliveAtPeak)
        rows.push_back({graph.values[value].name, formatEstimate(bytes, formatBytes)});
    printSection("lr", rows);
    fmt::print("peak memory, without weights: {} at {}\n", formatEstimate(memory.peakBytes, formatBytes),
               printable(graph.describe(memory.order[memory.peak])));
}

void printCriticalPath(const std::vector<NodeId>& path, const Profile& profile) {
    Rows rows{{"Critical path", "Op", "ms", "So far"}};
    Milliseconds sum{};
    for (const NodeId node : path) {
        const OpTime& op = profile.ops[node];
        rows.push_back({op.name, op.type, cell(op.time), cell(sum += op.time)});
    }
    printSection("llrr", rows);
}

void printSweep(const std::string& title, const std::vector<SweepPoint>& points) {
    Rows rows{{title, "ms", "Examples/s"}};
    for (const SweepPoint& point : points)
        rows.push_back(
            {std::to_string(point.at), cell(point.latency), fmt::format("{:.1f}", point.examplesPerSecond())});
    printSection("rrr", rows);
}

}  // namespace

void printProfile(const ProfileReport& report) {
    report.baseline ? printComparison(report) : printTimes(report);
    if (report.memory) printMemory(*report.memory, report.run.snapshot->graph());
    printCriticalPath(report.criticalPath, report.run.profile);
    Rows peaks{{"Device", "Peak GFLOP/s", "Peak GB/s"}};
    for (const auto& [device, flops, bytes] : report.peaks)
        peaks.push_back({device, fmt::format("{:.1f}", flops / 1e9), fmt::format("{:.1f}", bytes / 1e9)});
    printSection("lrr", peaks);
    printSweep("Batch", report.batchSweep);
    printSweep("Threads", report.threadSweep);
}

}  // namespace kerf
