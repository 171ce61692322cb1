#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/partition/exports/exports.h"

namespace kerf {

struct OptimizedNet;
struct TuneResult;

/// A net, a plan and all that follows from them. It never changes, so jobs and the undo stack share it freely.
struct Snapshot {
    Model model;
    Plan plan;
    Partitioner partitioner;
    std::shared_ptr<const Cut> cut;
    CutSummary summary;
    std::shared_ptr<const OptimizedNet> optimized{};  ///< Where the plan has passes.
    bool hasEditedNet = false;  ///< Surgery has changed the net, so no file holds it and the plan cannot replay it.
    std::shared_ptr<const TuneResult> tuning{};  ///< Only on the snapshot that tuning made.
    std::vector<std::string> notes{};            ///< What to tell the user about the step that led here.

    const Graph& graph() const { return *model.graph; }
    const Shapes& shapes() const { return *partitioner.shapes(); }
    Partition partition() const { return {model, partitioner.shapes(), plan, *cut}; }
};

/// Fits the plan to the net, which has been through the plan's passes. The notes list what no longer matches.
Snapshot snapshotOf(Model model, Plan plan, const Progress& progress = {});
/// Opens the plan's net, and replays its passes.
Snapshot openSnapshot(Plan plan, const Progress& progress = {});
/// The same net under another plan. Shapes are inferred again only if the plan asks for others.
Snapshot replanned(const Snapshot& base, Plan plan, const Progress& progress = {});
/// Whether replanned() takes one linear pass, and so fits in a frame.
bool isQuickToReplan(const Snapshot& base, const Plan& plan);

}  // namespace kerf
