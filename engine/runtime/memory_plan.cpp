#include "engine/runtime/memory_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace kerf {
namespace {

/// Best-fit allocation in an arena that grows at its end.
class Arena {
public:
    int64_t size() const { return m_size; }

    /// Where take() would put a buffer.
    int64_t placeFor(int64_t bytes) const {
        if (const auto gap = m_bySize.lower_bound({bytes, 0}); gap != m_bySize.end()) return gap->second;
        if (m_byOffset.empty()) return m_size;
        const auto [offset, length] = *m_byOffset.rbegin();
        return offset + length == m_size ? offset : m_size;
    }

    int64_t take(int64_t bytes) {
        const int64_t offset = placeFor(bytes);
        const int64_t length = offset < m_size ? remove(offset) : 0;
        if (length > bytes) insert(offset + bytes, length - bytes);
        m_size = std::max(m_size, offset + bytes);
        return offset;
    }

    void release(int64_t offset, int64_t bytes) {
        if (m_byOffset.contains(offset + bytes)) bytes += remove(offset + bytes);
        if (auto gap = m_byOffset.lower_bound(offset); gap != m_byOffset.begin()) {
            const auto [start, length] = *--gap;
            if (start + length == offset) return insert(start, remove(start) + bytes);
        }
        insert(offset, bytes);
    }

private:
    void insert(int64_t offset, int64_t length) {
        m_byOffset.emplace(offset, length);
        m_bySize.emplace(length, offset);
    }

    int64_t remove(int64_t offset) {
        const int64_t length = m_byOffset.extract(offset).mapped();
        m_bySize.erase({length, offset});
        return length;
    }

    int64_t m_size = 0;
    std::map<int64_t, int64_t> m_byOffset;
    std::set<std::pair<int64_t, int64_t>> m_bySize;
};

/// The arena that would grow least, or else a new one.
size_t chooseArena(std::vector<Arena>& arenas, int64_t bytes, int64_t maxArenaBytes) {
    size_t best = arenas.size();
    int64_t minGrowth = INT64_MAX;
    for (size_t i = 0; i < arenas.size(); ++i) {
        const int64_t offset = arenas[i].placeFor(bytes);
        const int64_t growth = std::max<int64_t>(offset + bytes - arenas[i].size(), 0);
        if ((offset == 0 || offset + bytes <= maxArenaBytes) && growth < minGrowth)
            std::tie(best, minGrowth) = std::pair(i, growth);
    }
    if (best == arenas.size()) arenas.emplace_back();
    return best;
}

}  // namespace

MemoryPlan planMemory(std::span<const Lifetime> buffers, int64_t alignment) {
    SplitMemoryPlan plan = planSplitMemory(buffers, alignment, INT64_MAX);
    return {std::move(plan.offsets), plan.arenaBytes[0]};
}

SplitMemoryPlan planSplitMemory(std::span<const Lifetime> buffers, int64_t alignment, int64_t maxArenaBytes) {
    // Within a step, all its buffers are taken before any is released.
    std::vector<std::tuple<int, bool, size_t>> events;
    for (size_t i = 0; i < buffers.size(); ++i) {
        if (buffers[i].bytes == 0) continue;
        events.emplace_back(buffers[i].first, false, i);
        events.emplace_back(std::max(buffers[i].first, buffers[i].last), true, i);
    }
    std::ranges::sort(events);
    std::vector<Arena> arenas(1);
    SplitMemoryPlan plan{std::vector<size_t>(buffers.size()), std::vector<int64_t>(buffers.size()), {}};
    for (const auto& [step, releases, i] : events) {
        const int64_t bytes = (buffers[i].bytes + alignment - 1) / alignment * alignment;
        if (releases) {
            arenas[plan.arenas[i]].release(plan.offsets[i], bytes);
        } else {
            plan.arenas[i] = chooseArena(arenas, bytes, maxArenaBytes);
            plan.offsets[i] = arenas[plan.arenas[i]].take(bytes);
        }
    }
    for (const Arena& arena : arenas) plan.arenaBytes.push_back(arena.size());
    return plan;
}

}  // namespace kerf
