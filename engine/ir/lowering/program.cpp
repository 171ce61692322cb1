#include "engine/ir/lowering/program.h"

#include "engine/base/limits.h"
#include "engine/base/running_job.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/sources.h"

namespace kerf {
namespace {

bool isSmall(const TensorType& type) {
    constexpr int64_t maxElements = 1 << 14;
    return elementSize(type.dtype) > 0 && isConstant(type.shape) && type.elements().value() <= maxElements;
}

/// Whether the op's result is settled once its inputs are.
bool hasFixedParameters(const Op& op) {
    if (const auto* values = op.as<DimValues>()) return isConstant(values->values);
    if (const auto* slice = op.as<Slice>()) return isConstant(slice->starts);
    if (const auto* pad = op.as<Pad>()) return isConstant(pad->before);
    return true;
}

void checkLimits(const TensorType& type) {
    require(type.rank() <= limits::rank, "a tensor is past the limit of {} axes", limits::rank);
    for (const Dim& dim : type.shape)
        require(!dim.isConstant() || dim.value() >= 0, "shape {} has a negative dim", type.shape);
}

}  // namespace

SlotId Program::addSlot(Slot slot) {
    checkLimits(slot.type);
    if (slot.weight) {
        slot.constant = slot.followsFromShapes = true;
        slot.isSmallConstant = isSmall(slot.type);
    }
    slots.push_back(std::move(slot));
    return SlotId(slots.size() - 1);
}

SlotId Program::addConstant(const Tensor& tensor) {
    return addSlot({.type = tensor.type(), .weight = std::make_shared<Weight>(tensor)});
}

const Instruction& Program::addInstruction(Op op, std::vector<SlotId> inputs, NodeId origin, Symbols& symbols) {
    // Rows that unroll a loop, and functions that call each other, can ask for any number.
    require(instructions.size() < limits::steps, "the net unfolds into more than {} steps", limits::steps);
    RunningJob::checkCancelled();
    Types outputTypes = op.infer(types(inputs), symbols);
    const auto all = [&](bool Slot::* property) {
        return std::ranges::all_of(inputs, [&](SlotId input) { return slots[input].*property; });
    };
    const bool pure = !op.isDynamic() && !op.traits().stateful && !op.is<Opaque>();
    const bool fixed = pure && all(&Slot::constant) && hasFixedParameters(op);
    std::vector<SlotId> outputs;
    for (TensorType& type : outputTypes) {
        const bool constant = fixed && isConstant(type.shape);
        const bool isSmallConstant = constant && all(&Slot::isSmallConstant) && isSmall(type) && !op.traits().random;
        outputs.push_back(addSlot({std::move(type), InstructionId(instructions.size()), constant,
                                   pure && all(&Slot::followsFromShapes), isSmallConstant}));
    }
    return instructions.emplace_back(Instruction{std::move(op), std::move(inputs), std::move(outputs), origin});
}

Types Program::types(std::span<const SlotId> list) const {
    Types result;
    result.reserve(list.size());
    for (const SlotId slot : list) result.push_back(type(slot));
    return result;
}

const Instruction* Program::producer(SlotId slot) const {
    return slots[slot].producer == noInstruction ? nullptr : &instructions[slots[slot].producer];
}

Dim Program::flops(const Instruction& instruction) const {
    return instruction.op.flops(types(instruction.inputs), types(instruction.outputs));
}

Tensor Program::evaluate(SlotId slot) const {
    m_values.resize(std::max(m_values.size(), slots.size()));
    std::vector<SlotId> pending{slot};
    while (!pending.empty()) {
        const SlotId next = pending.back();
        if (!m_values[next] && slots[next].weight) m_values[next] = slots[next].weight->load();
        if (m_values[next]) {
            pending.pop_back();
            continue;
        }
        const Instruction* instruction = producer(next);
        require(instruction != nullptr, "the value of an input is not known");
        Tensors inputs;
        for (const SlotId input : instruction->inputs) {
            if (!m_values[input]) pending.push_back(input);
            inputs.push_back(m_values[input]);
        }
        if (pending.back() != next) continue;
        RunningJob::checkCancelled();
        const Tensors outputs = blaming(instruction->origin, [&] {
            return instruction->op.is<Reshape>() ? Tensors{inputs[0].reshaped(dims(next))}
                                                 : instruction->op.evaluate(inputs);
        });
        for (size_t i = 0; i < instruction->outputs.size(); ++i) m_values[instruction->outputs[i]] = outputs.at(i);
        require(bool(m_values[next]), "{} gave no tensor", instruction->op.name());
    }
    return m_values[slot];
}

void Program::setValue(SlotId slot, Tensor value) const {
    m_values.resize(std::max(m_values.size(), slots.size()));
    m_values[slot] = std::move(value);
}

}  // namespace kerf
