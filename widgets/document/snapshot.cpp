#include "widgets/document/snapshot.h"

#include "engine/api/model_io.h"
#include "engine/partition/plan/optimized_plan.h"
#include "widgets/document/net_edits.h"

namespace kerf {
namespace {

Snapshot cutWith(Model model, Plan plan, const Partitioner& partitioner) {
    auto cut = std::make_shared<const Cut>(partitioner.cut(plan));
    CutSummary summary = partitioner.summarize(plan, *cut);
    return {std::move(model), std::move(plan), partitioner, std::move(cut), std::move(summary)};
}

Snapshot analyze(Model model, Plan plan, const Progress& progress) {
    const Partitioner partitioner(inferShapes(model.graph, plan.shapes, plan.bounds(), progress));
    return cutWith(std::move(model), std::move(plan), partitioner);
}

bool hasSameShapes(const Plan& a, const Plan& b) { return a.shapes == b.shapes && a.bounds() == b.bounds(); }

}  // namespace

Snapshot snapshotOf(Model model, Plan plan, const Progress& progress) {
    const std::vector<std::string> dropped = dropUnmatched(plan, *model.graph);
    Snapshot snapshot = analyze(std::move(model), std::move(plan), progress);
    for (const std::string& line : dropped) snapshot.notes.push_back("Dropped " + line);
    return snapshot;
}

Snapshot openSnapshot(Plan plan, const Progress& progress) {
    const Model model = loadModel(plan.net, {.init = plan.init, .progress = progress});
    const bool netChanged = bindPlan(plan, model);
    std::shared_ptr<const OptimizedNet> optimized;
    if (!plan.passes.empty()) optimized = describeOptimization(replayPasses(plan, model, progress), {}, plan);
    Snapshot snapshot = snapshotOf(optimized ? optimized->optimization.model : model, std::move(plan), progress);
    snapshot.optimized = std::move(optimized);
    if (netChanged) snapshot.notes.insert(snapshot.notes.begin(), "The net has changed since the plan was made.");
    return snapshot;
}

Snapshot replanned(const Snapshot& base, Plan plan, const Progress& progress) {
    const bool keepsShapes = hasSameShapes(base.plan, plan);
    // A replay would write the new shapes into the net, and give another net than this one.
    require(base.plan.shapes == plan.shapes || std::ranges::count(plan.passes, "fix-shapes") == 0,
            "The pass fix-shapes has written the input shapes into the net. Switch it off to change them.");
    Snapshot next = keepsShapes ? cutWith(base.model, std::move(plan), base.partitioner)
                                : analyze(base.model, std::move(plan), progress);
    next.optimized = base.optimized;
    if (base.optimized && !keepsShapes)
        next.optimized = describeOptimization(base.optimized->optimization, base.optimized->verification, next.plan);
    next.hasEditedNet = base.hasEditedNet;
    return next;
}

bool isQuickToReplan(const Snapshot& base, const Plan& plan) {
    constexpr size_t maxOps = 20'000;
    // A new target is asked about every op, and may first have to start its device.
    return base.graph().nodes.size() <= maxOps && hasSameShapes(base.plan, plan) && plan.target == base.plan.target &&
           plan.pipeline.stages == 0;
}

}  // namespace kerf
