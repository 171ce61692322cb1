#include "engine/dialects/conversion/net_converter.h"

#include <map>
#include <utility>

#include "engine/dialects/caffe2/bindings.h"
#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/transform/rewrite/rewrite_rules.h"

namespace kerf {
namespace {

const caffe2::Nesting& nestingOf(const Node& node) {
    const auto* record = recordOf<caffe2::OpRecord>(node);
    require(record && record->nesting && !record->nesting->isGradient, "ONNX has no gradients of control flow");
    return *record->nesting;
}

ValueId conditionIn(OnnxBlock& block, const NetConverter::Blobs& blobs, const std::string& name) {
    require(blobs.contains(name), "nothing gives its condition");
    const Wire& condition = blobs.at(name);
    return block.emitter().reshape(block.valueOf(condition.slot()), condition.shape(), {});
}

/// Makes `type` cover `other` too. True if that changed it.
bool widen(TensorType& type, const TensorType& other, Symbols& symbols) {
    require(type.dtype == other.dtype && type.rank() == other.rank(), "one of its blobs may be {} or {}", type, other);
    bool changed = false;
    for (int axis = 0; axis < type.rank(); ++axis) {
        Dim& dim = type.shape[axis];
        if (dim == other.shape[axis]) continue;
        changed = changed || !Symbols::isFresh(toString(dim));
        dim = symbols.fresh();
    }
    return changed;
}

}  // namespace

NetConverter::NetConverter(OnnxBlock& block, const Graph& net, Refusals& refusals, const Progress& progress)
    : m_block(block),
      m_builder(block.context().builder),
      m_net(net),
      m_readers(net),
      m_refusals(refusals),
      m_progress(progress),
      m_context{m_builder},
      m_lowering(m_context, net) {}

NetConverter::Blobs NetConverter::convert(Blobs blobs) {
    for (const auto* values : {&m_net.inputs, &m_net.captures}) {
        for (const ValueId value : *values) {
            if (const auto found = blobs.find(m_net.values[value].source); found != blobs.end())
                m_lowering.bind(value, found->second);
        }
    }
    for (const NodeId id : nodesFeeding(m_net, m_net.outputs)) {
        m_progress.report("Converting", double(id) / double(m_net.nodes.size()));
        try {
            convertNode(id);
        } catch (const Error& error) {
            m_refusals.try_emplace(m_net.nodes[id].type, fmt::format("{}: {}", m_net.describe(id), error.what()));
            // Later ops are still worth trying, on tensors of the right types.
            for (const ValueId output : m_net.nodes[id].outputs) {
                const Wire wire = output == noValue ? Wire() : m_lowering.find(output);
                if (wire) m_lowering.bind(output, wireFor(m_block.graph().addValue({}), wire.type(), "refused"));
            }
        }
    }
    for (const ValueId output : m_net.outputs) {
        const std::string& name = m_net.values[output].source;
        blobs.erase(name);
        if (const Wire wire = m_lowering.find(output)) blobs[name] = wire;
    }
    return blobs;
}

void NetConverter::convertNode(NodeId id) {
    const Node& node = m_net.nodes[id];
    const auto isMissing = [&](ValueId value) { return !m_lowering.find(value); };
    if (node.type == "CreateScope") return;
    // The cause has been reported.
    if (node.row && !m_refusals.empty() && std::ranges::any_of(node.reads(), isMissing)) return;
    if (node.type == "If" || node.type == "AsyncIf") return convertIf(node);
    if (node.type == "While") return convertWhile(node);
    if (node.type == "Do") return convertDo(node);

    const size_t first = m_builder.program().instructions.size();
    m_lowering.lower(id);
    auto& names = m_block.context().slotNames;
    std::vector<SlotId> results;
    for (const auto* values : {&node.inputs, &node.captures, &node.outputs}) {
        for (const ValueId value : *values) {
            if (value == noValue || (m_readers.of(value).empty() && !m_readers.isOutput(value))) continue;
            const Wire wire = m_lowering.wire(value);
            require(!wire.type().quantization, "Caffe2's Int8 tensors have no ONNX form");
            names.try_emplace(wire.slot(), m_net.values[value].name);
            if (values == &node.outputs) results.push_back(wire.slot());
        }
    }
    const size_t written = m_block.graph().nodes.size();
    if (results.size() != 1 || !convertIdiom(node)) writeInstructions(m_block, first, results);
    if (m_block.graph().nodes.size() > written && !node.name.empty())
        m_block.graph().nodes.back().name = m_block.context().names.fresh(node.name);
}

/// Ops that ONNX has too, and whose canonical form is several steps.
bool NetConverter::convertIdiom(const Node& node) {
    const AttributeReader op(node);
    const Wire y = m_lowering.find(node.outputs[0]);
    const bool isBatchNorm = node.type == "SpatialBN" && op.flag("is_test");
    if (!y || y.isConstant() || y.dtype() != DType::Float32 ||
        (!isBatchNorm && node.type != "Sum" && node.type != "Clip"))
        return false;
    NodeEmitter& emitter = m_block.emitter();
    std::vector<ValueId> inputs;
    for (const ValueId input : node.inputs) inputs.push_back(m_block.valueOf(m_lowering.wire(input).slot()));
    ValueId result = noValue;
    if (isBatchNorm) {
        Ints toFirst = axisRange(0, y.rank());
        Ints toLast = toFirst;
        std::rotate(toFirst.begin() + 1, toFirst.end() - 1, toFirst.end());
        std::rotate(toLast.begin() + 1, toLast.begin() + 2, toLast.end());
        const bool moves = caffe2::isChannelsLast(op);
        if (moves) inputs[0] = emitter.transpose(inputs[0], toFirst);
        result = emitter.add("BatchNormalization", {inputs.begin(), inputs.begin() + 5},
                             {{"epsilon", op.real("epsilon", 1e-5F)}});
        if (moves) result = emitter.transpose(result, toLast);
    } else if (node.type == "Clip") {
        const auto limit = [&](const char* name) {
            return op.has(name) ? emitter.constant(Tensor::scalar(op.real(name))) : noValue;
        };
        result = emitter.add("Clip", {inputs[0], limit("min"), limit("max")});
    } else {
        result = emitter.add(inputs.size() == 2 ? "Add" : "Sum", inputs);
    }
    m_block.bind(y.slot(), result);
    return true;
}

NetConverter::Blobs NetConverter::blobsReadBy(const Node& node) {
    Blobs blobs;
    for (const ValueId capture : node.captures) {
        if (const Wire wire = m_lowering.find(capture)) blobs[m_net.values[capture].source] = wire;
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (const Wire wire = m_lowering.find(node.inputs[i])) blobs[nestingOf(node).inputBlobs.at(i)] = wire;
    }
    return blobs;
}

void NetConverter::setOutputs(const Node& node, const Blobs& blobs) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
        const auto found = blobs.find(nestingOf(node).outputBlobs.at(i));
        if (found != blobs.end() && node.outputs[i] != noValue) m_lowering.bind(node.outputs[i], found->second);
    }
}

