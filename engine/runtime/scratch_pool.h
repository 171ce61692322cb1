#pragma once

#include <bit>
#include <map>

#include "engine/ir/graph/tensor.h"

namespace kerf {

/// Working memory for the subgraphs of one run. They take turns, so they can share it, and it does not grow with their
/// number. What a block holds is lost when its user's turn ends.
class ScratchPool {
public:
    /// A block of at least `bytes`, shared by all that name the same `owner`. Sizes are rounded up to powers of two.
    /// The pool does not keep a block alive, so a device frees its own.
    template <class Allocate>
    std::shared_ptr<void> take(const void* owner, int64_t bytes, const Allocate& allocate) {
        const auto rounded = int64_t(std::bit_ceil(uint64_t(bytes)));
        std::weak_ptr<void>& known = m_blocks[{owner, rounded}];
        std::shared_ptr<void> block = known.lock();
        if (!block) known = block = allocate(rounded);
        return block;
    }

private:
    std::map<std::pair<const void*, int64_t>, std::weak_ptr<void>> m_blocks;
};

/// Bytes on the host, from the pool if there is one.
inline Tensor hostArena(ScratchPool* pool, const void* owner, int64_t bytes) {
    const auto allocate = [](int64_t size) { return Tensor(DType::UInt8, {size}).storage(); };
    return {DType::UInt8, {bytes}, pool ? pool->take(owner, bytes, allocate) : allocate(bytes)};
}

}  // namespace kerf
