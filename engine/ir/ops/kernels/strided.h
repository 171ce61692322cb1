#pragma once

#include <array>

#include "engine/base/limits.h"
#include "engine/ir/ops/movement.h"

namespace kerf {

/// Reads a StridedView in row-major order, with axes merged wherever they are contiguous.
class StridedReader {
public:
    StridedReader(const StridedView& view, int elementBytes);

    bool isContiguous() const { return m_rank == 1 && m_strides[0] == 1; }
    /// The view repeats after this many elements: 1 if all are the same one, and 0 if it does not repeat.
    int64_t period() const { return m_strides[0] == 0 && m_size > 0 ? m_size / m_dims[0] : 0; }
    /// Where element `index` lies, for a contiguous view.
    const std::byte* at(const std::byte* source, int64_t index) const {
        return source + (m_offset + index * m_strides[0]) * m_elementBytes;
    }

    /// Copies elements [begin, begin + count) of the view.
    void copyRange(const std::byte* source, int64_t begin, int64_t count, std::byte* destination) const;
    /// Copies the whole view, on several threads if it is large.
    void copyAll(const std::byte* source, std::byte* destination) const;

private:
    template <class T>
    void copyRangeOf(const T* source, int64_t begin, int64_t count, T* destination) const;
    void transposeWords(const uint32_t* source, uint32_t* destination) const;

    std::array<int64_t, limits::rank> m_dims;
    std::array<int64_t, limits::rank> m_strides;
    int m_rank = 0;
    int m_elementBytes;
    int64_t m_offset;
    int64_t m_size = 1;
};

}  // namespace kerf