NetConverter::Blobs NetConverter::convertNested(OnnxBlock& block, const GraphPtr& net, Blobs blobs) {
    return net ? NetConverter(block, *net, m_refusals, m_progress).convert(std::move(blobs)) : std::move(blobs);
}

Wire NetConverter::wireFor(ValueId value, const TensorType& type, const std::string& name) {
    const Wire wire = m_builder.input(type);
    m_block.context().slotNames[wire.slot()] = name;
    m_block.bind(wire.slot(), value);
    return wire;
}

void NetConverter::convertIf(const Node& node) {
    const AttributeReader op(node);
    const Blobs before = blobsReadBy(node);
    const ValueId condition = conditionIn(m_block, before, nestingOf(node).inputBlobs.at(0));
    OnnxBlock thenBlock(m_block.context(), &m_block, "then");
    OnnxBlock elseBlock(m_block.context(), &m_block, "else");
    const Blobs ifTrue = convertNested(thenBlock, op.graph("then_net"), before);
    const Blobs ifFalse = convertNested(elseBlock, op.graph("else_net"), before);
    std::vector<std::pair<std::string, TensorType>> results;
    for (const std::string& name : nestingOf(node).outputBlobs) {
        if (!ifTrue.contains(name) || !ifFalse.contains(name)) continue;
        thenBlock.addOutput(thenBlock.valueOf(ifTrue.at(name).slot()), ifTrue.at(name).type());
        elseBlock.addOutput(elseBlock.valueOf(ifFalse.at(name).slot()), ifFalse.at(name).type());
        widen(results.emplace_back(name, ifTrue.at(name).type()).second, ifFalse.at(name).type(), m_builder.symbols());
    }
    require(!results.empty(), "ONNX needs both branches to give each result");
    const std::vector<ValueId> outputs =
        m_block.addOwner({.type = "If",
                          .inputs = {condition},
                          .attributes = {{"then_branch", thenBlock.finish()}, {"else_branch", elseBlock.finish()}}},
                         int(results.size()));
    Blobs after;
    for (const auto& [name, type] : results) after.emplace(name, wireFor(outputs[after.size()], type, name));
    setOutputs(node, after);
}

