#include "engine/ir/ops/conv.h"

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/gemm.h"
#include "engine/ir/ops/kernels/rows.h"
#include "engine/ir/ops/kernels/window_runs.h"

namespace kerf {
namespace {

TensorType inferConvolution(TypeSpan inputs, const Window& window, int64_t groups, bool transposed) {
    const TensorType& x = inputs[0];
    const TensorType& w = inputs[1];
    require(x.rank() == window.rank() + 2 && w.rank() == x.rank(), "input {} and weight {} do not fit a kernel of {}",
            x.shape, w.shape, window.kernel);
    require(x.dtype == w.dtype && x.dtype == inputs.back().dtype, "the input is {}, but a weight is {}", x.dtype,
            x.dtype == w.dtype ? inputs.back().dtype : w.dtype);
    require(groups > 0 && (!w.shape[0].isConstant() || w.shape[0] % groups == 0),
            "weight {} does not divide into {} groups", w.shape, groups);
    const Dim expected = transposed ? w.shape[0] : w.shape[1] * groups;
    require(mayEqual(expected, x.shape[1]), "weight {} expects {} channels, but input {} has {}", w.shape, expected,
            x.shape, x.shape[1]);
    for (int axis = 0; axis < window.rank(); ++axis) {
        require(mayEqual(w.shape[axis + 2], window.kernel[axis]), "weight {} does not fit a kernel of {}", w.shape,
                window.kernel);
    }
    Shape shape{x.shape[0], transposed ? w.shape[1] * groups : w.shape[0]};
    if (inputs.size() > 2) {
        require(mayEqual(inputs[2].elements(), shape[1]), "bias {} does not fit {} output channels", inputs[2].shape,
                shape[1]);
    }
    shape.insert(shape.end(), window.outputSize.begin(), window.outputSize.end());
    return {x.dtype, shape};
}

/// The tensors of a convolution, with sizes counted within one group of one example.
template <class T>
struct Operands {
    Tensor x, w;
    T* out;
    int64_t groups, items, inChannels, outChannels, inPlane, outPlane;

    /// Starts the output as the bias.
    Operands(Inputs inputs, const Tensor& y, T* result, int64_t groupCount)
        : x(inputs[0].cast(dtypeOf<T>())),
          w(inputs[1].cast(dtypeOf<T>())),
          out(result),
          groups(groupCount),
          items(y.dim(0) * groups),
          inChannels(x.dim(1) / groups),
          outChannels(y.dim(1) / groups),
          inPlane(product(spatialDims(x.dims()))),
          outPlane(product(spatialDims(y.dims()))) {
        const Tensor bias = inputs.size() > 2 ? inputs[2].cast(dtypeOf<T>()) : Tensor::zeros(dtypeOf<T>(), {y.dim(1)});
        parallelFor(items * outChannels, outPlane / 4, [&](int64_t begin, int64_t end) {
            for (int64_t plane = begin; plane < end; ++plane)
                std::fill_n(out + plane * outPlane, outPlane, bias.data<T>()[plane % y.dim(1)]);
        });
    }

