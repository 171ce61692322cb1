#include "app/cli/cut_report.h"

#include "engine/api/save.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

std::string bytesText(const Estimate& bytes) { return formatEstimate(bytes, formatBytes); }

std::string shortPositions(const std::vector<NodeId>& ops) {
    constexpr size_t longest = 24;
    const std::string text = positionsText({ops.begin(), ops.end()});
    return text.size() <= longest ? text : text.substr(0, text.rfind(',', longest)) + ",...";
}

/// One row for each cause, and for each type where the cause lies in that.
void printFallbacks(const Snapshot& snapshot) {
    using Cause = Fallback::Cause;
    const Graph& graph = snapshot.graph();
    std::map<std::pair<Cause, std::string>, std::vector<NodeId>> kinds;
    for (int op = 0; op < snapshot.cut->fallbacks.size(); ++op) {
        const std::optional<Fallback>& fallback = snapshot.cut->fallbacks[op];
        if (!fallback) continue;
        const bool liesInType = fallback->cause == Cause::BlockedType || fallback->cause == Cause::Unsupported;
        kinds[{fallback->cause, liesInType ? graph.nodes[op].type : ""}].push_back(NodeId(op));
    }
    if (kinds.empty()) return;
    Rows rows{{"Off the target", "Ops", "Positions", "Why (of the first)"}};
    for (const auto& [kind, ops] : kinds) {
        std::set<std::string> types;
        for (const NodeId op : ops) types.insert(graph.nodes[op].type);
        rows.push_back({types.size() == 1 ? *types.begin() : counted(types.size(), "type"), std::to_string(ops.size()),
                        shortPositions(ops), snapshot.cut->fallbacks[ops[0]]->reason});
    }
    fmt::print("\n");
    printTable("lrll", rows);
}

std::string pipelineText(const CutSummary& summary) {
    Estimate slowest = std::ranges::max(summary.groups, {}, &GroupSummary::time).timeEstimate();
    slowest.isUnlimited = summary.timeEstimate().isUnlimited;
    return fmt::format("{}; the slowest takes an estimated {}; {} crossing", counted(summary.groups.size(), "stage"),
                       formatEstimate(slowest, [](double time) { return fmt::format("{:.3g} ms", time); }),
                       bytesText(summary.boundaryBytes));
}

}  // namespace

Options cutExportOptions() {
    return {{"--save-plan", "FILE", "Save the plan, for --plan and the window"},
            {"--save-placed", "OUT",
             "Save the net with each op's place: Caffe2 device options, or ONNX layer annotations"}};
}

std::vector<Path> writeCutExports(const Arguments& arguments, const Snapshot& snapshot) {
    const ExportRequest request{arguments.text("output"), arguments.text("save-placed"), arguments.text("save-plan"),
                                arguments.text("save-config"), arguments.text("dump")};
    const Saved saved = exportCut(snapshot, request, arguments.progress());
    printWarnings(saved.warnings);
    return saved.paths;
}

void printCut(const Snapshot& snapshot) {
    const CutSummary& summary = snapshot.summary;
    Rows rows{{"Group", "Device", "Ops", "Positions", "FLOPs", "In", "Out", "Memory", "Est. ms"}};
    for (const TransformSubgraph& group : snapshot.cut->groups) {
        const GroupSummary& figures = summary.groups[group.group_id];
        rows.push_back(
            {std::to_string(group.group_id), group.device, std::to_string(group.nodes.size()),
             shortPositions(group.nodes), formatEstimate(figures.cost.flops, formatCount),
             bytesText(figures.inputBytes), bytesText(figures.outputBytes), bytesText(figures.memoryBytes),
             formatEstimate(figures.timeEstimate(), [](double time) { return fmt::format("{:.3f}", time); })});
    }
    printTable("rlrlrrrrr", rows);
    printFallbacks(snapshot);
    fmt::print("\n{}\n", snapshot.plan.pipeline.stages == 0 ? toString(summary) : pipelineText(summary));
    printAssumedSizes(snapshot.shapes().assumedSizes);
}

}  // namespace kerf
