#include "engine/ir/lowering/builder.h"

#include <cmath>
#include <numeric>

#include "engine/ir/lowering/op_error.h"
#include "engine/ir/ops/movement.h"

namespace kerf {
namespace {

/// Only tensors that could be shapes, or a few of them, have symbolic contents.
bool canHoldContents(const TensorType& type) {
    constexpr int64_t maxElements = 128;
    return elementSize(type.dtype) > 0 && isConstant(type.shape) && type.elements().value() <= maxElements;
}

Tensor tensorOf(const Contents& contents, const TensorType& type) {
    return Tensor::of(toInts(type.shape), toInts(contents)).cast(type.dtype);
}

std::optional<Contents> wholeNumbersOf(const Tensor& tensor) {
    const auto isWhole = [](double value) { return value == std::floor(value) && std::abs(value) < 0x1p53; };
    if (isFloat(tensor.dtype()) && !std::ranges::all_of(tensor.toDoubles(), isWhole)) return std::nullopt;
    return toShape(tensor.toInts());
}

/// Runs an op that only moves elements on their positions in a table, which shows where each expression lands.
std::optional<Contents> moveContents(const Op& op, TypeSpan types, std::span<const Contents> values) {
    Contents table;
    Tensors inputs;
    for (size_t i = 0; i < types.size(); ++i) {
        if (op.traits().movesInputs >= 0 && i >= op.traits().movesInputs) {
            if (!isConstant(values[i])) return std::nullopt;
            inputs.push_back(tensorOf(values[i], types[i]));
            continue;
        }
        Ints positions(values[i].size());
        std::iota(positions.begin(), positions.end(), int64_t(table.size()));
        table.insert(table.end(), values[i].begin(), values[i].end());
        inputs.push_back(Tensor::of(toInts(types[i].shape), positions));
    }
    Contents moved;
    for (const int64_t position : op.evaluate(inputs)[0].toInts()) moved.push_back(table[position]);
    return moved;
}

}  // namespace

Builder& Wire::builder() const {
    require(m_builder != nullptr, "an input that it needs is missing");
    return *m_builder;
}

const TensorType& Wire::type() const { return builder().program().type(m_slot); }

bool Wire::isConstant() const { return builder().program().slots[m_slot].constant; }

std::optional<Tensor> Wire::value() const { return builder().valueOf(m_slot); }

std::optional<Contents> Wire::contents() const { return builder().contentsOf(m_slot); }

Wire Builder::input(TensorType type) { return {*this, m_program.addSlot({.type = std::move(type)})}; }

Wire Builder::weight(WeightPtr weight) {
    require(weight != nullptr, "a tensor that it needs is missing");
    TensorType type = weight->type();
    return {*this, m_program.addSlot({.type = std::move(type), .weight = std::move(weight)})};
}

Wire Builder::constant(const Tensor& tensor) { return {*this, m_program.addConstant(tensor)}; }

Wire Builder::add(Op op, const Wires& inputs) {
    const InstructionId added = append(std::move(op), inputs);
    return {*this, m_program.instructions[added].outputs.at(0)};
}

Wires Builder::addAll(Op op, const Wires& inputs) {
    const InstructionId added = append(std::move(op), inputs);
    Wires outputs;
    for (const SlotId slot : m_program.instructions[added].outputs) outputs.emplace_back(*this, slot);
    return outputs;
}

InstructionId Builder::append(Op op, const Wires& inputs) {
    std::vector<SlotId> slots;
    slots.reserve(inputs.size());
    for (const Wire& input : inputs) {
        require(bool(input), "an input that it needs is missing");
        slots.push_back(input.slot());
    }
    const Instruction& instruction = m_program.addInstruction(std::move(op), std::move(slots), m_origin, m_symbols);
    if (!isTracing()) {
        propagateContents(instruction);
    } else if (instruction.op.isDynamic() || instruction.op.traits().stateful) {
        traceNow(instruction);
    }
    return InstructionId(m_program.instructions.size() - 1);
}

/// Later ops need the real output shapes, and effects must happen in order.
void Builder::traceNow(const Instruction& instruction) {
    Tensors inputs;
    bool constant = !instruction.op.traits().stateful;
    for (const SlotId input : instruction.inputs) {
        inputs.push_back(m_program.evaluate(input));
        constant = constant && m_program.slots[input].constant;
    }
    const Tensors outputs = blaming(instruction.origin, [&] { return instruction.op.evaluate(inputs); });
    require(outputs.size() >= instruction.outputs.size(), "it gave {} outputs, not {}", outputs.size(),
            instruction.outputs.size());
    for (size_t i = 0; i < instruction.outputs.size(); ++i) {
        Slot& slot = m_program.slots[instruction.outputs[i]];
        slot.type.dtype = outputs[i].dtype();
        slot.type.shape = toShape(outputs[i].dims());
        slot.constant = slot.followsFromShapes = constant;
        m_program.setValue(instruction.outputs[i], outputs[i]);
    }
}

void Builder::propagateContents(const Instruction& instruction) {
    if (instruction.outputs.size() != 1) return;
    Slot& output = m_program.slots[instruction.outputs[0]];
    if (output.constant || !canHoldContents(output.type)) return;
    // A shape that is joined from known and unknown sizes is still worth having.
    const bool joinsSizes = instruction.op.is<Concat>() && isInteger(output.type.dtype) && output.type.rank() == 1;
    const auto isSymbolic = [&](SlotId input) { return m_program.slots[input].contents.has_value(); };
    if (!joinsSizes && !instruction.inputs.empty() && std::ranges::none_of(instruction.inputs, isSymbolic)) return;

    std::vector<Contents> values;
    for (const SlotId input : instruction.inputs) {
        if (!canHoldContents(m_program.type(input))) return;
        std::optional<Contents> known = contentsOf(input);
        if (!known && !joinsSizes) return;
        values.push_back(known ? std::move(*known) : Contents(m_program.type(input).elements().value()));
        if (!known)
            std::ranges::generate(values.back(), [&] { return Dim::symbol(toString(m_symbols.fresh()), {}, {}); });
    }
    const Types types = m_program.types(instruction.inputs);
    try {
        output.contents = instruction.op.traits().movesInputs != 0 ? moveContents(instruction.op, types, values)
                                                                   : instruction.op.contents(types, values);
    } catch (const Error&) {
        return;  // An overflow, or a symbolic start of a Slice: the elements stay unknown.
    }
    if (output.contents && isConstant(*output.contents)) {
        output.weight = std::make_shared<Weight>(tensorOf(*output.contents, output.type));
        output.contents.reset();
        output.constant = output.followsFromShapes = output.isSmallConstant = true;
    }
}

std::optional<Tensor> Builder::valueOf(SlotId slot) {
    if (!isTracing())
        return m_program.slots[slot].isSmallConstant ? std::optional(m_program.evaluate(slot)) : std::nullopt;
    Tensor value = m_program.evaluate(slot);
    m_guarded.resize(m_program.slots.size());
    if (!m_program.slots[slot].constant && !m_guarded[slot]) {
        m_guarded[slot] = true;
        append(Guard{value.clone()}, {Wire(*this, slot)});
    }
    return value;
}

std::optional<Contents> Builder::contentsOf(SlotId slot) {
    if (m_program.slots[slot].contents) return m_program.slots[slot].contents;
    const std::optional<Tensor> value = valueOf(slot);
    return value ? wholeNumbersOf(*value) : std::nullopt;
}

}  // namespace kerf
