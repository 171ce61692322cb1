#include "engine/backends/dnnl/tensor_store.h"

#include <numeric>

#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/strided.h"

namespace kerf::onednn {
namespace {

/// Reads `from` in the order in which the dense `to` is stored.
StridedView viewInOrderOf(const Layout& from, const Layout& to) {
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

/// Whether the elements fill one stretch of memory, in any order of the axes.
bool isDense(const Layout& layout) {
    const StridedView view = viewInOrderOf(layout, layout);
    return Layout{view.dims, view.strides}.is(Form::Plain);
}

}  // namespace

int threadsFor(double operations) { return operations < 4e5 ? 1 : 0; }

HostPlan::Operand asStored(const TensorBuffer& buffer, Form form) {
    return {buffer.place, buffer.dtype, inStoredOrder(form, buffer.layout.dims)};
}

TensorBuffer TensorStore::find(SlotId slot) {
    if (m_copies.contains(slot)) return m_copies.at(slot)[0];
    if (!m_program.slots[slot].constant) return make(slot, Form::Plain, m_program.type(slot).dtype);
    const Tensor constant = m_program.evaluate(slot);
    define(slot, {m_plan.hold(constant), Layout::of(Form::Plain, constant.dims()), constant.dtype()});
    return find(slot);
}

TensorBuffer TensorStore::fetch(SlotId slot, Form form, DType dtype, InstructionId reader) {
    TensorBuffer source = find(slot);
    const Layout wanted = Layout::of(form, source.layout.dims);
    for (const TensorBuffer& buffer : m_copies.at(slot)) {
        if (buffer.dtype == dtype && buffer.layout.is(form)) return {buffer.place, wanted, dtype};
    }
    if (source.dtype != dtype && !source.layout.is(form)) source = fetch(slot, form, source.dtype, reader);
    TensorBuffer target = allocate(wanted.dims, form, dtype);
    copy(source, target, reader);
    return m_copies.at(slot).emplace_back(std::move(target));
}

TensorBuffer TensorStore::allocate(const Ints& dims, Form form, DType dtype) {
    return {m_plan.allocate(product(dims) * elementSize(dtype)), Layout::of(form, dims), dtype};
}

TensorBuffer TensorStore::make(SlotId slot, Form form, DType dtype) {
    define(slot, allocate(m_program.dims(slot), form, dtype));
    return find(slot);
}

void TensorStore::copy(const TensorBuffer& from, const TensorBuffer& to, InstructionId reader) {
    Step step{.label = std::string(m_program.instructions[reader].op.name()), .instructions = {reader}};
    if (from.viewFor != noInstruction) {
        step = {.label = std::string(m_program.instructions[from.viewFor].op.name()), .instructions = {from.viewFor}};
    } else if (!m_program.instructions[reader].op.is<Concat>()) {
        step.kind = Step::Kind::Layout;
        step.label = from.dtype != to.dtype      ? fmt::format("to {}", to.dtype)
                     : to.layout.is(Form::Plain) ? "to plain"
                                                 : "to channels last";
        step.bytes = product(to.layout.dims) * elementSize(to.dtype);
    }
    copy(from, to, std::move(step));
}

void TensorStore::copy(const TensorBuffer& from, const TensorBuffer& to, Step step) {
    const int64_t size = product(to.layout.dims);
    if (size == 0) return;
    const NodeId origin = m_program.instructions[step.instructions[0]].origin;
    const StridedReader reader(viewInOrderOf(from.layout, to.layout), elementSize(from.dtype));
    // A target that is not dense is a range of channels: rows of one length, at a longer stride.
    const int64_t row = isDense(to.layout) ? size : to.layout.dims[1];
    const int64_t rowStride = to.layout.strides.empty() ? 0 : to.layout.strides.back();
    m_plan.addStep(std::move(step), origin, std::array{from.place, to.place},
                   [=, &plan = m_plan]() -> HostPlan::Kernel {
                       const std::byte* in = plan.address(from.place);
                       std::byte* out = plan.address(to.place);
                       if (from.dtype != to.dtype)
                           return [source = viewAt(plan.address(from.place), from.dtype, {size}),
                                   target = viewAt(out, to.dtype, {size})] { target.assign(source); };
                       if (row == size) return [reader, in, out] { reader.copyAll(in, out); };
                       return [=, rowBytes = rowStride * elementSize(to.dtype)] {
                           parallelFor(size / row, row, [&](int64_t begin, int64_t end) {
                               for (int64_t i = begin; i < end; ++i)
                                   reader.copyRange(in, i * row, row, out + i * rowBytes);
                           });
                       };
                   });
}

}  // namespace kerf::onednn
