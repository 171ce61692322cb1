#pragma once

#include "engine/runtime/check/reference.h"
#include "engine/transform/diff.h"

namespace kerf {

struct Divergence {
    ValueId before;
    ValueId after;
};

struct RunDiff {
    Verdict verdict;  ///< Where they differ, its reason names the tensor and its op, and says how far apart they are.
    std::optional<Divergence> divergence{};
};

/// One line for people.
std::string toString(const RunDiff& diff);

/// Runs both sides and finds the first tensor, in the first net's order, where they differ. For two devices, give one
/// graph twice, and no `structure`. The inputs go by the first net's names; the second takes them by name, or else by
/// position, and in its own float type. A `tolerance` of 0 chooses one by the element types and the precision.
/// It is an Error if either net does not run.
RunDiff diffRuns(const RunSide& before, const RunSide& after, const NetDiff* structure, SampleRequest request,
                 double tolerance = 0, const Progress& progress = {});

}  // namespace kerf
