#include "engine/runtime/host/host_plan.h"

#include <climits>
#include <utility>

#include "engine/base/running_job.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/runtime/scratch_pool.h"

namespace kerf {

Tensor viewAt(std::byte* address, DType dtype, Ints dims) {
    return {dtype, std::move(dims), std::shared_ptr<void>(std::shared_ptr<void>(), address)};
}

Step stepOf(const Program& program, std::vector<InstructionId> instructions) {
    std::string label;
    for (const InstructionId id : instructions) {
        const Op& op = program.instructions[id].op;
        if (!label.empty()) label += '+';
        label += op.is<Elementwise>() ? toString(op.as<Elementwise>()->fn) : op.name();
    }
    return {.label = std::move(label), .instructions = std::move(instructions)};
}

int64_t bytesOf(const Program& program, SlotId slot) {
    return (program.type(slot).elements() * elementSize(program.type(slot).dtype)).value();
}

HostPlan::Place HostPlan::allocate(int64_t bytes) {
    m_buffers.push_back({{bytes, INT_MAX, INT_MIN}});
    return {int(m_buffers.size()) - 1};
}

HostPlan::Place HostPlan::hold(Tensor constant) {
    const Place place = allocate(0);
    m_buffers.back().constant = std::move(constant);
    return place;
}

bool HostPlan::relocate(Place part, int64_t bytes, Place target) {
    Buffer& buffer = m_buffers[part.buffer];
    if (part.offset != 0 || buffer.constant || buffer.life.bytes != bytes || buffer.movedTo.buffer >= 0) return false;
    assert(target.buffer > part.buffer);
    buffer.movedTo = target;
    return true;
}

void HostPlan::touch(Place place, int step) {
    Lifetime& life = m_buffers[place.buffer].life;
    life.first = std::min(life.first, step);
    life.last = std::max(life.last, step);
}

void HostPlan::addStep(Step step, NodeId origin, std::span<const Place> touched, std::function<Kernel()> makeKernel) {
    for (const Place place : touched) touch(place, int(m_steps.size()));
    m_steps.push_back(std::move(step));
    m_origins.push_back(origin);
    m_makers.push_back(std::move(makeKernel));
}

void HostPlan::addReferenceStep(Step step, NodeId origin, Op op, std::vector<Operand> inputs,
                                std::vector<Operand> outputs) {
    std::vector<Place> touched;
    for (const Operand& operand : inputs) touched.push_back(operand.place);
    for (const Operand& operand : outputs) touched.push_back(operand.place);
    const auto viewsOf = [this](const std::vector<Operand>& operands) {
        Tensors views;
        for (const auto& [place, dtype, dims] : operands) views.push_back(viewAt(address(place), dtype, dims));
        return views;
    };
    addStep(std::move(step), origin, touched,
            [viewsOf, op = std::move(op), inputs = std::move(inputs), outputs = std::move(outputs)]() -> Kernel {
                return [op, in = viewsOf(inputs), out = viewsOf(outputs)] { op.run(in, out); };
            });
}

void HostPlan::finish(const Program& program, const Segment& segment, std::vector<Place> inputs,
                      std::vector<Place> outputs) {
    m_inputs = std::move(inputs);
    m_outputs = std::move(outputs);
    for (const Place place : m_inputs) touch(place, -1);
    for (const Place place : m_outputs) touch(place, int(m_steps.size()));
    std::vector<Lifetime> lives;
    for (const Buffer& buffer : m_buffers) {
        const bool isUsed = buffer.life.first != INT_MAX;
        if (isUsed && buffer.movedTo.buffer >= 0) {
            touch(buffer.movedTo, buffer.life.first);
            touch(buffer.movedTo, buffer.life.last);
        }
        lives.push_back(isUsed && buffer.movedTo.buffer < 0 ? buffer.life : Lifetime{});
    }
    const MemoryPlan plan = planMemory(lives);
    m_arena = hostArena(segment.scratch, nullptr, plan.bytes);
    for (size_t i = m_buffers.size(); i-- > 0;) {
        Buffer& buffer = m_buffers[i];
        buffer.start = buffer.constant              ? buffer.constant.raw()
                       : buffer.movedTo.buffer >= 0 ? address(buffer.movedTo)
                                                    : m_arena.raw() + plan.offsets[i];
    }
    for (const auto& make : std::exchange(m_makers, {})) m_kernels.push_back(make());

    const auto copyOf = [&](const std::vector<SlotId>& slots, std::string label) {
        Step step{Step::Kind::Copy, std::move(label)};
        for (const SlotId slot : slots) step.bytes += bytesOf(program, slot);
        return step;
    };
    m_steps.insert(m_steps.begin(), copyOf(segment.inputs, "inputs"));
    m_steps.push_back(copyOf(segment.outputs, "outputs"));
}

void HostPlan::run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) {
    Stopwatch watch;
    const auto copy = [](const std::byte* from, std::byte* to, const Tensor& like) {
        convertElements(from, like.dtype(), to, like.dtype(), like.size());
    };
    for (size_t i = 0; i < inputs.size(); ++i) copy(inputs[i].raw(), address(m_inputs[i]), inputs[i]);
    if (!times.empty()) times.front() = watch.lap();
    for (size_t i = 0; i < m_kernels.size(); ++i) {
        RunningJob::checkCancelled();
        blaming(m_origins[i], m_kernels[i]);
        if (!times.empty()) times[i + 1] = watch.lap();
    }
    for (size_t i = 0; i < outputs.size(); ++i) copy(address(m_outputs[i]), outputs[i].raw(), outputs[i]);
    if (!times.empty()) times.back() = watch.lap();
}

}  // namespace kerf
