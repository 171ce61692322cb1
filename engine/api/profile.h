#pragma once

#include "engine/api/run_setup.h"
#include "engine/runtime/profile.h"

/// Timing a net or importing its times, and what follows from them.
namespace kerf {

struct ProfileRun {
    SnapshotPtr snapshot;
    Profile profile{};
    ShapesPtr shapes{};    ///< At the sizes that ran.
    std::string source{};  ///< The devices that ran, or the name of the file that it was read from.
    bool isImported = false;
    RunSettings settings{};
    Notes notes{};
};

/// A `runs` of 0 repeats until the median is stable.
ProfileRun measureProfile(const SnapshotPtr& snapshot, const RunSettings& settings, int runs = 0,
                          const Progress& progress = {});
/// Lays a file that loadProfile() takes on the net.
ProfileRun importProfile(const SnapshotPtr& snapshot, const Path& file, const Progress& progress = {});

/// "CUDA" for ONNX Runtime's "CUDAExecutionProvider".
std::string shortDeviceName(const std::string& device);
/// A group for each device of the run, as a profile from another runtime gives them. Ops that it lacks make one more.
Cut cutByDevice(const Profile& profile);
/// The chain of dependent ops that takes longest, which no number of devices would shorten.
std::vector<NodeId> criticalPathOf(const ProfileRun& run);

struct LiveMemory {
    std::vector<NodeId> order;  ///< In which the ops ran.
    std::vector<double> bytes;  ///< Of the tensors that are alive while each runs, without weights.
    int peak = 0;               ///< A position in `order`.
    Estimate peakBytes;
    std::vector<std::pair<ValueId, Estimate>> aliveAtPeak;  ///< With their bytes.
};

/// From the shapes that ran. Fused kernels and ops that work in place need less.
LiveMemory liveMemoryOf(const ProfileRun& run);

}  // namespace kerf
