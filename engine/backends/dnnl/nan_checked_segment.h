#pragma once

#include "engine/runtime/host/host_plan.h"

namespace kerf::onednn {

/// Makes a slower kernel that does a step's work and keeps NaN. It is called when that is first needed.
using NanSafeKernelFactory = std::function<HostPlan::Kernel()>;

/// oneDNN's Relu, clamps and max pool turn NaN into a number, which would hide a fault in the net or its inputs.
/// Comparing with NaN raises the processor's flag for an invalid operation, so checking for one costs nothing for each
/// element. A run that raises the flag is repeated with the NaN-safe kernels, and later runs use those from the start.
class NanCheckedSegment final : public CompiledSegment {
public:
    HostPlan& plan() { return m_plan; }
    /// For a step that loses NaN, and runs on so many threads.
    HostPlan::Kernel withNanSafeFallback(HostPlan::Kernel fast, int threads, NanSafeKernelFactory makeSafe);

    const std::vector<Step>& steps() const override { return m_plan.steps(); }
    void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) override;

private:
    HostPlan m_plan;
    int m_threads = 0;  ///< The most that any step with a fallback uses.
    bool m_hasMetNaN = false;
};

}  // namespace kerf::onednn
