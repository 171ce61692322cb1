#include "engine/api/snapshot.h"

#include "engine/api/model_io.h"
#include "engine/api/optimize.h"
#include "engine/partition/plan/optimized_plan.h"

namespace kerf {
namespace {

Snapshot withCut(Snapshot snapshot, Cut cut) {
    snapshot.summary = snapshot.partitioner.summarize(snapshot.plan, cut);
    snapshot.cut = std::make_shared<const Cut>(std::move(cut));
    return snapshot;
}

Snapshot analyze(Model model, Plan plan, const Progress& progress) {
    const CutTransformer transformer(std::move(model), std::move(plan), progress);
    const Partition& made = transformer.partition();
    return withCut({.model = made.model,
                    .plan = made.plan,
                    .partitioner = transformer.partitioner(),
                    .timings = transformer.timings()},
                   made.cut);
}

Snapshot withoutCut(const Model& model, const Plan& plan, const Progress& progress) {
    return {model, plan, Partitioner(inferShapes(model.graph, plan.shapes, plan.bounds(), progress))};
}

void fitPlan(Plan& plan, const Graph& graph, Notes& notes) {
    for (const std::string& line : dropUnmatched(plan, graph)) notes.push_back("dropped " + line);
}

void noteUnboundedStages(Snapshot& snapshot) {
    const auto isUnbounded = [](const GroupSummary& group) { return group.memoryBytes.isUnlimited; };
    if (snapshot.plan.pipeline.stages > 0 && std::ranges::any_of(snapshot.summary.groups, isUnbounded))
        snapshot.notes.emplace_back("some shapes have no bound, so the times and memory of the stages are too low");
}

bool hasSameShapes(const Plan& a, const Plan& b) { return a.shapes == b.shapes && a.bounds() == b.bounds(); }

}  // namespace

void OpenOptions::applyTo(Plan& plan) const {
    for (auto& [name, type] : shapes.with(inputs)) plan.shapes[name] = std::move(type);
    if (target) plan.setTarget(*target);
    if (config) plan.config = *config;
    if (maxBatchSize) plan.config.maxBatchSize = *maxBatchSize;
    if (maxSeqSize) plan.config.maxSeqSize = *maxSeqSize;
    if (blockedOps) plan.config.blockedOps = *blockedOps;
    if (minOps) plan.config.minOps = *minOps;
    if (blockedPositions) plan.blockedPositions = *blockedPositions;
    if (pipeline) plan.pipeline = *pipeline;
    if (!broadcastInputs) return;
    plan.broadcastInputs = *broadcastInputs;
    plan.config.inBatchBroadcast = true;
}

Snapshot openSnapshot(Plan plan, const OpenOptions& options, const Progress& progress) {
    Model model = loadModel(plan.net, {.init = plan.init, .progress = progress});
    options.shapes.requireInputsOf(model);
    Notes notes;
    if (bindPlan(plan, model)) notes.emplace_back("the net has changed since the plan was made");
    std::optional<Optimization> replayed;
    if (!plan.passes.empty()) model = replayed.emplace(replayPasses(plan, model, progress)).model;
    fitPlan(plan, *model.graph, notes);

    options.applyTo(plan);
    if (options.broadcastInputs || options.blockedPositions) {
        Plan asked{.broadcastInputs = plan.broadcastInputs, .blockedPositions = plan.blockedPositions};
        for (const std::string& line : dropUnmatched(asked, *model.graph)) fail("cannot use {}", line);
    }

    Snapshot snapshot = options.cuts ? analyze(model, plan, progress) : withoutCut(model, plan, progress);
    if (replayed) snapshot.optimized = describeOptimization(std::move(*replayed), {}, snapshot.plan, progress);
    snapshot.notes = std::move(notes);
    noteUnboundedStages(snapshot);
    return snapshot;
}

Snapshot snapshotOf(Model model, Plan plan, const Progress& progress) {
    Notes notes;
    fitPlan(plan, *model.graph, notes);
    Snapshot snapshot = analyze(std::move(model), std::move(plan), progress);
    snapshot.notes = std::move(notes);
    return snapshot;
}

Snapshot replanned(const Snapshot& base, Plan plan, const Progress& progress) {
    const bool keepsShapes = hasSameShapes(base.plan, plan);
    // A replay would write the new shapes into the net, and give another net than this one.
    require(base.plan.shapes == plan.shapes || std::ranges::count(plan.passes, "fix-shapes") == 0,
            "The pass fix-shapes has written the input shapes into the net. Switch it off to change them.");
    Snapshot next = keepsShapes ? withCut({base.model, plan, base.partitioner}, base.partitioner.cut(plan))
                                : analyze(base.model, std::move(plan), progress);
    next.optimized = base.optimized;
    if (const auto& optimized = base.optimized; optimized && !keepsShapes)
        next.optimized = describeOptimization(optimized->optimization, optimized->verification, next.plan, progress);
    next.hasEditedNet = base.hasEditedNet;
    if (next.plan.pipeline != base.plan.pipeline) noteUnboundedStages(next);
    return next;
}

bool isQuickToReplan(const Snapshot& base, const Plan& plan) {
    constexpr size_t maxOps = 20'000;
    // A new target is asked about every op, and may first have to start its device.
    return base.graph().nodes.size() <= maxOps && hasSameShapes(base.plan, plan) && plan.target == base.plan.target &&
           plan.pipeline.stages == 0;
}

}  // namespace kerf
