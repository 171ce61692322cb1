#include "engine/backends/gpu/plan.h"

#include <utility>

#include "engine/backends/gpu/formulas.h"
#include "engine/backends/gpu/fusion.h"
#include "engine/base/text.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/ir/ops/movement.h"
#include "engine/runtime/host/host_plan.h"

namespace kerf::gpu {
namespace {

/// Up to here, sums of two positions still fit in 32 bits.
constexpr int64_t narrowIndexLimit = int64_t{1} << 30;

bool needsWideIndices(const Kernel& kernel, int groupSize, const std::vector<Plan::Buffer>& buffers) {
    const auto isLarge = [&](const Pointer& pointer) {
        return buffers[pointer.buffer].bytes / elementSize(pointer.storage) >= narrowIndexLimit;
    };
    return kernel.groups * groupSize >= narrowIndexLimit || std::ranges::any_of(kernel.pointers, isLarge) ||
           std::ranges::any_of(kernel.numbers, [](int64_t number) { return number != int32_t(number); });
}

}  // namespace

void failOutOfMemory(const Runtime& runtime, const Instruction& instruction, int64_t bytes) {
    const std::string message = fmt::format("{} is out of memory: it cannot give another {}", runtime.traits().name,
                                            formatBytes(double(bytes)));
    throw OpError(message.c_str(), instruction.origin);
}

std::shared_ptr<Memory> WeightCache::find(const WeightPtr& weight, const View& layout) const {
    const auto found = m_entries.find({weight.get(), layout.storage, layout.at.strides});
    return found == m_entries.end() || found->second.weight.expired() ? nullptr : found->second.memory.lock();
}

void WeightCache::add(const WeightPtr& weight, const View& layout, const std::shared_ptr<Memory>& memory) {
    if (weight) m_entries[{weight.get(), layout.storage, layout.at.strides}] = {weight, memory};
}

PlanBuilder::PlanBuilder(const Program& program, const Segment& segment, Precision precision, Runtime& runtime,
                         WeightCache& weights)
    : m_program(program),
      m_segment(segment),
      m_precision(precision),
      m_runtime(runtime),
      m_weights(weights),
      m_useDef(program, segment.instructions, segment.outputs),
      m_fusable(fusableSlots(m_useDef, segment.instructions)),
      m_current(segment.instructions.front()) {
    for (const SlotId slot : segment.inputs) {
        const TensorType& type = program.type(slot);
        m_plan.inputs.push_back(allocate(type.dtype, program.dims(slot), rowMajor(type.rank())));
        m_plan.buffers.back().madeFor = m_useDef.readers(slot)[0];
        m_values[slot] = Expression::load(m_plan.inputs.back());
    }
}

bool PlanBuilder::begin(InstructionId id) {
    m_current = id;
    return !m_absorbed.contains(id);
}

DType PlanBuilder::productStorage(DType type) const {
    if (type == DType::Float64) return type;
    if (!isFloat(type)) return DType::Unknown;
    if (!m_runtime.traits().hasHalfProducts) return DType::Float32;
    if (type != DType::Float32) return type;
    return m_precision == Precision::Fp16 ? DType::Float16 : m_precision == Precision::Bf16 ? DType::BFloat16 : type;
}

Expression PlanBuilder::value(SlotId slot) {
    if (!m_program.slots[slot].constant) return m_values.at(slot);
    if (m_program.type(slot).elements() == 1) {
        if (std::optional<Expression> number = literal(m_program.evaluate(slot))) return *number;
    }
    return Expression::load(inMemory(slot));
}

std::optional<View> PlanBuilder::stored(SlotId slot) const {
    const auto found = m_values.find(slot);
    return found == m_values.end() ? std::nullopt : found->second.view();
}

View PlanBuilder::inMemory(SlotId slot) {
    const TensorType& type = m_program.type(slot);
    if (m_program.slots[slot].constant) return inMemory(slot, type.dtype, rowMajor(type.rank()));
    if (const std::optional<View> view = stored(slot)) return *view;
    const Expression& expression = m_values.at(slot);
    return inMemory(slot, storageFor(slot, expression), expression.order());
}

View PlanBuilder::inMemory(SlotId slot, DType storage, const AxisOrder& order) {
    const std::optional<View> view = stored(slot);
    if (view && view->storage == storage && view->isDense(order)) return *view;
    const auto key = std::tuple(slot, storage, order);
    if (const auto copy = m_copies.find(key); copy != m_copies.end()) return copy->second;
    if (m_program.slots[slot].constant) return m_copies[key] = upload(slot, storage, order);

    View result = materialize(m_values.at(slot), storage, order);
    if (view) {
        m_copies[key] = result;
    } else {
        m_values[slot] = Expression::load(result);
    }
    return result;
}

std::shared_ptr<Memory> PlanBuilder::copyToDevice(const Tensor& tensor) const {
    std::shared_ptr<Memory> memory = m_runtime.allocate(tensor.bytes());
    if (!memory) failOutOfMemory(m_runtime, current(), tensor.bytes());
    if (tensor.size() > 0) m_runtime.write(*memory, tensor);
    return memory;
}

View PlanBuilder::constant(const Tensor& tensor) {
    View view = allocate(tensor.dtype(), tensor.dims(), rowMajor(tensor.rank()));
    m_plan.buffers.back().constant = copyToDevice(tensor);
    return view;
}

View PlanBuilder::upload(SlotId slot, DType storage, const AxisOrder& order) {
    const WeightPtr& weight = m_program.slots[slot].weight;
    View view = allocate(storage, m_program.dims(slot), order);
    std::shared_ptr<Memory>& memory = m_plan.buffers.back().constant;
    memory = m_weights.find(weight, view);
    if (memory) return view;

    Tensor tensor = m_program.evaluate(slot).cast(storage);
    if (!view.isDense(rowMajor(view.rank()))) tensor = Op(Transpose{order}).evaluate({&tensor, 1})[0];
    memory = copyToDevice(tensor);
    m_weights.add(weight, view, memory);
    return view;
}

void PlanBuilder::define(SlotId slot, Expression expression) {
    const bool isStored = expression.view().has_value();
    if (isStored && !expression.instructions.empty()) {
        m_plan.work.push_back({stepFor(std::exchange(expression.instructions, {}))});
    }
    m_values[slot] = std::move(expression);
    if (isStored || m_fusable.contains(slot)) return;
    const TensorType& type = m_program.type(slot);
    m_useDef.isResult(slot) ? inMemory(slot, type.dtype, rowMajor(type.rank())) : inMemory(slot);
}

void PlanBuilder::finishWith(Expression expression) {
    expression.instructions.push_back(m_current);
    define(current().outputs[0], std::move(expression));
}

View PlanBuilder::allocate(DType storage, const Ints& dims, const AxisOrder& order) {
    View view = View::dense(BufferId(m_plan.buffers.size()), storage, dims, order);
    m_plan.buffers.push_back({view.bytes(), m_current});
    return view;
}

DType PlanBuilder::storageFor(SlotId slot, const Expression& expression) const {
    // In reduced precision, only what follows from a product's result is kept narrow: sizes and masks stay exact.
    const DType type = m_program.type(slot).dtype;
    return type == DType::Float32 && expression.reads(productStorage(type)) ? productStorage(type) : type;
}

Step PlanBuilder::stepFor(std::vector<InstructionId> instructions) const {
    std::ranges::sort(instructions);
    return stepOf(m_program, std::move(instructions));
}

void PlanBuilder::store(const Expression& expression, const View& target, const std::string& label) {
    Plan::Work work{expression.instructions.empty() ? Step{Step::Kind::Compute, label, {m_current}}
                                                    : stepFor(expression.instructions)};
    if (work.step.label.empty()) {
        const bool converts = !expression.reads(target.storage);
        work.step = {Step::Kind::Layout,
                     converts ? fmt::format("to {}", target.storage) : "reorder",
                     {m_current},
                     target.bytes()};
    }
    if (target.bytes() > 0) {
        const int groupSize = m_runtime.traits().groupSize;
        work.kernel = writeKernel(expression, target, groupSize);
        if (needsWideIndices(*work.kernel, groupSize, m_plan.buffers)) work.kernel->indexType = "i64";
        for (const Pointer& pointer : work.kernel->pointers) work.buffers.push_back(pointer.buffer);
    }
    m_plan.work.push_back(std::move(work));
}

View PlanBuilder::materialize(const Expression& expression, DType storage, const AxisOrder& order,
                              const std::string& label) {
    View target = allocate(storage, expression.dims, order);
    store(expression, target, label);
    return target;
}

void PlanBuilder::call(CommandPtr command, const std::vector<View>& views,
                       const std::vector<InstructionId>& instructions) {
    Plan::Work work{.step = stepFor(instructions), .call = std::move(command)};
    for (const View& view : views) work.buffers.push_back(view.buffer);
    m_plan.work.push_back(std::move(work));
}

FaultRecord PlanBuilder::check(std::string message) {
    if (m_plan.faults == noBuffer) m_plan.faults = allocate(DType::Int64, {0}, {0}).buffer;
    m_plan.buffers[m_plan.faults].bytes += 2 * sizeof(int64_t);
    m_plan.checks.push_back({current().origin, std::move(message)});
    return {m_plan.faults, 2 * (std::ssize(m_plan.checks) - 1)};
}

Plan PlanBuilder::finish() {
    for (const SlotId slot : m_segment.outputs) {
        const TensorType& type = m_program.type(slot);
        m_current = m_program.slots[slot].producer;
        m_plan.outputs.push_back(inMemory(slot, type.dtype, rowMajor(type.rank())));
    }
    return std::move(m_plan);
}

}  // namespace kerf::gpu
