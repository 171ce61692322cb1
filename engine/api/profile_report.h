#pragma once

#include "engine/api/profile_rows.h"
#include "engine/api/sweeps.h"

namespace kerf {

/// A profile, with whichever further results were asked for.
struct ProfileReport {
    ProfileRun run;
    Breakdown breakdown = Breakdown::Op;
    std::optional<ProfileRun> baseline{};
    std::optional<LiveMemory> memory{};
    std::vector<NodeId> criticalPath{};
    std::vector<Peaks> peaks{};
    std::vector<SweepPoint> batchSweep{};
    std::vector<SweepPoint> threadSweep{};

    /// Compared with those of the baseline, if there is one.
    std::vector<ProfileRow> rows() const;
};

/// Kerf's own profile file, with a key for each further result.
Json toJson(const ProfileReport& report);

}  // namespace kerf
