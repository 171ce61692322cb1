#pragma once

#include "engine/api/report.h"
#include "engine/ir/graph/model.h"
#include "engine/transform/diff_runs.h"

namespace kerf {

/// To compare two devices, give one net twice.
struct DiffRequest {
    Model before;
    Model after;
    /// These go by the inputs of either net. The samples, if any, are one set.
    SampleRequest inputs{};
    Schedule beforeSchedule{};  ///< Empty means the reference kernels.
    Schedule afterSchedule{};
    RunOptions options{};  ///< The first net takes only the threads.
    double tolerance = 0;  ///< 0 chooses one by the element types and the precision.
};

struct DiffResult {
    ShapesPtr before;
    ShapesPtr after;
    NetDiff structure;
    std::optional<RunDiff> runs{};  ///< For the caller to fill from compareRuns().

    /// Only runs that verify everything show that nets of different structure give the same answers.
    bool showsDifference() const;
};

DiffResult compareStructure(const DiffRequest& request, const Progress& progress = {});
/// Runs both sides, and finds the first tensor where they part. One net given twice needs no `structure`.
RunDiff compareRuns(const DiffRequest& request, const NetDiff* structure, const Progress& progress = {});
Json toJson(const DiffResult& result);

}  // namespace kerf
