#include "app/cli/cut_report.h"

#include "engine/base/text.h"

namespace kerf {
namespace {

Json namesOf(const std::map<std::string, ValueId>& references) {
    Json names = Json::array();
    for (const auto& [name, value] : references) names.push_back(name);
    return names;
}

std::string bytesText(const Estimate& bytes) { return formatEstimate(bytes, formatBytes); }

std::string shortPositions(const std::vector<NodeId>& ops) {
    constexpr size_t longest = 24;
    const std::string text = positionsText({ops.begin(), ops.end()});
    return text.size() <= longest ? text : text.substr(0, text.rfind(',', longest)) + ",...";
}

/// One row for each cause, and for each type where the cause lies in that.
void printFallbacks(const Partition& partition) {
    using Cause = Fallback::Cause;
    const Graph& graph = *partition.model.graph;
    std::map<std::pair<Cause, std::string>, std::vector<NodeId>> kinds;
    for (int op = 0; op < partition.cut.fallbacks.size(); ++op) {
        const std::optional<Fallback>& fallback = partition.cut.fallbacks[op];
        if (!fallback) continue;
        const bool liesInType = fallback->cause == Cause::BlockedType || fallback->cause == Cause::Unsupported;
        kinds[{fallback->cause, liesInType ? graph.nodes[op].type : ""}].push_back(NodeId(op));
    }
    if (kinds.empty()) return;
    std::vector<std::vector<std::string>> rows{{"Off the target", "Ops", "Positions", "Why (of the first)"}};
    for (const auto& [kind, ops] : kinds) {
        std::set<std::string> types;
        for (const NodeId op : ops) types.insert(graph.nodes[op].type);
        rows.push_back({types.size() == 1 ? *types.begin() : counted(types.size(), "type"), std::to_string(ops.size()),
                        shortPositions(ops), partition.cut.fallbacks[ops[0]]->reason});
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

Options plannedModelOption() { return {{"model", "MODEL", "A net's file, a folder that holds one net, or a plan"}}; }

Options cutExportOptions() {
    return {{"--save-plan", "FILE", "Save the plan, for --plan and the window"},
            {"--save-placed", "OUT",
             "Save the net with each op's place: Caffe2 device options, or ONNX layer annotations"}};
}

std::vector<Path> writeCutExports(const Arguments& arguments, const Partition& partition) {
    const Path plan = arguments.has("save-plan") ? outputFrom(arguments, "save-plan", partition.model) : Path();
    std::vector<Path> saved;
    if (arguments.has("output")) {
        const Path& folder = saved.emplace_back(arguments.text("output"));
        for (const std::string& warning : exportParts(partition, folder, arguments.progress())) printWarning(warning);
    }
    if (arguments.has("save-placed"))
        saved.push_back(exportPlacedNet(partition, arguments.text("save-placed"), arguments.progress()));
    if (arguments.has("save-plan")) savePlan(partition.plan, saved.emplace_back(plan));
    return saved;
}

Json cutJson(const Partition& partition, const CutSummary& summary) {
    const Graph& graph = *partition.model.graph;
    Json groups = Json::array();
    for (const TransformSubgraph& group : partition.cut.groups) {
        const GroupSummary& figures = summary.groups[group.group_id];
        groups.push_back({{"group_id", group.group_id},
                          {"device", group.device},
                          {"device_type", toString(group.device_type)},
                          {"offloaded", group.needed},
                          {"ops", group.nodes},
                          {"inputs", namesOf(group.external_input_refs)},
                          {"outputs", namesOf(group.external_output_refs)},
                          {"exact", (figures.cost.flops + figures.cost.bytes + figures.memoryBytes).isExact()},
                          {"flops", figures.cost.flops.value},
                          {"input_bytes", wholeNumber(figures.inputBytes.value)},
                          {"output_bytes", wholeNumber(figures.outputBytes.value)},
                          {"weight_bytes", wholeNumber(figures.weightBytes.value)},
                          {"memory_bytes", wholeNumber(figures.memoryBytes.value)},
                          {"estimated_ms", figures.time.count()}});
    }
    Json fallbacks = Json::array();
    for (int op = 0; op < partition.cut.fallbacks.size(); ++op) {
        const std::optional<Fallback>& fallback = partition.cut.fallbacks[op];
        if (!fallback) continue;
        fallbacks.push_back({{"op", op},
                             {"name", graph.label(NodeId(op))},
                             {"type", graph.nodes[op].type},
                             {"cause", toString(fallback->cause)},
                             {"reason", fallback->reason}});
    }
    const Share& share = summary.offloadedFlopsShare;
    return {{"target", partition.plan.target.name},
            {"groups", std::move(groups)},
            {"fallbacks", std::move(fallbacks)},
            {"boundary_bytes", wholeNumber(summary.boundaryBytes.value)},
            {"boundary_bytes_exact", summary.boundaryBytes.isExact()},
            {"exact", summary.timeEstimate().isExact()},
            {"assumed_sizes", partition.shapes->assumedSizes},
            {"offloaded_flops_share", share.low == share.high ? Json(share.value) : Json()},
            {"offloaded_flops_share_range", {share.low, share.high}},
            {"estimated_ms", summary.time.count()}};
}

void printCut(const Partition& partition, const CutSummary& summary) {
    std::vector<std::vector<std::string>> rows{
        {"Group", "Device", "Ops", "Positions", "FLOPs", "In", "Out", "Memory", "Est. ms"}};
    for (const TransformSubgraph& group : partition.cut.groups) {
        const GroupSummary& figures = summary.groups[group.group_id];
        rows.push_back(
            {std::to_string(group.group_id), group.device, std::to_string(group.nodes.size()),
             shortPositions(group.nodes), formatEstimate(figures.cost.flops, formatCount),
             bytesText(figures.inputBytes), bytesText(figures.outputBytes), bytesText(figures.memoryBytes),
             formatEstimate(figures.timeEstimate(), [](double time) { return fmt::format("{:.3f}", time); })});
    }
    printTable("rlrlrrrrr", rows);
    printFallbacks(partition);
    fmt::print("\n{}\n", partition.plan.pipeline.stages == 0 ? toString(summary) : pipelineText(summary));
    printAssumedSizes(partition.shapes->assumedSizes);
}

}  // namespace kerf
