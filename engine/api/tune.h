#pragma once

#include "engine/api/snapshot.h"
#include "engine/partition/tuning/tune.h"

namespace kerf {

/// Takes a device's costs from a saved profile, and adds that device to the choice. An empty `device` means the one
/// that the profile names. Gives a warning if parts of the profile fit no op.
Notes addProfile(TuneOptions& options, const GraphPtr& graph, const Path& file, const std::string& device = {});

/// The snapshot with the fastest placement, which replaces any pipeline. Snapshot::tuning has the trials.
Snapshot tuneNet(const Snapshot& base, const TuneOptions& options, const Progress& progress = {});
/// cutJson(), with the trials.
Json tuningJson(const Snapshot& tuned);

}  // namespace kerf
