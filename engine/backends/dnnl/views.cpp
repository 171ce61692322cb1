#include "engine/backends/dnnl/compiler.h"
#include "engine/ir/ops/compute_type.h"

namespace kerf::onednn {
namespace {

TensorBuffer reshaped(Compiler& compiler, InstructionId id, const Ints& dims) {
    const SlotId input = compiler.at(id).inputs[0];
    TensorBuffer buffer = compiler.store.find(input);
    if (const std::optional<Layout> view = buffer.layout.reshaped(dims))
        return {buffer.place, *view, buffer.dtype, buffer.viewFor};

    // A channel shuffle keeps its channels innermost, as the convolutions around it want them.
    const Ints& old = buffer.layout.dims;
    const bool splitsChannels = dims.size() >= 4 && old.size() == dims.size() + 1 &&
                                std::equal(dims.begin() + 2, dims.end(), old.begin() + 3) && old[0] == dims[0];
    if (splitsChannels && std::min(buffer.layout.strides[1], buffer.layout.strides[2]) == 1) {
        const TensorBuffer result = compiler.store.allocate(dims, Form::ChannelsLast, buffer.dtype);
        compiler.store.copy(buffer, {result.place, *result.layout.reshaped(old), buffer.dtype}, id);
        return result;
    }
    return {compiler.store.fetch(input, Form::Plain, buffer.dtype, id).place, Layout::of(Form::Plain, dims),
            buffer.dtype};
}

/// In a dense block each Concat extends the one before it. They all share the memory of the last, so that only the new
/// channels are copied.
bool growChannels(Compiler& compiler, InstructionId id, DType dtype) {
    const Instruction& instruction = compiler.at(id);
    const SlotId result = instruction.outputs[0];
    const auto extends = compiler.extendedBy.find(instruction.inputs[0]);
    const bool continues = extends != compiler.extendedBy.end() && extends->second == result &&
                           compiler.withRoom.contains(instruction.inputs[0]) &&
                           compiler.store.find(instruction.inputs[0]).dtype == dtype;
    SlotId last = result;
    while (!continues && compiler.extendedBy.contains(last)) last = compiler.extendedBy.at(last);
    if (!continues && last == result) return false;

    TensorBuffer whole = continues ? compiler.store.find(instruction.inputs[0])
                                   : compiler.store.allocate(compiler.program.dims(last), Form::ChannelsLast, dtype);
    int64_t channels = continues ? whole.layout.dims[1] : 0;
    for (const SlotId input : std::span(instruction.inputs).subspan(continues ? 1 : 0)) {
        const TensorBuffer part = compiler.store.fetch(input, Form::ChannelsLast, dtype, id);
        compiler.store.copy(
            part, {whole.place + channels * elementSize(dtype), {part.layout.dims, whole.layout.strides}, dtype}, id);
        channels += part.layout.dims[1];
    }
    whole.layout.dims[1] = channels;
    whole.viewFor = id;
    compiler.store.define(result, whole);
    compiler.withRoom.insert(result);
    return true;
}

}  // namespace

bool addView(Compiler& compiler, InstructionId id) {
    const Instruction& instruction = compiler.at(id);
    const Op& op = instruction.op;
    if (!op.is<Reshape>() && !op.is<Transpose>() && !op.is<Slice>() && !op.is<Expand>()) return false;
    const Ints dims = compiler.program.dims(instruction.outputs[0]);
    if (product(dims) == 0) return false;
    if (op.is<Reshape>()) {
        compiler.store.define(instruction.outputs[0], reshaped(compiler, id, dims));
        return true;
    }
    TensorBuffer buffer = compiler.store.find(instruction.inputs[0]);
    Ints strides = buffer.layout.strides;
    if (const auto* transpose = op.as<Transpose>()) {
        std::ranges::transform(transpose->perm, strides.begin(),
                               [&](int64_t axis) { return buffer.layout.strides[axis]; });
    } else if (const auto* slice = op.as<Slice>()) {
        for (size_t axis = 0; axis < dims.size(); ++axis) {
            buffer.place = buffer.place + slice->starts[axis].value() * strides[axis] * elementSize(buffer.dtype);
            strides[axis] *= dims[axis] > 1 ? slice->steps[axis] : 1;
        }
    } else {
        strides = buffer.layout.viewFor(Form::Plain, dims).strides;
    }
    compiler.store.define(instruction.outputs[0], {buffer.place, {dims, strides}, buffer.dtype, id});
    return true;
}

bool addConcat(Compiler& compiler, InstructionId id) {
    const Instruction& instruction = compiler.at(id);
    if (!instruction.op.is<Concat>()) return false;
    // The result is stored as most of its elements already are.
    std::array<int64_t, 2> sizes{};
    DType dtype = compiler.dtypeOf(instruction.outputs[0]);
    for (const SlotId input : instruction.inputs) {
        const TensorBuffer buffer = compiler.store.find(input);
        sizes[size_t(buffer.layout.nearestForm())] += product(buffer.layout.dims);
        if (buffer.dtype != compiler.dtypeOf(input)) dtype = buffer.dtype;
    }
    const auto form = Form(std::ranges::max_element(sizes) - sizes.begin());
    const Ints dims = compiler.program.dims(instruction.outputs[0]);
    const int axis = storedAxis(form, instruction.op.as<Concat>()->axis, int(dims.size()));
    const bool isOneStretch = AxisSplit(inStoredOrder(form, dims), axis).outer == 1;
    if (form == Form::ChannelsLast && axis + 1 == dims.size() && !isOneStretch && growChannels(compiler, id, dtype))
        return true;

    std::vector<HostPlan::Operand> parts;
    for (const SlotId input : instruction.inputs)
        parts.push_back(asStored(compiler.store.fetch(input, form, dtype, id), form));
    const HostPlan::Operand whole = asStored(compiler.store.make(instruction.outputs[0], form, dtype), form);
    if (!isOneStretch) {
        compiler.plan.addReferenceStep(compiler.stepFor({id}), instruction.origin, Concat{axis}, parts, {whole});
        return true;
    }
    // Each part is one stretch of the result, so whatever makes it can write it there.
    HostPlan::Place next = whole.place;
    for (const HostPlan::Operand& part : parts) {
        const int64_t bytes = product(part.dims) * elementSize(dtype);
        if (bytes > 0 && !compiler.plan.relocate(part.place, bytes, next)) {
            compiler.plan.addReferenceStep(compiler.stepFor({id}), instruction.origin, Cast{dtype}, {part},
                                           {{next, dtype, part.dims}});
        }
        next = next + bytes;
    }
    return true;
}

}  // namespace kerf::onednn
