#pragma once

#include "engine/api/profile.h"

/// Further measurements that go with a profile of this machine. They take seconds.
namespace kerf {

struct Peaks {
    std::string device;
    double flops = 0;  ///< A second, on a large matrix product.
    double bytes = 0;  ///< A second, on a sum of tensors larger than any cache.
};

/// For each device of the run, with its threads and precision.
std::vector<Peaks> measurePeaks(const ProfileRun& run, const Progress& progress = {});

struct SweepPoint {
    int64_t at;        ///< The batch size or the number of threads.
    int64_t examples;  ///< In one run.
    Milliseconds latency;

    double examplesPerSecond() const { return double(examples) / latency.count() * 1000; }
};

/// Doubles the first dim of every input, until a run takes too long.
std::vector<SweepPoint> sweepBatch(const ProfileRun& run, const Progress& progress = {});
/// Doubles the threads, up to one for each core.
std::vector<SweepPoint> sweepThreads(const ProfileRun& run, const Progress& progress = {});

}  // namespace kerf
