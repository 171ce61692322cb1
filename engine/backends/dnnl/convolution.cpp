#include "engine/backends/dnnl/convolution.h"

#include "engine/backends/dnnl/geometry.h"
#include "engine/backends/dnnl/winograd.h"
#include "engine/base/parallel.h"

namespace kerf::onednn {

bool addDirect(Compiler& compiler, Epilogue& epilogue, const Convolution& conv,
               const std::function<TensorBuffer()>& makeResult) {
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

bool addConvolution(Compiler& compiler, const FusedPrimitive& fused) {
    Epilogue epilogue(compiler, fused);
    const Tensor weight = epilogue.isSupported() ? epilogue.weight() : Tensor();
    if (!weight || weight.rank() > 5) return false;
    const ThreadLimit threads(epilogue.threads());
    if (epilogue.head().op.is<ConvTranspose>()) return addTransposed(compiler, epilogue, weight);
    return addWinograd(compiler, epilogue, weight) ||
           addDirect(compiler, epilogue, {*epilogue.head().op.as<Conv>(), weight, epilogue.bias()},
                     [&] { return epilogue.makeResult(Form::ChannelsLast); });
}

}  // namespace kerf::onednn
