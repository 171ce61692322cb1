#include "engine/base/parallel.h"
#include "engine/ops/conv.h"
#include "engine/runtime/devices/dnnl/epilogue.h"
#include "engine/runtime/devices/dnnl/geometry.h"
#include "engine/runtime/devices/dnnl/winograd.h"

namespace kerf::onednn {
namespace {

struct Convolution {
    Conv op;
    Tensor weight;
    Tensor bias;
};

/// `makeResult` is called only once a kernel is found.
bool addDirect(Compiler& compiler, Epilogue& epilogue, const Convolution& conv,
               const std::function<Held()>& makeResult) {
    Ints input = compiler.program.dims(epilogue.source());
    Ints output = toInts(conv.op.window.outputSize);
    output.insert(output.begin(), {input[0], conv.weight.dim(0)});
    Ints grouped = conv.weight.dims();
    grouped[0] /= conv.op.groups;
    if (conv.op.groups > 1) grouped.insert(grouped.begin(), conv.op.groups);

    Geometry geometry(conv.op.window, input);
    // Kernels work along the last axis, so an image of one column goes as a sequence.
    while (input.size() > 3 && input.back() == 1 && output.back() == 1 && grouped.back() == 1 &&
           geometry.before.back() == 0) {
        for (Ints* list :
             {&input, &output, &grouped, &geometry.strides, &geometry.dilations, &geometry.before, &geometry.after})
            list->pop_back();
    }
    const Desc from = descOf(Layout::of(Form::ChannelsLast, input), epilogue.sourceType());
    const Desc to = descOf(Layout::of(Form::ChannelsLast, output), epilogue.resultType());
    const Desc bias = conv.bias ? descOf(Layout::of(Form::Plain, {output[1]}), DType::Float32) : Desc();
    const auto describeWith = [=, engine = compiler.library.engine()](const Desc& weight,
                                                                      const dnnl::primitive_attr& attributes) {
        return describe<dnnl::convolution_forward>(
            engine, attributes, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct, from, weight,
            bias, to, geometry.strides, geometry.dilations, geometry.before, geometry.after);
    };
    const dnnl::primitive_desc primitive =
        describeWith(anyDesc(grouped, epilogue.weightType()), epilogue.attributes(int(output.size()), 1));
    if (!isFast(primitive)) return false;

    const Desc packed = primitive.weights_desc(0);
    std::vector<Library::Argument> arguments{
        {DNNL_ARG_SRC, from,
         compiler.store.fetch(epilogue.source(), Form::ChannelsLast, epilogue.sourceType(), epilogue.headId()).place},
        {DNNL_ARG_WEIGHTS, packed,
         compiler.library.pack(conv.weight.reshaped(grouped), rowMajorStrides(grouped), packed)},
        {DNNL_ARG_DST, to, makeResult().place}};
    if (conv.bias) arguments.push_back({DNNL_ARG_BIAS, bias, compiler.plan.hold(conv.bias)});
    epilogue.addStep(primitive, std::move(arguments), std::bind_front(describeWith, packed));
    return true;
}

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

bool addTransposed(Compiler& compiler, Epilogue& epilogue, const ConvTranspose& op, const Tensor& weight) {
    const std::optional<Convolution> conv = epilogue.isInteger() ? std::nullopt : asPhases(op, weight, epilogue.bias());
    const Window& window = op.window;
    if (!conv) return false;
    if (product(window.strides) == 1)
        return addDirect(compiler, epilogue, *conv, [&] { return epilogue.makeResult(Form::ChannelsLast); });

    const Ints positions = toInts(conv->op.window.outputSize);
    const Ints wanted = compiler.program.dims(epilogue.result());
    Ints phased = positions;
    phased.insert(phased.begin(), {wanted[0], conv->weight.dim(0)});
    Held made = compiler.store.allocate(phased, Form::ChannelsLast, epilogue.resultType());
    if (!epilogue.isPointwise() || !addDirect(compiler, epilogue, *conv, [&] { return made; })) return false;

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
    Held result = compiler.store.allocate(full, Form::ChannelsLast, made.dtype);
    compiler.store.copy({made.place, source, made.dtype},
                        {result.place, Layout::of(Form::Plain, source.dims), made.dtype},
                        compiler.stepFor({epilogue.headId()}));
    for (int axis = 0; axis < window.rank(); ++axis) {
        const int64_t margin = window.padsBefore[axis].value() % window.strides[axis];
        result.place = result.place + margin * result.layout.strides[axis + 2] * elementSize(result.dtype);
    }
    result.layout.dims = wanted;
    compiler.store.define(epilogue.result(), result);
    return true;
}

}  // namespace

bool addConvolution(Compiler& compiler, const Unit& unit) {
    Epilogue epilogue(compiler, unit);
    const Tensor weight = epilogue.isSupported() ? epilogue.weight() : Tensor();
    if (!weight || weight.rank() > 5) return false;
    const ThreadLimit threads(epilogue.threads());
    if (const auto* transposed = epilogue.head().op.as<ConvTranspose>())
        return addTransposed(compiler, epilogue, *transposed, weight);
    return addWinograd(compiler, epilogue, weight, compiler.stepFor(unit.instructions)) ||
           addDirect(compiler, epilogue, {*epilogue.head().op.as<Conv>(), weight, epilogue.bias()},
                     [&] { return epilogue.makeResult(Form::ChannelsLast); });
}

}  // namespace kerf::onednn
