#include "engine/backends/dnnl/nan_checked_segment.h"

#include <atomic>
#include <cfenv>

#include "engine/base/parallel.h"

namespace kerf::onednn {
namespace {

/// Whether any of the threads has raised the flag, which each has for itself. Lowers it.
bool takeInvalidFlags(int threads) {
    const ThreadLimit limit(threads);
    std::atomic<bool> isRaised = false;
    parallelFor(threads, INT32_MAX, [&](int64_t, int64_t) {
        if (std::fetestexcept(FE_INVALID) == 0) return;
        std::feclearexcept(FE_INVALID);
        isRaised = true;
    });
    return isRaised;
}

}  // namespace

HostPlan::Kernel NanCheckedSegment::withNanSafeFallback(HostPlan::Kernel fast, int threads,
                                                        NanSafeKernelFactory makeSafe) {
    m_threads = std::max(m_threads, threads);
    return
        [this, fast = std::move(fast), threads, makeSafe = std::move(makeSafe), safe = HostPlan::Kernel()]() mutable {
            if (!m_hasMetNaN) return fast();
            const ThreadLimit limit(threads);
            if (!safe) safe = makeSafe();
            safe();
        };
}

void NanCheckedSegment::run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) {
    if (m_threads > 0 && !m_hasMetNaN) {
        takeInvalidFlags(m_threads);
        m_plan.run(inputs, outputs, times);
        m_hasMetNaN = takeInvalidFlags(m_threads);
        if (!m_hasMetNaN) return;
    }
    m_plan.run(inputs, outputs, times);
}

}  // namespace kerf::onednn
