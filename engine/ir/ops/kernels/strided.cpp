#include "engine/ir/ops/kernels/strided.h"

#include <cstring>
#include <utility>

#include "engine/base/parallel.h"

#define HWY_TARGET_INCLUDE "engine/ir/ops/kernels/strided.cpp"
#include "engine/ir/ops/kernels/simd.h"

HWY_BEFORE_NAMESPACE();
namespace kerf::HWY_NAMESPACE {
namespace {

constexpr int64_t tile = 8;

/// Transposes a square that is one vector wide.
template <class Tag>
void transposeSquare(Tag tag, const uint32_t* source, int64_t sourceStride, uint32_t* destination, int64_t stride) {
    constexpr int side = MaxLanes(Tag());
    hn::Vec<Tag> lines[side];
    for (int i = 0; i < side; ++i) lines[i] = LoadU(tag, source + i * sourceStride);
    if constexpr (side > 1) {
        // Each inverse perfect shuffle moves one bit of an element's index from its column to its row.
        for (int bit = 1; bit < side; bit *= 2) {
            hn::Vec<Tag> old[side];
            for (int i = 0; i < side; ++i) old[i] = lines[i];
            for (int i = 0; i < side / 2; ++i) {
                lines[i] = ConcatEven(tag, old[2 * i + 1], old[2 * i]);
                lines[i + side / 2] = ConcatOdd(tag, old[2 * i + 1], old[2 * i]);
            }
        }
    }
    for (int i = 0; i < side; ++i) StoreU(lines[i], tag, destination + i * stride);
}

/// destination[row][column] = source[column * sourceStride + row], for `rows` rows.
void transposeRows(const uint32_t* source, int64_t sourceStride, uint32_t* destination, int64_t rows, int64_t columns) {
    constexpr hn::CappedTag<uint32_t, 4> tag;  // Wider shuffles cost more than they save.
    constexpr int64_t side = MaxLanes(tag);
    int64_t column = 0;
    for (; rows == tile && column + side <= columns; column += side) {
        for (int64_t row = 0; row < tile; row += side)
            transposeSquare(tag, source + column * sourceStride + row, sourceStride,
                            destination + row * columns + column, columns);
    }
    for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = column; i < columns; ++i) destination[row * columns + i] = source[i * sourceStride + row];
    }
}

/// The same for a few columns, as in a channel shuffle or a colour image.
void interleave(const uint32_t* source, int64_t sourceStride, uint32_t* destination, int64_t rows, int64_t columns) {
    const auto as = [=]<int Columns>() {
#pragma omp simd
        for (int64_t row = 0; row < rows; ++row) {
            for (int i = 0; i < Columns; ++i) destination[row * Columns + i] = source[i * sourceStride + row];
        }
    };
    columns == 2 ? as.operator()<2>() : columns == 3 ? as.operator()<3>() : as.operator()<4>();
}

}  // namespace
}  // namespace kerf::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerf {

using HWY_NAMESPACE::tile;

StridedReader::StridedReader(const StridedView& view, int elementBytes)
    : m_elementBytes(elementBytes), m_offset(view.offset) {
    for (size_t axis = 0; axis < view.dims.size(); ++axis) {
        const int64_t dim = view.dims[axis];
        m_size *= dim;
        if (dim == 1) continue;
        if (m_rank > 0 && m_strides[m_rank - 1] == dim * view.strides[axis]) {
            m_dims[m_rank - 1] *= dim;
        } else {
            require(m_rank < limits::rank, "a tensor is past the limit of {} axes", limits::rank);
            m_dims[m_rank++] = dim;
        }
        m_strides[m_rank - 1] = view.strides[axis];
    }
    if (m_rank == 0) std::tie(m_rank, m_dims[0], m_strides[0]) = std::tuple(1, 1, 1);
}

template <class T>
void StridedReader::copyRangeOf(const T* source, int64_t begin, int64_t count, T* destination) const {
    std::array<int64_t, limits::rank> index;
    source += m_offset;
    for (int axis = m_rank - 1; axis >= 0; --axis) {
        index[axis] = begin == 0 ? 0 : begin % m_dims[axis];
        begin = begin == 0 ? 0 : begin / m_dims[axis];
        source += index[axis] * m_strides[axis];
    }
    const int last = m_rank - 1;
    const int64_t stride = m_strides[last];
    while (true) {
        const int64_t run = std::min(count, m_dims[last] - index[last]);
        if (stride == 1 && run > 4) {
            std::memcpy(destination, source, run * sizeof(T));
        } else if (stride == 0) {
            std::fill_n(destination, run, *source);
        } else {
            for (int64_t i = 0; i < run; ++i) destination[i] = source[i * stride];
        }
        destination += run;
        count -= run;
        if (count == 0) return;
        source -= std::exchange(index[last], 0) * stride;
        for (int axis = last - 1; source += m_strides[axis], ++index[axis] == m_dims[axis]; --axis) {
            source -= std::exchange(index[axis], 0) * m_strides[axis];
        }
    }
}

void StridedReader::copyRange(const std::byte* source, int64_t begin, int64_t count, std::byte* destination) const {
    const auto as = [&]<class T>(T) {
        copyRangeOf(reinterpret_cast<const T*>(source), begin, count, reinterpret_cast<T*>(destination));
    };
    switch (m_elementBytes) {
    case 1: return as(uint8_t{});
    case 2: return as(uint16_t{});
    case 4: return as(uint32_t{});
    case 8: return as(uint64_t{});
    default: fail("Kerf cannot move elements of {} bytes", m_elementBytes);
    }
}

/// For a view whose next to last axis is the contiguous one in the source.
void StridedReader::transposeWords(const uint32_t* source, uint32_t* destination) const {
    const int64_t rows = m_dims[m_rank - 2];
    const int64_t columns = m_dims[m_rank - 1];
    const int64_t band = columns <= 4 ? 1024 : tile;
    const auto transpose = columns <= 4 ? KERF_DISPATCH(interleave) : KERF_DISPATCH(transposeRows);
    const int64_t bands = (rows + band - 1) / band;
    parallelFor(m_size / (rows * columns) * bands, std::min(band, rows) * columns, [&](int64_t begin, int64_t end) {
        for (int64_t item = begin; item < end; ++item) {
            const int64_t row = item % bands * band;
            int64_t offset = m_offset + row;
            int64_t matrix = item / bands;
            for (int axis = m_rank - 3; axis >= 0; matrix /= m_dims[axis--])
                offset += matrix % m_dims[axis] * m_strides[axis];
            transpose(source + offset, m_strides[m_rank - 1], destination + (item / bands * rows + row) * columns,
                      std::min(band, rows - row), columns);
        }
    });
}

void StridedReader::copyAll(const std::byte* source, std::byte* destination) const {
    if (m_size == 0) return;
    if (m_elementBytes == 4 && m_rank >= 2 && m_strides[m_rank - 2] == 1 && m_strides[m_rank - 1] > 1 &&
        m_dims[m_rank - 2] >= tile) {
        return transposeWords(reinterpret_cast<const uint32_t*>(source), reinterpret_cast<uint32_t*>(destination));
    }
    parallelFor(m_size, 1, [&](int64_t begin, int64_t end) {
        copyRange(source, begin, end - begin, destination + begin * m_elementBytes);
    });
}

}  // namespace kerf
#endif
