#include "engine/ir/ops/kernels/window_runs.h"

#include "engine/base/running_job.h"
#include "engine/ir/graph/tensor.h"

namespace kerf {

WindowRuns::WindowRuns(const Window& window, const Ints& plane, const Ints& positions)
    : m_stride(window.strides.back()) {
    const int last = window.rank() - 1;
    const Ints pads = toInts(window.padsBefore);
    const Ints planeStrides = rowMajorStrides(plane);
    const int64_t width = positions[last];
    const int64_t rows = product(std::span(positions).first(last));
    const int64_t tapRows = window.volume() / window.kernel[last];
    for (int64_t row = 0; row < rows; ++row) {
        RunningJob::checkCancelled();
        m_rowStarts.push_back(m_runs.size());
        for (int64_t tapRow = 0; tapRow < tapRows; ++tapRow) {
            int64_t offset = 0;
            int64_t rowRest = row;
            int64_t tapRest = tapRow;
            for (int axis = last - 1; axis >= 0 && offset >= 0;
                 rowRest /= positions[axis], tapRest /= window.kernel[axis--]) {
                const int64_t at = rowRest % positions[axis] * window.strides[axis] +
                                   tapRest % window.kernel[axis] * window.dilations[axis] - pads[axis];
                offset = at < 0 || at >= plane[axis] ? -1 : offset + at * planeStrides[axis];
            }
            for (int64_t tap = 0; offset >= 0 && tap < window.kernel[last]; ++tap) {
                const int64_t shift = tap * window.dilations[last] - pads[last];
                const int64_t begin = shift >= 0 ? 0 : (m_stride - 1 - shift) / m_stride;
                const int64_t end = std::min(width, (plane[last] - shift + m_stride - 1) / m_stride);
                if (begin >= end) continue;
                m_runs.push_back({tapRow * window.kernel[last] + tap, row * width + begin,
                                  offset + shift + begin * m_stride, end - begin});
            }
        }
    }
    m_rowStarts.push_back(m_runs.size());
}

}  // namespace kerf
