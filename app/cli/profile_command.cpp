#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/prepared_run.h"
#include "app/options/cut_options.h"
#include "engine/api/profile_io.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

void printNested(const Profile& profile) {
    if (profile.nested.empty()) return;
    std::vector<NestedOpTime> ops = profile.nested;
    std::ranges::stable_sort(ops, std::greater(), &NestedOpTime::time);
    std::vector<std::vector<std::string>> rows{{"ms", "Calls", "Nested op", "Op"}};
    for (const NestedOpTime& op : ops)
        rows.push_back({fmt::format("{:.4f}", op.time.count()), std::to_string(op.calls), op.name, op.type});
    fmt::print("\n");
    printTable("rrll", rows);
}

/// Op by op, the largest changes first.
void printComparison(const Profile& before, const Profile& after) {
    const auto change = [&](const OpTime& op) { return (op.time - before.ops[op.node].time).count(); };
    std::vector<OpTime> ops = after.ops;
    std::erase_if(ops, [&](const OpTime& op) { return change(op) == 0; });
    std::ranges::stable_sort(ops, std::greater(), [&](const OpTime& op) { return std::abs(change(op)); });
    std::vector<std::vector<std::string>> rows{{"Before", "Now", "Change", "Name", "Op", "Device"}};
    const auto add = [&](Milliseconds old, Milliseconds now, std::vector<std::string> cells) {
        cells.insert(cells.begin(), {fmt::format("{:.4f}", old.count()), fmt::format("{:.4f}", now.count()),
                                     fmt::format("{:+.4f}", (now - old).count())});
        rows.push_back(std::move(cells));
    };
    for (const OpTime& op : ops) {
        const OpTime& old = before.ops[op.node];
        add(old.time, op.time,
            {op.name, op.type,
             old.device == op.device || old.device.empty() ? op.device : old.device + " -> " + op.device});
    }
    for (const auto& [name, time] : before.unmatched) add(time, {}, {name, "(unplaced)"});
    for (const auto& [name, time] : after.unmatched) add({}, time, {name, "(unplaced)"});
    add(before.total.median, after.total.median, {"Total, in ms"});
    printTable("rrrlll", rows);
}

void printReport(const Profile& profile, bool isImported) {
    Milliseconds sum{};
    for (const TimedStep& step : profile.steps) sum += step.time;
    std::vector<std::pair<Milliseconds, std::vector<std::string>>> entries;
    for (const OpTime& op : profile.ops) {
        if (op.time.count() > 0)
            entries.push_back({op.time,
                               {op.name, op.type, op.device,
                                op.flops > 0 ? fmt::format("{:.1f}", *op.flops / op.time.count() / 1e6) : ""}});
    }
    const size_t freeOps = profile.ops.size() - entries.size();
    for (const TimedStep& step : profile.steps) {
        if (step.kind != Step::Kind::Compute) {
            entries.push_back({step.time,
                               {fmt::format("{}, {}", step.label, formatBytes(step.bytes)),
                                step.kind == Step::Kind::Copy ? "(copy)" : "(layout)", step.device, ""}});
        } else if (step.nodes.empty()) {
            entries.push_back({step.time, {step.label, "(unplaced)", step.device, ""}});
        }
    }
    std::ranges::stable_sort(entries, std::greater(), [](const auto& entry) { return entry.first; });
    std::vector<std::vector<std::string>> rows{{"ms", "Share", "Name", "Op", "Device", "GFLOP/s"}};
    for (const auto& [time, cells] : entries) {
        rows.push_back({fmt::format("{:.4f}", time.count()), fmt::format("{:.1f}%", 100 * time / sum)});
        rows.back().insert(rows.back().end(), cells.begin(), cells.end());
    }
    printTable("rrlllr", rows);

    printNested(profile);
    fmt::print("\n");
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

int profileOps(const Arguments& arguments) {
    if (arguments.has("json")) arguments.refuse({"against"}, "with --json, which prints one profile");
    if (arguments.has("from")) {
        arguments.refuseAll(runOptions(), "with --from, which runs nothing");
        arguments.refuse(
            {"runs", "target", "config", "block", "block-pos", "min-ops", "broadcast", "max-batch", "max-seq"},
            "with --from, which runs nothing");
    }
    Model model;
    Profile profile;
    if (arguments.has("from")) {
        const auto planned = plannedNetFrom(arguments);
        model = planned.model;
        profile = loadProfile(arguments.text("from"), model.graph, planned.plan.shapes);
    } else {
        const PreparedRun run = prepareRun(arguments);
        model = run.model;
        profile = profileNet(model.graph, run.schedule, run.inputs,
                             {run.options, int(std::min<int64_t>(arguments.number("runs"), INT32_MAX))},
                             arguments.progress());
    }
    // Read first, since it may be the file that is about to be replaced.
    const std::optional<Profile> earlier =
        arguments.has("against") ? std::optional(loadProfile(arguments.text("against"), model.graph)) : std::nullopt;
    if (arguments.has("output")) saveProfile(profile, outputFrom(arguments, "output", model));
    if (arguments.has("json")) {
        fmt::print("{}", profileText(profile));
    } else {
        earlier ? printComparison(*earlier, profile) : printReport(profile, arguments.has("from"));
        if (arguments.has("output")) printSaved({arguments.text("output")});
    }
    return 0;
}

}  // namespace

Command profileCommand() {
    const Options own = {
        {"--runs", "N", "Timed runs (default: until the median is stable)"},
        {"-o,--output", "FILE", "Save it: F.kprofile to open again, F.csv, or F.trace.json for Perfetto"},
        {"--from", "FILE", "Run nothing, and show a profile of Kerf, ONNX Runtime or Caffe2's ProfDAG"},
        {"--against", "FILE", "Compare with another profile, op by op"}};
    return {"profile", "Time a net, and each of its ops", preparedRunOptions() + own, profileOps};
}

}  // namespace kerf
