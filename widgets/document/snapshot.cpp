#include "widgets/document/snapshot.h"

#include "engine/formats/model_io.h"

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

Snapshot openSnapshot(Plan plan, const Progress& progress) {
    Model model = loadModel(plan.net, {.init = plan.init, .progress = progress});
    bindPlan(plan, model);
    std::vector<std::string> dropped = dropUnmatched(plan, *model.graph);
    Snapshot snapshot = analyze(std::move(model), std::move(plan), progress);
    snapshot.notes = std::move(dropped);
    return snapshot;
}

Snapshot replanned(const Snapshot& base, Plan plan, const Progress& progress) {
    if (hasSameShapes(base.plan, plan)) return cutWith(base.model, std::move(plan), base.partitioner);
    return analyze(base.model, std::move(plan), progress);
}

bool isQuickToReplan(const Snapshot& base, const Plan& plan) {
    constexpr size_t mostOps = 20'000;
    // A new target is asked about every op, and may first have to start its device.
    return base.graph().nodes.size() <= mostOps && hasSameShapes(base.plan, plan) && plan.target == base.plan.target &&
           plan.pipeline.stages == 0;
}

}  // namespace kerf