    const T* input(int64_t item) const { return x.data<T>() + item * inChannels * inPlane; }
    const T* weight(int64_t item) const { return w.data<T>() + item % groups * (w.size() / groups); }
    T* output(int64_t item) const { return out + item * outChannels * outPlane; }
};

/// With one filter a group, a matrix product would have one row.
template <class T>
void convolveDirectly(const Operands<T>& op, const WindowRuns& runs, int64_t volume) {
    parallelFor(op.items, op.outPlane * volume * op.inChannels, [&](int64_t begin, int64_t end) {
        for (int64_t item = begin; item < end; ++item) {
            for (int64_t channel = 0; channel < op.inChannels; ++channel) {
                for (const WindowRuns::Run& run : runs.all()) {
                    addScaled(op.output(item) + run.position, op.weight(item)[channel * volume + run.tap],
                              op.input(item) + channel * op.inPlane + run.source, run.count, runs.stride());
                }
            }
        }
    });
}

/// Lays out the patches of a few output rows at a time as columns, and multiplies the weight by them.
template <class T>
void convolveByColumns(const Operands<T>& op, const WindowRuns& runs, int64_t volume) {
    const int64_t depth = op.inChannels * volume;
    const int64_t width = op.outPlane / runs.rowCount();
    const int64_t rowsAtOnce =
        std::max<int64_t>(1, std::max<int64_t>(512, (1 << 18) / std::max<int64_t>(depth, 1)) / width);
    const int64_t bands = (runs.rowCount() + rowsAtOnce - 1) / rowsAtOnce;
    parallelFor(op.items * bands, depth * op.outChannels * width, [&](int64_t begin, int64_t end) {
        std::vector<T> columns;
        for (int64_t task = begin; task < end; ++task) {
            const int64_t item = task / bands;
            const int64_t firstRow = task % bands * rowsAtOnce;
            const int64_t endRow = std::min(firstRow + rowsAtOnce, runs.rowCount());
            const int64_t count = (endRow - firstRow) * width;
            columns.assign(depth * count, 0);
            for (int64_t channel = 0; channel < op.inChannels; ++channel) {
                for (const WindowRuns::Run& run : runs.ofRows(firstRow, endRow)) {
                    T* to = columns.data() + (channel * volume + run.tap) * count + run.position - firstRow * width;
                    const T* from = op.input(item) + channel * op.inPlane + run.source;
                    for (int64_t i = 0, stride = runs.stride(); i < run.count; ++i) to[i] = from[i * stride];
                }
            }
            gemm({.m = op.outChannels, .n = count, .k = depth, .accumulate = true, .ldc = op.outPlane}, op.weight(item),
                 columns.data(), op.output(item) + firstRow * width);
        }
    });
}

}  // namespace

TensorType Conv::infer(TypeSpan inputs) const { return inferConvolution(inputs, window, groups, false); }

Dim Conv::flops(TypeSpan inputs, TypeSpan outputs) const {
    return outputs[0].elements() * (inputs[1].shape[1] * window.volume() * 2);
}

void Conv::run(Inputs inputs, Outputs outputs) const {
    const WindowRuns runs(window, spatialDims(inputs[0].dims()), spatialDims(outputs[0].dims()));
    compute(outputs[0], [&]<class T>(T* out) {
        const Operands<T> op(inputs, outputs[0], out, groups);
        (op.outChannels == 1 ? convolveDirectly<T> : convolveByColumns<T>)(op, runs, window.volume());
    });
}

TensorType ConvTranspose::infer(TypeSpan inputs) const { return inferConvolution(inputs, window, groups, true); }

Dim ConvTranspose::flops(TypeSpan inputs, TypeSpan /*outputs*/) const {
    return inputs[0].elements() * (inputs[1].shape[1] * window.volume() * 2);
}

void ConvTranspose::run(Inputs inputs, Outputs outputs) const {
    // Each input position scatters into the window that a convolution would have read.
    const WindowRuns runs(window, spatialDims(outputs[0].dims()), spatialDims(inputs[0].dims()));
    const int64_t volume = window.volume();
    compute(outputs[0], [&]<class T>(T* out) {
        const Operands<T> op(inputs, outputs[0], out, groups);
        std::vector<T> columns(op.outChannels * volume * op.inPlane);
        for (int64_t item = 0; item < op.items; ++item) {
            gemm({.m = op.outChannels * volume, .n = op.inPlane, .k = op.inChannels, .transposeA = true},
                 op.weight(item), op.input(item), columns.data());
            parallelFor(op.outChannels, volume * op.inPlane, [&](int64_t begin, int64_t end) {
                for (int64_t channel = begin; channel < end; ++channel) {
                    for (const WindowRuns::Run& run : runs.all()) {
                        T* to = op.output(item) + channel * op.outPlane + run.source;
                        const T* from = columns.data() + (channel * volume + run.tap) * op.inPlane + run.position;
                        for (int64_t i = 0, stride = runs.stride(); i < run.count; ++i) to[i * stride] += from[i];
                    }
                }
            });
        }
    });
}

}  // namespace kerf
