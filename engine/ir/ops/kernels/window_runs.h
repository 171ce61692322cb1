#pragma once

#include <span>
#include <vector>

#include "engine/ir/ops/window.h"

namespace kerf {

/// Where a window's taps land inside a plane, leaving padding out. Convolutions and pools of any rank are loops over
/// these runs.
class WindowRuns {
public:
    /// Window positions [position, position + count) read, through one tap, the plane from `source` in steps of
    /// stride().
    struct Run {
        int64_t tap;
        int64_t position;
        int64_t source;
        int64_t count;
    };

    /// The window takes `positions` steps along each axis of a plane of `plane`.
    WindowRuns(const Window& window, const Ints& plane, const Ints& positions);

    int64_t stride() const { return m_stride; }
    /// A row is the positions along the last axis.
    int64_t rowCount() const { return int64_t(m_rowStarts.size()) - 1; }
    std::span<const Run> ofRows(int64_t begin, int64_t end) const {
        return std::span(m_runs).subspan(m_rowStarts[begin], m_rowStarts[end] - m_rowStarts[begin]);
    }
    std::span<const Run> all() const { return m_runs; }

private:
    int64_t m_stride;
    std::vector<Run> m_runs;
    std::vector<size_t> m_rowStarts;
};

inline Ints spatialDims(const Ints& dims) { return {dims.begin() + 2, dims.end()}; }

}  // namespace kerf
