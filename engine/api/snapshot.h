#pragma once

#include "engine/api/inputs.h"
#include "engine/api/report.h"
#include "engine/partition/exports/cut_transformer.h"

/// Opening a net with a plan, and changing the plan.
namespace kerf {

struct OptimizedNet;
struct TuneResult;

/// A net, a plan and all that follows from them. It never changes, so jobs and an undo stack share it freely.
struct Snapshot {
    Model model;  ///< After the plan's passes.
    Plan plan;
    Partitioner partitioner;
    std::shared_ptr<const Cut> cut{};  ///< Null only where OpenOptions::cuts was off.
    CutSummary summary{};
    CutTransformer::Timings timings{};
    std::shared_ptr<const OptimizedNet> optimized{};  ///< Where the plan has passes.
    bool hasEditedNet = false;  ///< Surgery has changed the net, so no file holds it and the plan cannot replay it.
    std::shared_ptr<const TuneResult> tuning{};  ///< Only on the snapshot that tuning made.
    Notes notes{};                               ///< About the step that led here.

    const Graph& graph() const { return *model.graph; }
    const Shapes& shapes() const { return *partitioner.shapes(); }
    Partition partition() const { return {model, partitioner.shapes(), plan, *cut}; }
};

using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// What is set here overrides the plan. Where it matches nothing in the net, that is an Error; the same in the plan is
/// dropped with a note, since the net may have changed.
struct OpenOptions {
    GivenShapes shapes{};
    NamedTensors inputs{};  ///< Only their shapes count.
    std::optional<Target> target{};
    std::optional<AOTConfig> config{};  ///< The next four override it in turn.
    std::optional<int64_t> maxBatchSize{};
    std::optional<int64_t> maxSeqSize{};
    std::optional<std::string> blockedOps{};
    std::optional<int32_t> minOps{};
    std::optional<std::set<int>> blockedPositions{};
    std::optional<std::set<std::string>> broadcastInputs{};
    std::optional<Pipeline> pipeline{};
    bool cuts = true;  ///< Off saves the time of a cut that nothing will use.

    void applyTo(Plan& plan) const;
};

/// Opens the plan's net, and replays its passes.
Snapshot openSnapshot(Plan plan, const OpenOptions& options = {}, const Progress& progress = {});
/// Fits the plan to a net that has been through the plan's passes. The notes list what no longer matches.
Snapshot snapshotOf(Model model, Plan plan, const Progress& progress = {});
/// The same net under another plan. Shapes are inferred again only if the plan asks for others.
Snapshot replanned(const Snapshot& base, Plan plan, const Progress& progress = {});
/// Whether replanned() takes one linear pass, and so fits in a frame.
bool isQuickToReplan(const Snapshot& base, const Plan& plan);

}  // namespace kerf
