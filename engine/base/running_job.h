#pragma once

#include "engine/base/progress.h"

namespace kerf {

/// Makes `progress` the job of this thread for a scope, unless it already has one. Kernels and loop bodies are given no
/// Progress, and learn here that they should stop.
class RunningJob {
public:
    explicit RunningJob(const Progress& progress);
    ~RunningJob();
    RunningJob(const RunningJob&) = delete;
    RunningJob& operator=(const RunningJob&) = delete;

    /// Throws Cancelled if this thread's job was asked to stop.
    static void checkCancelled();

private:
    const Progress* m_outer;
};

}  // namespace kerf
