#pragma once

#include <unordered_map>

#include "engine/backends/cuda/context.h"
#include "engine/backends/cuda/disk_cache.h"

namespace kerf::cuda {

/// Device pointers for one library call.
struct Operands {
    std::vector<void*> tensors;  ///< To the first element of each view; null for one that is absent.
    void* workspace = nullptr;
    /// On the device: a pointer to each matrix of the first view, then of the second and third.
    void** matrices = nullptr;
};

/// One way that a library has to do a piece of work.
struct Algorithm {
    int64_t workspaceBytes = 0;
    std::function<void(const Operands&)> enqueue{};
    bool needsMatrices = false;
};

using Views = std::vector<std::optional<gpu::View>>;

/// The largest power of two, up to the alignment of buffers, that divides the byte position of each of `starts`.
int alignmentOf(const Ints& starts, DType storage);

/// Picks among algorithms by timing them. The choice is kept on disk, so that later runs round as this one did.
class Tuner {
public:
    Tuner(const Context& context, const DiskCache& cache) : m_context(context), m_cache(cache) {}

    /// `work` and the views' layouts must say all that `list` depends on. Null if that gives no algorithm.
    gpu::CommandPtr fastest(const std::string& work, Views views, const std::function<std::vector<Algorithm>()>& list);

private:
    class Call;
    struct Contest {
        std::string key;
        std::vector<Algorithm> algorithms;
        bool decided = false;
    };
    void decide(Contest& contest, const Operands& operands) const;
    Milliseconds timeOf(const Algorithm& algorithm, const Operands& operands, Milliseconds toBeat) const;

    const Context& m_context;
    const DiskCache& m_cache;
    std::string m_hardware = m_context.description();
    std::unordered_map<std::string, Contest> m_contests;
};

}  // namespace kerf::cuda
