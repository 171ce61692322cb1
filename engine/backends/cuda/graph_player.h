#pragma once

#include "engine/backends/cuda/context.h"

namespace kerf::cuda {

/// Replays a script as one CUDA graph. A timed run replays a second graph, which has an event after each step.
class GraphPlayer final : public gpu::Player {
public:
    GraphPlayer(const Context& context, gpu::Script script);
    void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) override;

private:
    /// `mark` is called after each step, and told whether that did anything.
    void enqueue(const std::function<void(bool)>& mark) const;
    void captureTimed();
    std::byte* staged(size_t transfer) const { return static_cast<std::byte*>(m_staging.get()) + m_offsets[transfer]; }

    const Context& m_context;
    gpu::Script m_script;
    /// A graph copies from fixed addresses, so inputs and outputs pass through this page-locked block.
    Owned<void*> m_staging;
    Ints m_offsets;                                     ///< Of each upload, and then each download.
    std::vector<std::shared_ptr<CUevent_st>> m_events;  ///< Before the first step, and after each.
    Owned<CUgraphExec> m_plain, m_timed;
};

}  // namespace kerf::cuda
