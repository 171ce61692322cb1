#include "engine/backends/dnnl/reference_kernel.h"

#include <atomic>

#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/strided.h"

namespace kerf::onednn {
namespace {

Tensor read(const std::byte* address, const TensorBuffer& buffer) {
    Tensor plain(buffer.dtype, buffer.layout.dims);
    StridedReader({buffer.layout.dims, buffer.layout.strides}, elementSize(buffer.dtype)).copyAll(address, plain.raw());
    return plain;
}

/// `buffer` has its channels last, and may have a margin.
void write(const Tensor& plain, std::byte* address, const TensorBuffer& buffer) {
    const int bytes = elementSize(buffer.dtype);
    const Tensor values = plain.cast(buffer.dtype);
    const Ints& dims = values.dims();
    const StridedReader reader(Layout::of(Form::Plain, dims).viewFor(Form::ChannelsLast, dims), bytes);
    for (int64_t pixel = 0; pixel < values.size() / dims[1]; ++pixel) {
        int64_t offset = 0, rest = pixel;
        for (int axis = values.rank() - 1; axis > 1; rest /= dims[axis--])
            offset += rest % dims[axis] * buffer.layout.strides[axis];
        offset += rest * buffer.layout.strides[0];
        reader.copyRange(values.raw(), pixel * dims[1], dims[1], address + offset * bytes);
    }
}

bool holdsForAnyPart(const Tensor& tensor, ReferenceKernel::Test test) {
    constexpr int64_t partSize = 1 << 13;
    std::atomic<bool> holds = false;
    parallelFor((tensor.size() + partSize - 1) / partSize, partSize / 4, [&](int64_t begin, int64_t end) {
        for (int64_t first = begin * partSize; first < end * partSize; first += partSize) {
            const Tensor part = viewAt(tensor.raw() + first * elementSize(tensor.dtype()), tensor.dtype(),
                                       {std::min(partSize, tensor.size() - first)});
            if (test(part.cast(DType::Float32).span<float>())) holds = true;
        }
    });
    return holds;
}

}  // namespace

ReferenceKernel::ReferenceKernel(const Program& program, std::span<const InstructionId> instructions, TensorBuffer from,
                                 TensorBuffer to)
    : m_from(std::move(from)),
      m_to(std::move(to)),
      m_first(instructions[0]),
      m_source(program.instructions[m_first].inputs[0]),
      m_sourceType(program.type(m_source).dtype) {
    for (const InstructionId id : instructions) {
        for (const SlotId input : m_instructions.emplace_back(program.instructions[id]).inputs) {
            if (program.slots[input].constant) m_constants[input] = program.evaluate(input);
        }
    }
}

HostPlan::Kernel ReferenceKernel::bind(const HostPlan& plan) const {
    return [*this, input = plan.address(m_from.place), output = plan.address(m_to.place)] {
        std::unordered_map<SlotId, Tensor> values = m_constants;
        values[m_source] = read(input, m_from).cast(m_sourceType);
        for (const Instruction& instruction : m_instructions) {
            Tensors arguments;
            for (const SlotId slot : instruction.inputs) arguments.push_back(values.at(slot));
            values[instruction.outputs[0]] = instruction.op.evaluate(arguments)[0];
        }
        write(values.at(m_instructions.back().outputs[0]), output, m_to);
    };
}

void ReferenceKernel::addAsFallback(HostPlan& plan, const TensorBuffer& tested, Test test) const {
    plan.addStep({.label = "check for infinity", .instructions = {m_first}}, m_instructions[0].origin,
                 std::array{m_from.place, m_to.place}, [*this, &plan, tested, test] {
                     return [tensor = viewAt(plan.address(tested.place), tested.dtype, tested.layout.dims), test,
                             recompute = bind(plan)] {
                         if (holdsForAnyPart(tensor, test)) recompute();
                     };
                 });
}

}  // namespace kerf::onednn
