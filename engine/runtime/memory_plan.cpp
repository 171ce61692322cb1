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

    int64_t take(int64_t bytes) {
        auto gap = m_bySize.lower_bound({bytes, 0});
        if (gap == m_bySize.end()) {
            const int64_t offset = m_size;
            m_size += bytes;
            return removeGapEndingAt(offset, [&](int64_t reused) { m_size -= reused; });
        }
        const auto [length, offset] = *gap;
        remove(offset);
        if (length > bytes) insert(offset + bytes, length - bytes);
        return offset;
    }

    void release(int64_t offset, int64_t bytes) {
        if (m_byOffset.contains(offset + bytes)) bytes += remove(offset + bytes);
        offset = removeGapEndingAt(offset, [&](int64_t before) { bytes += before; });
        insert(offset, bytes);
    }

private:
    /// Gives where the gap started, or `end` if there is none.
    template <class OnFound>
    int64_t removeGapEndingAt(int64_t end, const OnFound& onFound) {
        auto gap = m_byOffset.lower_bound(end);
        if (gap == m_byOffset.begin()) return end;
        const auto [offset, length] = *--gap;
        if (offset + length != end) return end;
        onFound(remove(offset));
        return offset;
    }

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

}  // namespace

MemoryPlan planMemory(std::span<const Lifetime> buffers, int64_t alignment) {
    // Within a step, all its buffers are taken before any is released.
    std::vector<std::tuple<int, bool, size_t>> events;
    for (size_t i = 0; i < buffers.size(); ++i) {
        if (buffers[i].bytes == 0) continue;
        events.emplace_back(buffers[i].first, false, i);
        events.emplace_back(std::max(buffers[i].first, buffers[i].last), true, i);
    }
    std::ranges::sort(events);
    Arena arena;
    std::vector<int64_t> offsets(buffers.size());
    for (const auto& [step, releases, i] : events) {
        const int64_t bytes = (buffers[i].bytes + alignment - 1) / alignment * alignment;
        if (releases) {
            arena.release(offsets[i], bytes);
        } else {
            offsets[i] = arena.take(bytes);
        }
    }
    return {std::move(offsets), arena.size()};
}

}  // namespace kerf
