#include "engine/backends/dnnl/convolution.h"
#include "engine/backends/dnnl/reference_kernel.h"
#include "engine/ir/ops/kernels/rows.h"

namespace kerf::onednn {
namespace {

/// A transposed convolution as a plain one that makes each phase of the stride as channels of its own, in the order
/// [groups, phases..., outputs]. The library's own is tens of times slower on channels-last tensors.
std::optional<Convolution> asPhases(const ConvTranspose& op, const Tensor& weight, const Tensor& bias) {
    const Window& given = op.window;
    Window window = given;
    for (int axis = 0; axis < given.rank(); ++axis) {
        const int64_t stride = given.strides[axis];
        if (stride > 1 && given.dilations[axis] > 1) return std::nullopt;
        const int64_t skipped = given.padsBefore[axis].value();
        window.kernel[axis] = (given.kernel[axis] + stride - 1) / stride;
        window.strides[axis] = 1;
        window.padsBefore[axis] = window.extent(axis) - 1 - skipped / stride;
        window.outputSize[axis] = ceilDiv(given.outputSize[axis] + skipped % stride, stride);
        if (skipped < 0 || window.padsBefore[axis].value() < 0) return std::nullopt;
    }
    const int64_t inputs = weight.dim(0) / op.groups;
    const int64_t outputs = weight.dim(1);
    const int64_t phases = product(given.strides);
    Ints dims = window.kernel;
    dims.insert(dims.begin(), {op.groups * phases * outputs, inputs});
    Convolution conv{
        {window, op.groups}, Tensor::zeros(DType::Float32, dims), bias ? Tensor(DType::Float32, {dims[0]}) : Tensor()};
    for (int64_t tap = 0; tap < given.volume(); ++tap) {
        int64_t phase = 0;
        int64_t newTap = 0;
        for (int axis = 0; axis < given.rank(); ++axis) {
            const int64_t at = tap / product(std::span(given.kernel).subspan(axis + 1)) % given.kernel[axis];
            phase = phase * given.strides[axis] + at % given.strides[axis];
            newTap = newTap * window.kernel[axis] + window.kernel[axis] - 1 - at / given.strides[axis];
        }
        for (int64_t pair = 0; pair < weight.dim(0) * outputs; ++pair) {
            const int64_t channel = (pair / outputs / inputs * phases + phase) * outputs + pair % outputs;
            conv.weight.data<float>()[(channel * inputs + pair / outputs % inputs) * window.volume() + newTap] =
                weight.data<float>()[pair * given.volume() + tap];
        }
    }
    for (int64_t channel = 0; bias && channel < dims[0]; ++channel) {
        conv.bias.data<float>()[channel] =
            bias.data<float>()[channel / (phases * outputs) * outputs + channel % outputs];
    }
    return conv;
}

/// A sum is finite only if all its terms are. One that overflows costs only the fast path.
bool hasNonFiniteSum(std::span<const float> values) {
    return !std::isfinite(reduceRow(Reduce::Kind::Sum, 0.F, values.data(), std::ssize(values)));
}

}  // namespace

bool addTransposed(Compiler& compiler, Epilogue& epilogue, const Tensor& weight) {
    // The plain convolution pads its input with zeros, which only a finite weight leaves at zero.
    if (epilogue.isInteger() || hasNonFiniteSum(weight.span<float>())) return false;
    const ConvTranspose& op = *epilogue.head().op.as<ConvTranspose>();
    const std::optional<Convolution> conv = asPhases(op, weight, epilogue.bias());
    const Window& window = op.window;
    if (!conv) return false;
    if (product(window.strides) == 1)
        return addDirect(compiler, epilogue, *conv, [&] { return epilogue.makeResult(Form::ChannelsLast); });

    const Ints positions = toInts(conv->op.window.outputSize);
    const Ints wanted = compiler.program.dims(epilogue.result());
    Ints phased = positions;
    phased.insert(phased.begin(), {wanted[0], conv->weight.dim(0)});
    TensorBuffer made = compiler.store.allocate(phased, Form::ChannelsLast, epilogue.resultType());
    const bool isPointwise =
        epilogue.residual() == noSlot && epilogue.fused().operandOf(PostOp::Kind::PerChannel) == noSlot;
    if (!isPointwise || !addDirect(compiler, epilogue, *conv, [&] { return made; })) return false;

    // Interleaving the phases gives the result with a margin, which is left out as a view.
    const int64_t outputs = weight.dim(1);
    Layout source{{wanted[0]}, {made.layout.strides[0]}};
    Ints full{wanted[0], wanted[1]};
    for (int axis = 0; axis < window.rank(); ++axis) {
        source.dims.insert(source.dims.end(), {positions[axis], window.strides[axis]});
        source.strides.insert(source.strides.end(), {made.layout.strides[axis + 2],
                                                     outputs * product(std::span(window.strides).subspan(axis + 1))});
        full.push_back(positions[axis] * window.strides[axis]);
    }
    source.dims.insert(source.dims.end(), {op.groups, outputs});
    source.strides.insert(source.strides.end(), {outputs * product(window.strides), 1});
    TensorBuffer result = compiler.store.allocate(full, Form::ChannelsLast, made.dtype);
    compiler.store.copy({made.place, source, made.dtype},
                        {result.place, Layout::of(Form::Plain, source.dims), made.dtype},
                        compiler.stepFor({epilogue.headId()}));
    for (int axis = 0; axis < window.rank(); ++axis) {
        const int64_t margin = window.padsBefore[axis].value() % window.strides[axis];
        result.place = result.place + margin * result.layout.strides[axis + 2] * elementSize(result.dtype);
    }
    result.layout.dims = wanted;
    // Where the stride does not divide the kernel, the shorter phases are filled up with zeros. An infinity or NaN that
    // meets one would spoil an output that it does not belong to.
    if (conv->weight.size() > weight.size()) {
        const TensorBuffer input =
            compiler.store.fetch(epilogue.source(), Form::ChannelsLast, epilogue.sourceType(), epilogue.headId());
        ReferenceKernel(compiler.program, epilogue.fused().instructions(), input, result)
            .addAsFallback(compiler.plan, input, hasNonFiniteSum);
    }
    compiler.store.define(epilogue.result(), result);
    return true;
}

}  // namespace kerf::onednn
