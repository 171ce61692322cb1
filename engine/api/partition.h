#pragma once

#include "engine/api/snapshot.h"
#include "engine/partition/placement/edits.h"

/// Editing a cut, and its report. openSnapshot() makes the cut, and exportCut() saves it.
namespace kerf {

/// They apply in this order. Ops are as selectOps() takes them.
struct CutEdits {
    std::vector<std::string> allowedTypes{};
    std::vector<std::string> unpinnedOps{};
    std::vector<std::pair<std::string, std::string>> pins{};  ///< Ops, and a device, target or rule file.
    std::vector<std::string> uncutTensors{};
    std::vector<std::string> cutTensors{};
    std::set<int> mergedGroups{};  ///< Of the cut that the edits above give.

    bool operator==(const CutEdits&) const = default;
};

/// The notes say what else an edit did or left undone.
Snapshot editCut(const Snapshot& base, const CutEdits& edits, const Progress& progress = {});

/// Gives the plan another target. What was assumed or tuned for the old one goes; a rule file stays on offer.
void retarget(Plan& plan, const Target& target);

/// `groups`, `fallbacks`, `boundary_bytes` and the other figures of the summary.
Json cutJson(const Snapshot& snapshot);
Json toJson(std::span<const Blocker> blockers);
Json toJson(const CutTransformer::Timings& timings);

}  // namespace kerf
