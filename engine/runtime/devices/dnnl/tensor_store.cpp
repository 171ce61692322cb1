#include "engine/runtime/devices/dnnl/tensor_store.h"

#include <numeric>

#include "engine/base/parallel.h"
#include "engine/ops/kernels/strided.h"

namespace kerf::onednn {
namespace {

std::string_view nameOf(const Layout& layout) {
    return layout.blocked ? "blocked" : layout.is(Form::Plain) ? "plain" : "channels last";
}

/// Reads `from` in the order in which the dense `to` is stored.
StridedView viewInOrderOf(const Layout& from, const Layout& to) {
    if (from.blocked || to.blocked) return from.viewFor(to.nearestForm(), to.dims, true);
    Ints order(to.dims.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return to.strides[axis]; });
    StridedView view;
    for (const int64_t axis : order) {
        view.dims.push_back(from.dims[axis]);
        view.strides.push_back(from.strides[axis]);
    }
    return view;
}

bool canReorder(const Held& held) {
    const Layout& layout = held.layout;
    return dataTypeOf(held.dtype) != dnnl::memory::data_type::undef && !layout.dims.empty() &&
           layout.dims.size() <= (layout.blocked ? 5 : 6) && std::ranges::min(layout.strides) > 0;
}

}  // namespace

int threadsFor(double operations) { return operations < 4e5 ? 1 : 0; }

HostPlan::Operand asStored(const Held& held, Form form) {
    return {held.place, held.dtype, storedDims(form, held.layout.dims)};
}

Held TensorStore::find(SlotId slot) {
    if (m_copies.contains(slot)) return m_copies.at(slot)[0];
    if (!m_program.slots[slot].constant) return make(slot, Form::Plain, m_program.type(slot).dtype);
    const Tensor constant = m_program.evaluate(slot);
    define(slot, {m_plan.hold(constant), Layout::of(Form::Plain, constant.dims()), constant.dtype()});
    return find(slot);
}

Held TensorStore::fetch(SlotId slot, Form form, DType dtype, InstructionId reader) {
    Held source = find(slot);
    const Layout wanted = Layout::of(form, source.layout.dims);
    // With one position, all forms are the same bytes.
    const bool isVector = wanted.dims.size() >= 3 && product(std::span(wanted.dims).subspan(2)) == 1;
    for (const Held& held : m_copies.at(slot)) {
        const bool fits = held.layout.is(form) || (isVector && (held.layout.blocked || held.layout.is(Form::Plain)));
        if (held.dtype == dtype && fits) return {held.place, wanted, dtype};
    }
    if (source.dtype != dtype && source.layout.blocked == wanted.blocked && !source.layout.is(form)) {
        source = fetch(slot, form, source.dtype, reader);
    }
    Held target = allocate(wanted.dims, form, dtype);
    copy(source, target, reader);
    return m_copies.at(slot).emplace_back(std::move(target));
}

Held TensorStore::allocate(const Ints& dims, Form form, DType dtype) {
    return {m_plan.allocate(product(dims) * elementSize(dtype)), Layout::of(form, dims), dtype};
}

Held TensorStore::make(SlotId slot, Form form, DType dtype) {
    define(slot, allocate(m_program.dims(slot), form, dtype));
    return find(slot);
}

void TensorStore::copy(const Held& from, const Held& to, InstructionId reader) {
    const int64_t size = product(to.layout.dims);
    if (size == 0) return;
    const InstructionId served = from.viewFor == noInstruction ? reader : from.viewFor;
    const NodeId origin = m_program.instructions[served].origin;
    Step step{.label = std::string(m_program.instructions[served].op.name()), .instructions = {served}};
    if (from.viewFor == noInstruction) {
        step.kind = Step::Kind::Layout;
        step.label = from.dtype == to.dtype ? fmt::format("to {}", nameOf(to.layout)) : fmt::format("to {}", to.dtype);
        step.bytes = size * elementSize(to.dtype);
    }
    // The library's generated copies win on all but small tensors, where its call costs more than the copy.
    constexpr int64_t smallTensor = 4096;
    if (from.dtype != to.dtype || (size >= smallTensor && canReorder(from) && canReorder(to))) {
        const ThreadLimit threads(threadsFor(16.0 * double(size)));
        const bool isFlat = from.dtype != to.dtype && from.layout.blocked == to.layout.blocked;
        const Desc source = descOf(isFlat ? Layout::of(Form::Plain, {size}) : from.layout, from.dtype);
        const Desc target = descOf(isFlat ? Layout::of(Form::Plain, {size}) : to.layout, to.dtype);
        dnnl::primitive_attr attributes;
        attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
        const dnnl::reorder::primitive_desc reorder(m_library.engine(), source, m_library.engine(), target, attributes);
        if (from.dtype != to.dtype || std::string_view(reorder.impl_info_str()).starts_with("jit")) {
            return m_library.addStep(step, origin, reorder,
                                     {{DNNL_ARG_FROM, source, from.place}, {DNNL_ARG_TO, target, to.place}});
        }
    }
    const StridedReader strided(viewInOrderOf(from.layout, to.layout), elementSize(to.dtype));
    m_plan.addStep(step, origin, std::array{from.place, to.place},
                   [strided, &plan = m_plan, source = from.place, target = to.place] {
                       return [strided, in = plan.address(source), out = plan.address(target)] {
                           strided.copyAll(in, out);
                       };
                   });
}

}  // namespace kerf::onednn
