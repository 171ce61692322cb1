#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/prepared_run.h"
#include "engine/base/text.h"
#include "engine/runtime/profile.h"

namespace kerf {
namespace {

std::string_view kindName(Step::Kind kind) {
    return kind == Step::Kind::Compute ? "compute" : kind == Step::Kind::Copy ? "copy" : "layout";
}

Json toJson(const Profile& profile) {
    Json ops = Json::array();
    for (const OpTime& op : profile.ops) {
        ops.push_back({{"name", op.name},
                       {"type", op.type},
                       {"device", op.device},
                       {"ms", op.time.count()},
                       {"flops", op.flops},
                       {"bytes", op.bytes}});
    }
    Json steps = Json::array();
    for (const TimedStep& step : profile.steps) {
        Json nodes = Json::array();
        for (const auto& [node, share] : step.nodes) nodes.push_back(node);
        steps.push_back({{"kind", kindName(step.kind)},
                         {"label", step.label},
                         {"device", step.device},
                         {"ops", nodes},
                         {"bytes", step.bytes},
                         {"ms", step.time.count()}});
    }
    return {{"total_ms", profile.total.median.count()},
            {"p95_ms", profile.total.p95.count()},
            {"spread_ms", profile.total.spread.count()},
            {"runs", profile.total.runs},
            {"setup_ms", profile.setup.count()},
            {"ops", ops},
            {"steps", steps},
            {"conditions", std::map(profile.conditions.begin(), profile.conditions.end())}};
}

void printReport(const Profile& profile) {
    Milliseconds sum{};
    for (const TimedStep& step : profile.steps) sum += step.time;
    std::vector<std::pair<Milliseconds, std::vector<std::string>>> entries;
    for (const OpTime& op : profile.ops) {
        if (op.time.count() > 0)
            entries.push_back({op.time,
                               {op.name, op.type, op.device,
                                op.flops > 0 ? fmt::format("{:.1f}", op.flops / op.time.count() / 1e6) : ""}});
    }
    const size_t freeOps = profile.ops.size() - entries.size();
    for (const TimedStep& step : profile.steps) {
        if (step.kind == Step::Kind::Compute) continue;
        entries.push_back({step.time,
                           {fmt::format("{}, {}", step.label, formatBytes(step.bytes)),
                            fmt::format("({})", kindName(step.kind)), step.device, ""}});
    }
    std::ranges::stable_sort(entries, std::greater(), [](const auto& entry) { return entry.first; });
    std::vector<std::vector<std::string>> rows{{"ms", "Share", "Name", "Op", "Device", "GFLOP/s"}};
    for (const auto& [time, cells] : entries) {
        rows.push_back({fmt::format("{:.4f}", time.count()), fmt::format("{:.1f}%", 100 * time / sum)});
        rows.back().insert(rows.back().end(), cells.begin(), cells.end());
    }
    printTable("rrlllr", rows);

    fmt::print("\n");
    if (freeOps > 0)
        fmt::print("{} took no time: folded into others, constant, or only a change of shape.\n",
                   counted(freeOps, "op"));
    for (const auto& [key, text] : profile.conditions) fmt::print("{}: {}\n", key, printable(text));
    fmt::print("set-up and first run: {:.1f} ms\nsum of the rows: {:.3f} ms\n", profile.setup.count(), sum.count());
    fmt::print("total, with per-op timing off: {:.3f} ms (median of {}; spread {:.3f}, p95 {:.3f})\n",
               profile.total.median.count(), counted(profile.total.runs, "run"), profile.total.spread.count(),
               profile.total.p95.count());
}

int profileOps(const Arguments& arguments) {
    const PreparedRun run = prepareRun(arguments);
    const int runs = int(std::min<int64_t>(arguments.number("runs"), INT32_MAX));
    const Profile profile = profileNet(run.model.graph, run.schedule, run.inputs, {run.options, runs});
    arguments.has("json") ? printJson(toJson(profile)) : printReport(profile);
    return 0;
}

}  // namespace

Command profileCommand() {
    const Options own = {{"--runs", "N", "Timed runs (default: until the median is stable)"}};
    return {"profile", "Time a net, and each of its ops", preparedRunOptions() + own, profileOps};
}

}  // namespace kerf
