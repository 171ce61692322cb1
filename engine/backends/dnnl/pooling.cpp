#include "engine/backends/dnnl/compiler.h"
#include "engine/backends/dnnl/geometry.h"
#include "engine/backends/dnnl/reference_kernel.h"
#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/rows.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/ops/pool.h"

namespace kerf::onednn {
namespace {

/// oneDNN's max pool starts from the lowest finite float or bfloat16, and so gives that for a window of -inf.
bool holdsLowestFloat(std::span<const float> values) {
    return reduceRow(Reduce::Kind::Min, 0.F, values.data(), std::ssize(values)) < -0x1.fcp127F;
}

}  // namespace

bool addPoolOrLrn(Compiler& compiler, InstructionId id) {
    const Instruction& instruction = compiler.at(id);
    const auto* pool = instruction.op.as<Pool>();
    const auto* lrn = instruction.op.as<Lrn>();
    if (!pool && !lrn) return false;
    const TensorBuffer given = compiler.store.find(instruction.inputs[0]);
    const Ints& input = given.layout.dims;
    const Ints output = compiler.program.dims(instruction.outputs[0]);
    const bool isReal = compiler.dtypeOf(instruction.inputs[0]) == DType::Float32;
    const bool isMax = pool && pool->kind == Pool::Kind::Max;
    if (input.size() < 3 || input.size() > 5 || product(output) == 0 ||
        !(isReal || (isMax && elementSize(given.dtype) == 1)) ||
        dataTypeOf(given.dtype) == dnnl::memory::data_type::undef) {
        return false;
    }
    const ThreadLimit threads(threadsFor(4.0 * double(compiler.program.flops(instruction).value())));
    constexpr Form form = Form::ChannelsLast;
    const Desc from = descOf(Layout::of(form, input), given.dtype);
    const Desc to = descOf(Layout::of(form, output), given.dtype);
    dnnl::primitive_desc primitive;
    if (lrn && lrn->size % 2 == 1) {
        primitive = describeLrn(compiler.library.engine(), from, lrn->size, lrn->alpha, lrn->beta, lrn->bias);
    } else if (pool) {
        const Geometry geometry(pool->window, input);
        // The library would count the overhang of a last, partial window as padding.
        const bool countsPadding = pool->kind == Pool::Kind::AverageWithPadding && !geometry.overhangs;
        if (!isMax && !countsPadding && pool->kind != Pool::Kind::Average) return false;
        const dnnl::algorithm method = isMax           ? dnnl::algorithm::pooling_max
                                       : countsPadding ? dnnl::algorithm::pooling_avg_include_padding
                                                       : dnnl::algorithm::pooling_avg_exclude_padding;
        primitive = describe<Pooling>(compiler.library.engine(), {}, dnnl::prop_kind::forward_inference, method, from,
                                      to, geometry.strides, pool->window.kernel, geometry.dilations, geometry.before,
                                      geometry.after);
    }
    if (!isFast(primitive)) return false;
    const TensorBuffer source = compiler.store.fetch(instruction.inputs[0], form, given.dtype, id);
    const TensorBuffer result = compiler.store.make(instruction.outputs[0], form, given.dtype);
    const std::vector<Library::Argument> arguments{{DNNL_ARG_SRC, from, source.place},
                                                   {DNNL_ARG_DST, to, result.place}};
    if (!isMax || !isReal) {
        compiler.library.addStep(compiler.stepFor({id}), instruction.origin, primitive, arguments);
        return true;
    }
    const ReferenceKernel reference(compiler.program, {&id, 1}, source, result);
    compiler.library.addStep(compiler.stepFor({id}), instruction.origin, primitive, arguments,
                             [reference, &plan = compiler.plan] { return reference.bind(plan); });
    reference.addAsFallback(compiler.plan, result, holdsLowestFloat);
    return true;
}

}  // namespace kerf::onednn
