#include "engine/backends/cuda/graph_player.h"

#include "engine/base/parallel.h"

namespace kerf::cuda {
namespace {

/// One core cannot copy as fast as the bus does.
void copyInParallel(std::byte* to, const std::byte* from, int64_t bytes) {
    constexpr int64_t worthThreads = 1 << 20;
    const auto copy = [&](int64_t begin, int64_t end) { std::copy(from + begin, from + end, to + begin); };
    bytes < worthThreads ? copy(0, bytes) : parallelFor(bytes, 1, copy);
}

}  // namespace

GraphPlayer::GraphPlayer(const Context& context, gpu::Script script)
    : m_context(context),
      m_script(std::move(script)),
      m_staging(nullptr, context.driver().cuMemFreeHost),
      m_plain(nullptr, context.driver().cuGraphExecDestroy),
      m_timed(nullptr, context.driver().cuGraphExecDestroy) {
    int64_t bytes = 0;
    for (const auto* transfers : {&m_script.uploads, &m_script.downloads}) {
        for (const gpu::Transfer& transfer : *transfers) {
            m_offsets.push_back(bytes);
            bytes += (transfer.bytes / gpu::bufferAlignment + 1) * gpu::bufferAlignment;
        }
    }
    void* staging = nullptr;
    context.driver().check(context.driver().cuMemHostAlloc(&staging, bytes, 0), "lock host memory for copies");
    m_staging.reset(staging);
    m_plain = context.capture([&] { enqueue([](bool) {}); });
}

void GraphPlayer::enqueue(const std::function<void(bool)>& mark) const {
    const Driver& driver = m_context.driver();
    size_t transfer = 0;
    for (const auto& [address, bytes] : m_script.uploads) {
        const std::byte* host = staged(transfer++);
        if (bytes > 0)
            driver.check(driver.cuMemcpyHtoDAsync(pointerTo(address), host, bytes, m_context.stream()), "copy");
        mark(bytes > 0);
    }
    for (const gpu::CommandPtr& command : m_script.commands) {
        if (command) command->enqueue();
        mark(command != nullptr);
    }
    for (const auto& [address, bytes] : m_script.downloads) {
        std::byte* host = staged(transfer++);
        if (bytes > 0)
            driver.check(driver.cuMemcpyDtoHAsync(host, pointerTo(address), bytes, m_context.stream()), "copy");
        mark(bytes > 0);
    }
}

void GraphPlayer::captureTimed() {
    m_events.clear();
    const auto mark = [&](bool worked) {
        if (!worked) return m_events.push_back(m_events.back());
        m_context.mark(m_events.emplace_back(m_context.newEvent()).get());
    };
    m_timed = m_context.capture([&] {
        mark(true);
        enqueue(mark);
    });
}

void GraphPlayer::run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) {
    const bool timed = !times.empty();
    if (timed && !m_timed) captureTimed();
    Stopwatch watch;
    for (size_t i = 0; i < inputs.size(); ++i) {
        copyInParallel(staged(i), inputs[i].raw(), inputs[i].bytes());
        if (timed) times[i] = watch.lap();
    }
    m_context.launch((timed ? m_timed : m_plain).get());
    m_context.wait();
    watch.lap();
    for (size_t i = 0; i < outputs.size(); ++i) {
        copyInParallel(outputs[i].raw(), staged(inputs.size() + i), outputs[i].bytes());
        if (timed) times.last(outputs.size())[i] = watch.lap();
    }
    for (size_t step = 0; step < times.size(); ++step) {
        const bool isCopy = step < inputs.size() || step >= times.size() - outputs.size();
        const Milliseconds onDevice = m_context.between(m_events[step].get(), m_events[step + 1].get());
        times[step] = isCopy ? times[step] + onDevice : onDevice;
    }
}

}  // namespace kerf::cuda
