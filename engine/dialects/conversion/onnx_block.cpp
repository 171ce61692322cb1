#include "engine/dialects/conversion/onnx_block.h"

#include <set>

#include "engine/transform/rewrite/graph_analysis.h"

namespace kerf {

OnnxBlock::OnnxBlock(Context& context, OnnxBlock* outer, const std::string& name)
    : m_context(context), m_outer(outer), m_graph{.name = name}, m_emitter(onnx::makeEmitter(m_graph, opset)) {}

const std::string& OnnxBlock::nameOf(ValueId value, const std::string& wanted) {
    Value& named = m_graph.values[value];
    if (named.name.empty()) named.source = named.name = m_context.names.fresh(wanted);
    return named.name;
}

Wire OnnxBlock::addInput(const TensorType& type, const std::string& name) {
    const Wire wire = m_context.builder.input(type);
    m_graph.inputs.push_back(m_graph.addValue({.name = name, .source = name, .declared = type}));
    bind(wire.slot(), m_graph.inputs.back());
    return wire;
}

void OnnxBlock::addOutput(ValueId value, const TensorType& type) {
    m_graph.outputs.push_back(m_emitter->copy(value));
    m_graph.values.back().declared = type;
}

void OnnxBlock::bind(SlotId slot, ValueId value) {
    require(value != noValue, "ONNX cannot say it for these shapes");
    m_values[slot] = value;
    if (const auto name = m_context.slotNames.find(slot); name != m_context.slotNames.end())
        nameOf(value, name->second);
    const Shape& shape = m_context.builder.program().type(slot).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
        if (!shape[axis].isConstant()) m_axes.try_emplace(toString(shape[axis]), Axis{slot, int64_t(axis)});
    }
}

ValueId OnnxBlock::valueOf(SlotId slot) {
    if (const auto found = m_values.find(slot); found != m_values.end()) return found->second;
    if (m_outer) {
        const ValueId outer = m_outer->valueOf(slot);
        const std::string& name = m_outer->nameOf(outer);
        m_outer->m_captured[name] = outer;
        const auto [capture, isNew] = m_captureOf.try_emplace(outer);
        if (isNew) capture->second = m_graph.captures.emplace_back(m_graph.addValue({.name = name, .source = name}));
        return m_values[slot] = capture->second;
    }
    const Program& program = m_context.builder.program();
    const TensorType& type = program.type(slot);
    require(program.slots[slot].constant && elementSize(type.dtype) > 0 && !type.quantization,
            "it reads a tensor that ONNX cannot hold");
    bind(slot, m_emitter->weight(constantWeight(program, slot)));
    return m_values.at(slot);
}

std::optional<OnnxBlock::Axis> OnnxBlock::findAxis(const Dim& dim) const {
    const auto found = m_axes.find(toString(dim));
    return found != m_axes.end() ? found->second : m_outer ? m_outer->findAxis(dim) : std::nullopt;
}

ValueId OnnxBlock::size(const Dim& dim) {
    if (dim.isConstant()) return m_emitter->constant(Tensor::of(Ints{dim.value()}));
    if (const std::optional<Axis> axis = findAxis(dim))
        return m_emitter->add("Shape", {valueOf(axis->slot)}, {{"start", axis->index}, {"end", axis->index + 1}});

    // Anything else must be slope * symbol + rest, where neither of those has the symbol.
    const std::string name = dim.symbols().front();
    const auto at = [&](const Dim& value) {
        return dim.substituted(
            [&](const std::string& other) { return other == name ? std::optional(value) : std::nullopt; });
    };
    const Dim symbol = Dim::symbol(name);
    const Dim slope = at(2) - at(1);
    const Dim rest = at(1) - slope;
    require(findAxis(symbol) && at(symbol) == slope * symbol + rest, "it needs the size {}; give fixed input shapes",
            dim);
    const ValueId scaled = m_emitter->arithmetic(Fn::Mul, size(symbol), size(slope));
    return m_emitter->arithmetic(Fn::Add, scaled, size(rest));
}

ValueId OnnxBlock::sizes(const Shape& dims) {
    if (isConstant(dims)) return m_emitter->constant(Tensor::of(toInts(dims)));
    std::vector<ValueId> parts;
    for (const Dim& dim : dims) parts.push_back(size(dim));
    return m_emitter->concat(parts, 0);
}

std::vector<ValueId> OnnxBlock::addOwner(Node node, int outputCount) {
    std::set<ValueId> captures;
    for (const Attribute& attribute : node.attributes) {
        const Graph& nested = **attribute.as<GraphPtr>();
        for (const ValueId capture : nested.captures) captures.insert(m_captured.at(nested.values[capture].name));
    }
    node.captures.assign(captures.begin(), captures.end());
    return m_emitter->addAll(std::move(node), outputCount);
}

GraphPtr OnnxBlock::finish() {
    for (size_t value = 0; value < m_graph.values.size(); ++value) nameOf(ValueId(value));
    return std::make_shared<const Graph>(std::move(m_graph));
}

}  // namespace kerf
