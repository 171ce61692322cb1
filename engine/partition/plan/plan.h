#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/ir/graph/model.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/partition/plan/aot_config.h"
#include "engine/partition/targets/target.h"

namespace kerf {

/// Names an op in a way that survives changes elsewhere in the net.
struct OpRef {
    std::string output;  ///< The SSA name of its first output; "#12" for an op at position 12 that has none.
    std::string type;

    auto operator<=>(const OpRef&) const = default;
};

OpRef refTo(const Graph& graph, NodeId node);

/// From ops to "cpu" or the name of a target.
using Placement = std::map<OpRef, std::string>;

/// Asks for pipeline stages in place of a cut by device.
struct Pipeline {
    int stages = 0;           ///< 0 asks for none.
    int64_t memoryBytes = 0;  ///< For each stage; 0 leaves it to the target.

    bool operator==(const Pipeline&) const = default;
};

/// All the choices that decide a cut. The same plan and net always give the same cut.
struct Plan {
    Path net{};
    Path init{};                ///< Only where the weights are not found beside the net.
    std::string fingerprint{};  ///< Of the net as it was opened, before any pass.
    /// The optimizer's passes, in order. Everything below speaks of the net that they give.
    std::vector<std::string> passes{};
    ShapeHints shapes{};
    AOTConfig config{};
    /// Inputs whose rows are all the same, for AOTConfig::inBatchBroadcast.
    std::set<std::string> broadcastInputs{};
    std::set<int> blockedPositions{};
    /// Op types that the target is taken to support, whatever it says.
    std::set<std::string> allowedTypes{};
    Target target = *builtInTarget("generic");
    /// Rule files other than `target` that pins name. Built-in targets need no entry.
    std::vector<Target> otherTargets{};
    /// Chosen by hand. A pin outranks blocked types and positions, min ops and `tuned`.
    Placement pins{};
    /// Chosen by tunePlacement(), which replaces it each time.
    Placement tuned{};
    /// SSA names of tensors whose readers start a later group than the one that makes them.
    std::set<std::string> cutEdges{};
    Pipeline pipeline{};

    BoundShapeSpec bounds() const { return {config.maxBatchSize, config.maxSeqSize}; }
    /// `target`, one of `otherTargets` or a built-in one. An Error for any other name.
    Target targetNamed(const std::string& name) const;
    /// Makes targetNamed() know `other`, so that pins can name it.
    void addTarget(const Target& other);
    /// Changes `target`. Pins to the old one keep it, and what tuning chose for it is dropped.
    void setTarget(const Target& next);
    bool operator==(const Plan&) const = default;
};

/// Reads "0-3,5".
std::set<int> parsePositions(std::string_view text);
std::string positionsText(const std::set<int>& positions);

/// A hash of the ops, their attributes and wiring, and the types of the weights. It reads no large weight.
std::string fingerprintOf(const Graph& graph);

/// Makes `plan` the plan of `model`, as opened: sets its path and fingerprint. True if it was made for another net.
bool bindPlan(Plan& plan, const Model& model);
/// Drops the pins, cut edges, hints and positions that match nothing in `graph`, and gives a line for each.
std::vector<std::string> dropUnmatched(Plan& plan, const Graph& graph);

/// The net's path is stored relative to the plan file, and is absolute after loading.
Plan loadPlan(const Path& path);
void savePlan(const Plan& plan, const Path& path);
/// Whether the file is a plan rather than a net, known by content.
bool isPlanFile(const Path& path);

}  // namespace kerf
