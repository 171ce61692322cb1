#include "engine/runtime/devices/host_plan.h"

#include <climits>
#include <utility>

#include "engine/lowering/op_error.h"
#include "engine/ops/elementwise.h"

namespace kerf {
namespace {

/// A tensor over memory that it does not own.
Tensor viewAt(std::byte* address, DType dtype, Ints dims) {
    return {dtype, std::move(dims), std::shared_ptr<void>(std::shared_ptr<void>(), address)};
}

}  // namespace

std::string_view labelOf(const Op& op) { return op.is<Elementwise>() ? toString(op.as<Elementwise>()->fn) : op.name(); }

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

void HostPlan::addReferenceStep(const Program& program, InstructionId id, std::vector<Place> places) {
    const Instruction& instruction = program.instructions[id];
    const Step step{.label = std::string(labelOf(instruction.op)), .instructions = {id}};
    addStep(step, instruction.origin, places, [this, &program, instruction, places]() -> Kernel {
        auto place = places.begin();
        const auto viewsOf = [&](const std::vector<SlotId>& slots) {
            Tensors views;
            for (const SlotId slot : slots)
                views.push_back(viewAt(address(*place++), program.type(slot).dtype, program.dims(slot)));
            return views;
        };
        Tensors inputs = viewsOf(instruction.inputs);
        return [op = instruction.op, inputs = std::move(inputs), outputs = viewsOf(instruction.outputs)] {
            op.run(inputs, outputs);
        };
    });
}

void HostPlan::finish(std::vector<Place> inputs, std::vector<Place> outputs) {
    m_inputs = std::move(inputs);
    m_outputs = std::move(outputs);
    for (const Place place : m_inputs) touch(place, -1);
    for (const Place place : m_outputs) touch(place, int(m_steps.size()));
    std::vector<Lifetime> lives;
    for (const Buffer& buffer : m_buffers) lives.push_back(buffer.life.first == INT_MAX ? Lifetime{} : buffer.life);
    const MemoryPlan plan = planMemory(lives);
    m_arena = Tensor(DType::UInt8, {plan.bytes});
    for (size_t i = 0; i < m_buffers.size(); ++i) {
        m_buffers[i].start = m_buffers[i].constant ? m_buffers[i].constant.raw() : m_arena.raw() + plan.offsets[i];
    }
    for (const auto& make : std::exchange(m_makers, {})) m_kernels.push_back(make());
}

void HostPlan::run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) {
    Stopwatch watch;
    const auto copy = [](const std::byte* from, std::byte* to, const Tensor& like) {
        convertElements(from, like.dtype(), to, like.dtype(), like.size());
    };
    for (size_t i = 0; i < inputs.size(); ++i) copy(inputs[i].raw(), address(m_inputs[i]), inputs[i]);
    for (size_t i = 0; i < m_kernels.size(); ++i) {
        blaming(m_origins[i], m_kernels[i]);
        if (!times.empty()) times[i] = watch.lap();
    }
    for (size_t i = 0; i < outputs.size(); ++i) copy(address(m_outputs[i]), outputs[i].raw(), outputs[i]);
    if (!times.empty()) times.back() += watch.lap();
}

}  // namespace kerf
