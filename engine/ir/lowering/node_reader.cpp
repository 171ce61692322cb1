#include "engine/ir/lowering/node_reader.h"

#include "engine/base/limits.h"
#include "engine/ir/graph/captures.h"
#include "engine/ir/lowering/cost_meter.h"
#include "engine/ir/lowering/graph_lowering.h"
#include "engine/ir/ops/sources.h"

namespace kerf {

NodeReader::NodeReader(GraphLowering& lowering, const Node& node) : AttributeReader(node), m_lowering(lowering) {}

Builder& NodeReader::builder() const { return m_lowering.context().builder; }

const Graph& NodeReader::owner() const { return m_lowering.graph(); }

Wire NodeReader::input(int index) const {
    if (!hasInput(index)) {
        const std::string_view name = inputName(*node().row, index);
        fail("its input {} is missing", name.empty() ? std::to_string(index) : std::string(name));
    }
    return m_lowering.wire(node().inputs[index]);
}

Wires NodeReader::inputs(int first) const {
    Wires wires;
    for (int index = first; index < inputCount(); ++index) wires.push_back(optionalInput(index));
    return wires;
}

Tensor NodeReader::inputValue(int index) const {
    if (std::optional<Tensor> value = input(index).value()) return std::move(*value);
    m_lowering.context().neededData = true;
    fail("its shape depends on the values in \"{}\", which only a run can give",
         owner().values[node().inputs[index]].name);
}

Shape NodeReader::inputDims(int index) const {
    const Wire wire = input(index);
    std::optional<Contents> dims = wire.contents();
    const Dim count = wire.type().elements();
    if (!dims && (!count.isConstant() || builder().isTracing())) return toShape(inputInts(index));
    const auto isUnknown = [](const Dim& dim) {
        return !dim.lowest() && std::ranges::any_of(dim.symbols(), Symbols::isFresh);
    };
    require(dims || count.value() <= 2 * limits::rank, "it is given {} sizes", count);
    Shape sizes = dims ? *dims : Shape(count.value());
    for (Dim& size : sizes) {
        if (dims && !isUnknown(size)) continue;
        // A symbol for a value that may be negative will not do for a size.
        size = builder().symbols().fresh();
        m_lowering.context().neededData = true;
    }
    return sizes;
}

void NodeReader::setOutput(int index, const Wire& wire) {
    if (hasOutput(index)) m_lowering.bind(node().outputs[index], wire);
}

void NodeReader::setOutputs(const Wires& wires) {
    for (size_t index = 0; index < wires.size(); ++index) setOutput(int(index), wires[index]);
}

void NodeReader::setOutputTypesOnly(const Types& types) {
    Wires present = inputs();
    std::erase_if(present, [](const Wire& wire) { return !wire; });
    setOutputs(builder().addAll(Opaque{types, "Kerf knows the shapes of this op, but cannot run it"}, present));
}

uint64_t NodeReader::seed() const {
    // FNV-1a, since std::hash may differ between libraries.
    uint64_t hash = 0xCBF29CE484222325;
    for (const unsigned char byte : hasOutput(0) ? owner().values[node().outputs[0]].source : node().name) {
        hash = (hash ^ byte) * 0x100000001B3;
    }
    return hash;
}

Wires NodeReader::capturesOf(const Graph& nested) const {
    Wires wires;
    for (const auto& [capture, outer] : capturedValues(owner(), node(), nested)) {
        require(outer != noValue, "its nested net reads \"{}\", which nothing gives", nested.values[capture].source);
        wires.push_back(m_lowering.wire(outer));
    }
    return wires;
}

Wires NodeReader::inlineGraph(const Graph& nested, const Wires& arguments) const {
    Wires outputs = GraphLowering(m_lowering.context(), nested).lowerNested(arguments, capturesOf(nested));
    countRuns(nested, 1);
    return outputs;
}

Types NodeReader::probeGraph(const Graph& nested, const Wires& arguments) const {
    const Wires captures = capturesOf(nested);
    Program& program = builder().program();
    const auto rollBack = [slots = program.slots.size(), instructions = program.instructions.size()](Program* probed) {
        for (size_t slot = slots; slot < probed->slots.size(); ++slot) probed->setValue(SlotId(slot), {});
        probed->slots.resize(slots);
        probed->instructions.resize(instructions);
    };
    const std::unique_ptr<Program, decltype(rollBack)> scope(&program, rollBack);
    m_lowering.context().neededData = true;
    Types types;
    for (const Wire& output : GraphLowering(m_lowering.context(), nested).lowerNested(arguments, captures)) {
        types.push_back(output.type());
    }
    return types;
}

void NodeReader::countRuns(const Graph& nested, const Dim& times) const {
    if (CostMeter* costs = m_lowering.context().costs) costs->addRuns(node(), nested, times);
}

void NodeReader::countBranches(const std::vector<const Graph*>& branches) const {
    if (CostMeter* costs = m_lowering.context().costs) costs->addBranches(node(), branches);
}

const TensorType* NodeReader::typeSeenIn(const Graph& nested, ValueId value) const {
    const auto* seen = m_lowering.context().nestedTypes;
    if (!seen || !seen->contains(&nested)) return nullptr;
    const std::optional<TensorType>& type = seen->at(&nested)[value];
    return type ? &*type : nullptr;
}

void assumeSameType(Assumptions& op) {
    if (const TensorType* output = op.output(0)) op.assumeInput(0, *output);
}

}  // namespace kerf
