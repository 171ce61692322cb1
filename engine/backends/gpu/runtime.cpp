#include "engine/backends/gpu/runtime.h"

namespace kerf::gpu {

std::optional<Matrix> Matrix::of(const View& view) {
    for (const bool transposed : {false, true}) {
        const int lines = view.rank() - (transposed ? 1 : 2), along = view.rank() - (transposed ? 2 : 1);
        const int64_t length = view.dims[along], stride = view.dims[lines] == 1 ? length : view.at.strides[lines];
        if ((length == 1 || view.at.strides[along] == 1) && stride >= length) return Matrix{transposed, stride};
    }
    return std::nullopt;
}

Ints startsOf(const View& view, int axes) {
    Ints starts{view.at.offset};
    for (int axis = 0; axis < axes; ++axis) {
        Ints finer;
        for (const int64_t start : starts) {
            for (int64_t i = 0; i < view.dims[axis]; ++i) finer.push_back(start + i * view.at.strides[axis]);
        }
        starts = std::move(finer);
    }
    return starts;
}

bool padsEvenly(const Window& window, const Ints& inputDims) {
    for (int axis = 0; axis < window.rank(); ++axis) {
        const int64_t pad = window.padsBefore[axis].value(), room = inputDims[axis + 2] + 2 * pad - window.extent(axis);
        if (pad < 0 || room < 0 || window.outputSize[axis] != room / window.strides[axis] + 1) return false;
    }
    return true;
}

}  // namespace kerf::gpu
