#include "engine/ir/ops/normalize.h"

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/rows.h"
#include "engine/ir/ops/kernels/strided.h"

namespace kerf {
namespace {

TensorType floatsWithAxis(const TensorType& x, int axis) {
    require(isFloat(x.dtype), "it needs floats, not {}", x.dtype);
    normalizeAxis(axis, x.rank());
    return x;
}

/// From [outer, rows, columns] to [outer, columns, rows].
void swapLastAxes(const void* in, void* out, int64_t outer, int64_t rows, int64_t columns, int elementBytes) {
    StridedReader({{outer, columns, rows}, {rows * columns, 1, columns}}, elementBytes)
        .copyAll(static_cast<const std::byte*>(in), static_cast<std::byte*>(out));
}

}  // namespace

TensorType Softmax::infer(TypeSpan inputs) const { return floatsWithAxis(inputs[0], axis); }

void Softmax::run(Inputs inputs, Outputs outputs) const {
    const AxisSplit split(inputs[0].dims(), axis);
    computeInFloats(outputs[0], [&]<class T>(T* out) {
        const Tensor x = inputs[0].cast(dtypeOf<T>());
        const auto overRows = [&](const T* from, T* to) {
            parallelFor(split.outer * split.inner, split.length * 8, [&](int64_t begin, int64_t end) {
                softmaxRows(from + begin * split.length, to + begin * split.length, end - begin, split.length, log);
            });
        };
        if (split.inner == 1) return overRows(x.data<T>(), out);
        const Tensor rows(x.dtype(), {x.size()});
        swapLastAxes(x.raw(), rows.raw(), split.outer, split.length, split.inner, sizeof(T));
        overRows(rows.data<T>(), rows.data<T>());
        swapLastAxes(rows.raw(), out, split.outer, split.inner, split.length, sizeof(T));
    });
}

TensorType Normalize::infer(TypeSpan inputs) const { return floatsWithAxis(inputs[0], axis); }

void Normalize::run(Inputs inputs, Outputs outputs) const {
    const AxisSplit split(inputs[0].dims(), axis, inputs[0].rank() - axis);
    computeInFloats(outputs[0], [&]<class T>(T* out) {
        const Tensor x = inputs[0].cast(dtypeOf<T>());
        parallelFor(split.outer, split.length * 2, [&](int64_t begin, int64_t end) {
            normalizeRows<T>(x.data<T>() + begin * split.length, out + begin * split.length, end - begin, split.length,
                             {epsilon, centered});
        });
    });
}

TensorType Lrn::infer(TypeSpan inputs) const {
    require(size > 0 && size <= limits::windowElements, "its size {} is out of range", size);
    return floatsWithAxis(inputs[0], 1);
}

void Lrn::run(Inputs inputs, Outputs outputs) const {
    const AxisSplit split(inputs[0].dims(), 1);
    computeInFloats(outputs[0], [&]<class T>(T* out) {
        const Tensor x = inputs[0].cast(dtypeOf<T>());
        parallelFor(split.outer * split.length, split.inner * size, [&](int64_t begin, int64_t end) {
            std::vector<T> squares(split.inner);
            for (int64_t plane = begin; plane < end; ++plane) {
                const int64_t channel = plane % split.length;
                const T* centre = x.data<T>() + plane * split.inner;
                std::ranges::fill(squares, 0);
                for (int64_t step = -std::min((size - 1) / 2, channel);
                     step <= size / 2 && channel + step < split.length; ++step) {
                    const T* neighbour = centre + step * split.inner;
#pragma omp simd
                    for (int64_t i = 0; i < split.inner; ++i) squares[i] += neighbour[i] * neighbour[i];
                }
                scaleByPower<T>(centre, squares.data(), out + plane * split.inner, split.inner, bias, T(alpha) / size,
                                beta);
            }
        });
    });
}

}  // namespace kerf
