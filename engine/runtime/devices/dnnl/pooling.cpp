#include "engine/base/parallel.h"
#include "engine/lowering/compose.h"
#include "engine/ops/normalize.h"
#include "engine/ops/pool.h"
#include "engine/runtime/devices/dnnl/compiler.h"
#include "engine/runtime/devices/dnnl/geometry.h"

namespace kerf::onednn {
namespace {

/// The reference kernel, between two tensors that have their channels last.
Remedy maxPoolRemedy(const HostPlan& plan, const Pool& op, const Held& from, const Held& to) {
    return [=, &plan]() -> HostPlan::Kernel {
        const auto viewOf = [&](const Held& held) {
            return viewAt(plan.address(held.place), held.dtype, inStoredOrder(Form::ChannelsLast, held.layout.dims));
        };
        const int rank = int(from.layout.dims.size());
        Ints toFirst;
        for (int axis = 0; axis < rank; ++axis) toFirst.push_back(storedAxis(Form::ChannelsLast, axis, rank));
        const std::array<Op, 3> ops{Transpose{toFirst}, op,
                                    Transpose{inStoredOrder(Form::ChannelsLast, axisRange(0, rank))}};
        return [ops, input = viewOf(from), output = viewOf(to)] {
            Tensors flowing{input};
            for (const Op& step : ops) flowing = step.evaluate(flowing);
            output.assign(flowing[0]);
        };
    };
}

}  // namespace

bool addPoolOrLrn(Compiler& compiler, InstructionId id) {
    const Instruction& instruction = compiler.at(id);
    const auto* pool = instruction.op.as<Pool>();
    const auto* lrn = instruction.op.as<Lrn>();
    if (!pool && !lrn) return false;
    const Held given = compiler.store.find(instruction.inputs[0]);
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
    const Held source = compiler.store.fetch(instruction.inputs[0], form, given.dtype, id);
    const Held result = compiler.store.make(instruction.outputs[0], form, given.dtype);
    compiler.library.addStep(compiler.stepFor({id}), instruction.origin, primitive,
                             {{DNNL_ARG_SRC, from, source.place}, {DNNL_ARG_DST, to, result.place}},
                             isMax && isReal ? maxPoolRemedy(compiler.plan, *pool, source, result) : Remedy());
    return true;
}

}  // namespace kerf::onednn
