#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace kerf {

/// A buffer that is needed from step `first` to step `last`, both included.
struct Lifetime {
    int64_t bytes;
    int first;
    int last;
};

struct MemoryPlan {
    std::vector<int64_t> offsets;  ///< One for each buffer.
    int64_t bytes = 0;
};

/// Places buffers in one arena, so that those alive together do not overlap.
MemoryPlan planMemory(std::span<const Lifetime> buffers, int64_t alignment = 64);

struct SplitMemoryPlan {
    std::vector<size_t> arenas;  ///< The arena of each buffer.
    std::vector<int64_t> offsets;
    std::vector<int64_t> arenaBytes;  ///< There is at least one arena.
};

/// The same, in as many arenas as it takes for no buffer to end past `maxArenaBytes`. A larger buffer starts an arena.
SplitMemoryPlan planSplitMemory(std::span<const Lifetime> buffers, int64_t alignment, int64_t maxArenaBytes);

}  // namespace kerf
