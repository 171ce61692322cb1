#include "engine/api/partition.h"

#include "engine/api/lookup.h"
#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/partition/plan/blocked_types.h"

namespace kerf {
namespace {

Json namesOf(const std::map<std::string, ValueId>& references) {
    Json names = Json::array();
    for (const auto& [name, value] : references) names.push_back(name);
    return names;
}

Target targetFor(const Plan& plan, const std::string& nameOrFile) {
    const std::string name = lowercase(nameOrFile);
    const bool isInPlan = name == plan.target.name || std::ranges::count(plan.otherTargets, name, &Target::name) > 0;
    return isInPlan ? plan.targetNamed(name) : findTarget(nameOrFile);
}

}  // namespace

Snapshot editCut(const Snapshot& base, const CutEdits& edits, const Progress& progress) {
    const Partitioner& net = base.partitioner;
    const Graph& graph = base.graph();
    Plan plan = base.plan;
    Notes notes;
    const auto apply = [&](Edit edit) {
        if (!edit.note.empty()) notes.push_back(edit.note);
        plan = std::move(edit.plan);
    };
    for (const std::string& type : edits.allowedTypes) {
        require(TypeSet(opTypesIn(graph)).contains(type), "the net has no op of type \"{}\"", type);
        apply(allowType(net, plan, type));
    }
    for (const std::string& ops : edits.unpinnedOps) apply(unpinOps(net, plan, selectOps(graph, ops)));
    for (const auto& [ops, place] : edits.pins) apply(pinOps(net, plan, selectOps(graph, ops), targetFor(plan, place)));
    for (const std::string& name : edits.uncutTensors) apply(uncutEdge(net, plan, tensorNamed(graph, name)));
    for (const std::string& name : edits.cutTensors) apply(cutAtEdge(net, plan, tensorNamed(graph, name)));
    if (!edits.mergedGroups.empty()) {
        const Cut cut = net.cut(plan);
        const std::vector<int> groups(edits.mergedGroups.begin(), edits.mergedGroups.end());
        require(groups.front() >= 0 && groups.back() < std::ssize(cut.groups), "cannot merge groups {}: the cut has {}",
                positionsText(edits.mergedGroups), counted(std::ssize(cut.groups), "group"));
        apply(mergeGroups(net, plan, cut, groups));
    }
    Snapshot next = replanned(base, std::move(plan), progress);
    next.notes = std::move(notes);
    return next;
}

void retarget(Plan& plan, const Target& target) {
    const Target old = plan.target;
    plan.setTarget(target);
    if (old.name == target.name) return;
    if (builtInTarget(old.name) != old) plan.addTarget(old);
    plan.allowedTypes.clear();
}

Json cutJson(const Snapshot& snapshot) {
    const Graph& graph = snapshot.graph();
    const CutSummary& summary = snapshot.summary;
    Json groups = Json::array();
    for (const TransformSubgraph& group : snapshot.cut->groups) {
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
    for (int op = 0; op < snapshot.cut->fallbacks.size(); ++op) {
        const std::optional<Fallback>& fallback = snapshot.cut->fallbacks[op];
        if (!fallback) continue;
        fallbacks.push_back({{"op", op},
                             {"name", graph.label(NodeId(op))},
                             {"type", graph.nodes[op].type},
                             {"cause", toString(fallback->cause)},
                             {"reason", fallback->reason}});
    }
    const Share& share = summary.offloadedFlopsShare;
    return {{"target", snapshot.plan.target.name},
            {"groups", std::move(groups)},
            {"fallbacks", std::move(fallbacks)},
            {"boundary_bytes", wholeNumber(summary.boundaryBytes.value)},
            {"boundary_bytes_exact", summary.boundaryBytes.isExact()},
            {"exact", summary.timeEstimate().isExact()},
            {"assumed_sizes", snapshot.shapes().assumedSizes},
            {"offloaded_flops_share", share.low == share.high ? Json(share.value) : Json()},
            {"offloaded_flops_share_range", {share.low, share.high}},
            {"estimated_ms", summary.time.count()}};
}

Json toJson(std::span<const Blocker> blockers) {
    Json json = Json::array();
    for (const Blocker& blocker : blockers) {
        json.push_back({{"text", blocker.text},
                        {"ops", blocker.ops},
                        {"groups_after", blocker.after.groups.size()},
                        {"boundary_bytes_after", wholeNumber(blocker.after.boundaryBytes.value)},
                        {"estimated_ms_after", blocker.after.time.count()}});
    }
    return json;
}

Json toJson(const CutTransformer::Timings& timings) {
    return {{"ssa", timings.ssa.count()}, {"shapes", timings.shapes.count()}, {"cut", timings.cut.count()}};
}

}  // namespace kerf