/// Caffe2 runs the condition's net before each iteration. ONNX has it once before the Loop, and at the end of the body.
void NetConverter::convertWhile(const Node& node) {
    const AttributeReader op(node);
    const std::string& conditionName = nestingOf(node).inputBlobs.at(0);
    Blobs blobs = convertNested(m_block, op.graph("cond_net"), blobsReadBy(node));
    Node loop{.type = "Loop", .inputs = {noValue, conditionIn(m_block, blobs, conditionName)}};
    std::map<std::string, TensorType> carried;
    for (const std::string& name : nestingOf(node).outputBlobs) {
        if (blobs.contains(name)) carried[name] = blobs.at(name).type();
    }
    for (bool changed = true; std::exchange(changed, false);) {
        OnnxBlock body(m_block.context(), &m_block, "body");
        Names& names = m_block.context().names;
        body.addInput({DType::Int64}, names.fresh("iteration"));
        body.addInput({DType::Bool}, names.fresh("condition"));
        Blobs inner = blobs;
        for (const auto& [name, type] : carried) inner[name] = body.addInput(type, names.fresh(name));
        inner = convertNested(body, op.graph("cond_net"), convertNested(body, op.graph("loop_net"), inner));
        body.addOutput(conditionIn(body, inner, conditionName), {DType::Bool});
        for (auto& [name, type] : carried) {
            require(inner.contains(name), "its body does not give \"{}\"", name);
            body.addOutput(body.valueOf(inner.at(name).slot()), inner.at(name).type());
            changed = widen(type, inner.at(name).type(), m_builder.symbols()) || changed;
        }
        loop.attributes = {{"body", body.finish()}};
    }
    for (const auto& [name, type] : carried) loop.inputs.push_back(m_block.valueOf(blobs.at(name).slot()));
    const std::vector<ValueId> outputs = m_block.addOwner(std::move(loop), int(carried.size()));
    auto output = outputs.begin();
    for (const auto& [name, type] : carried) blobs[name] = wireFor(*output++, type, name);
    setOutputs(node, blobs);
}

/// Without gradients, a workspace of its own only gives the net's blobs other names.
void NetConverter::convertDo(const Node& node) {
    const AttributeReader op(node);
    const Workspace::Bindings bindings = caffe2::bindingsOf(op, nestingOf(node));
    Blobs outer = blobsReadBy(node);
    Blobs inner;
    for (const auto& [innerName, outerName] : bindings) {
        if (outer.contains(outerName)) inner[innerName] = outer.at(outerName);
    }
    inner = convertNested(m_block, op.graph("net"), inner);
    for (const auto& [innerName, outerName] : bindings) {
        outer.erase(outerName);
        if (inner.contains(innerName)) outer[outerName] = inner.at(innerName);
    }
    setOutputs(node, outer);
}

}  // namespace kerf
