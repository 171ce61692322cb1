#include "engine/transform/rewrite/graph_analysis.h"

#include <set>
#include <unordered_map>

#include "engine/base/parallel.h"
#include "engine/ir/graph/captures.h"
#include "engine/ir/graph/missing_weight.h"
#include "engine/ir/graph/weights.h"
#include "engine/ir/lowering/node_reader.h"
#include "engine/ir/lowering/op_definition.h"
#include "engine/ir/ops/sources.h"
#include "engine/ir/shapes/input_types.h"

namespace kerf {
namespace {

int64_t bytesOf(const TensorType& type) { return type.bytes().value(); }

int64_t attributeBytesOf(const Node& node) {
    int64_t bytes = 0;
    for (const Attribute& attribute : node.attributes) {
        const auto* weight = attribute.name == "sparse_value" ? nullptr : attribute.as<WeightPtr>();
        if (weight) bytes += bytesOf((*weight)->type());
        if (const auto* integers = attribute.as<Ints>()) bytes += std::ssize(*integers) * 8;
        if (const auto* reals = attribute.as<std::vector<float>>()) bytes += std::ssize(*reals) * 4;
    }
    return bytes;
}

/// A weight that holds its own copy of the instructions that make a constant slot.
WeightPtr deferredWeight(const Program& program, SlotId result) {
    std::set<InstructionId> needed;
    for (std::vector<SlotId> pending{result}; !pending.empty();) {
        const Slot& slot = program.slots[pending.back()];
        pending.pop_back();
        if (slot.weight || !needed.insert(slot.producer).second) continue;
        std::ranges::copy(program.instructions[slot.producer].inputs, std::back_inserter(pending));
    }
    Program recipe;
    std::unordered_map<SlotId, SlotId> copies;
    const auto copy = [&](SlotId& slot, InstructionId producer) {
        const auto [entry, isNew] = copies.try_emplace(slot, SlotId(recipe.slots.size()));
        if (isNew) recipe.slots.emplace_back(program.slots[slot]).producer = producer;
        slot = entry->second;
    };
    for (const InstructionId id : needed) {
        Instruction instruction = program.instructions[id];
        for (SlotId& slot : instruction.inputs) copy(slot, noInstruction);
        for (SlotId& slot : instruction.outputs) copy(slot, InstructionId(recipe.instructions.size()));
        recipe.instructions.push_back(std::move(instruction));
    }
    return std::make_shared<Weight>(program.type(result), [recipe = std::move(recipe), slot = copies.at(result)] {
        // This mostly moves memory, which does not repay waking threads.
        const ThreadLimit oneThread(1);
        return Program(recipe).evaluate(slot);
    });
}

/// For an op that could not be lowered: whether the same inputs surely give the same outputs.
bool isSurelyRepeatable(const RewriteRules& rules, const Node& node) {
    if (!node.row || rules.mayBeRandom(node)) return false;
    const OpKind kind = node.row->kind;
    return kind != OpKind::Constant && kind != OpKind::Control && kind != OpKind::Training;
}

/// A computed size of 0 tells a Reshape to keep the input's dim instead. These are the axes of its result that may then
/// differ from `sizes`, without the op failing.
std::vector<size_t> axesThatZeroChanges(const Node& node, const Shape& input, const Shape& sizes) {
    std::vector<size_t> axes;
    if (node.type != "Reshape" || AttributeReader(node).flag("allowzero")) return axes;
    const auto mayBeZero = [](const Dim& size) { return mayEqual(size, 0); };
    const auto open = std::ranges::find(sizes, Dim(-1));
    // An empty input still fits only if another size can take up the 0.
    if (open == sizes.end() && std::ranges::count_if(sizes, mayBeZero) < 2) return axes;
    for (size_t axis = 0; axis < std::min(input.size(), sizes.size()); ++axis) {
        if (!sizes[axis].isConstant() && mayBeZero(sizes[axis]) && sizes[axis] != input[axis]) axes.push_back(axis);
    }
    if (!axes.empty() && open != sizes.end()) axes.push_back(open - sizes.begin());
    return axes;
}

}  // namespace

CertainInputs certainInputsOf(const Model& model, const ShapeHints& hints) {
    const Graph& graph = *model.graph;
    const ShapeHints none;
    const AssumedTypes declared = InputTypes(graph, none, {}).given(Joins::Forced);
    ShapesPtr examples;
    CertainInputs inputs;
    for (const ValueId input : graph.inputs) {
        const Value& value = graph.values[input];
        if (value.declared && !value.declaredIsExample) {
            inputs[value.source] = {declared.at(input)};
            continue;
        }
        if (model.dialect->traits().declaresTypes) continue;
        if (!examples) examples = inferShapes(model.graph, hints);
        if (!examples->type(input)) continue;
        CertainInput& certain = inputs[value.source] = {*examples->type(input)};
        const bool isWeight = dynamic_cast<const MissingWeight*>(value.record.get()) != nullptr;
        certain.rankIsGuessed = !isWeight && !value.declared && !hints.contains(value.source);
        for (int axis = 0; axis < certain.type.rank(); ++axis) {
            Dim& dim = certain.type.shape[axis];
            if (!isWeight || !dim.isConstant()) dim = Dim::symbol(fmt::format("{}_dim{}", value.source, axis));
        }
    }
    return inputs;
}

WeightPtr constantWeight(const Program& program, SlotId slot) {
    if (program.slots[slot].weight) return program.slots[slot].weight;
    return program.slots[slot].isSmallConstant ? std::make_shared<Weight>(program.evaluate(slot))
                                               : deferredWeight(program, slot);
}

struct GraphAnalysis::Shared {
    TargetOpset targetOpset;
    int64_t maxGrowth = 0;
    Program program{};
    Builder builder{program, Builder::Mode::Inferring};
    std::unordered_map<const Graph*, std::vector<std::optional<TensorType>>> probedTypes{};
    LoweringContext context{builder, &probedTypes};
};

GraphAnalysis::GraphAnalysis(const GraphPtr& graph, std::shared_ptr<Shared> shared, bool isNested)
    : m_graph(graph),
      m_shared(std::move(shared)),
      m_isNested(isNested),
      m_readers(*graph),
      m_nodes(graph->nodes.size()),
      m_isConstant(graph->values.size()),
      m_isPinned(graph->values.size()),
      m_isGuessed(graph->values.size()),
      m_dependsOnRuntime(graph->values.size()) {}

GraphAnalysis::GraphAnalysis(const GraphPtr& graph, const TargetOpset& targetOpset, const CertainInputs& inputs,
                             std::optional<int64_t> maxGrowth)
    : GraphAnalysis(graph, std::shared_ptr<Shared>(new Shared{targetOpset}), false) {
    m_shared->maxGrowth = maxGrowth ? *maxGrowth : std::max<int64_t>(64 << 10, weightBytesOf(*graph) / 100);
    m_shared->program.instructions.reserve(graph->nodes.size() * 2);
    GraphLowering lowering(m_shared->context, *graph);
    for (const ValueId input : graph->inputs) {
        const Value& value = graph->values[input];
        if (const auto found = inputs.find(value.source); found != inputs.end()) {
            lowering.bind(input, m_shared->builder.input(found->second.type));
            m_isGuessed[input] = found->second.rankIsGuessed;
        } else if (value.weight) {
            lowering.bind(input, m_shared->builder.input(value.weight->type()));
        }
    }
    lowerNodes(lowering);
    StepFinder finder;
    findStepReach(finder, StepReach::None);
    findConstants();
}

GraphAnalysis::~GraphAnalysis() = default;

const TargetOpset& GraphAnalysis::targetOpset() const { return m_shared->targetOpset; }
const Program& GraphAnalysis::program() const { return m_shared->program; }
int64_t GraphAnalysis::maxGrowth() const { return m_shared->maxGrowth; }

void GraphAnalysis::lowerNodes(GraphLowering& lowering) {
    const RewriteRules& rules = *targetOpset().rules;
    for (size_t index = 0; index < m_nodes.size(); ++index) {
        const auto id = NodeId(index);
        const Node& node = m_graph->nodes[id];
        Facts& facts = m_nodes[id];
        const bool isLowered = tryLowering(lowering, id);
        const bool nests = hasNestedNets(node);
        const auto instructions = instructionsOf(id);
        facts.hasEffects =
            rules.hasEffects(*m_graph, node) ||
            std::ranges::any_of(instructions, [](const auto& instruction) { return instruction.op.traits().stateful; });
        facts.isRepeatable = !facts.hasEffects && !nests && (isLowered || isSurelyRepeatable(rules, node)) &&
                             std::ranges::none_of(instructions, [](const Instruction& instruction) {
                                 return instruction.op.traits().random;
                             });
        facts.isUnderstood =
            isLowered && isUnderstood(lowering, id) && facts.isRepeatable && !loosenReshape(lowering, node);
        const bool typesHold = !nests || lowerNestedNets(lowering, id, isLowered);
        if (!facts.isUnderstood) hideOutputs(lowering, node, isLowered && typesHold);

        if (nests && rules.pinsReads(node)) {
            for (const ValueId value : node.reads()) m_isPinned[value] = true;
        }
    }
    m_slots.reserve(m_graph->values.size());
    for (const Value& value : m_graph->values) {
        m_slots.push_back(lowering.find(ValueId(m_slots.size())).slot());
        if (value.overwrites != noValue) m_isPinned[value.overwrites] = true;
    }
}

bool GraphAnalysis::tryLowering(GraphLowering& lowering, NodeId id) {
    const Node& node = m_graph->nodes[id];
    const auto isKnown = [&](ValueId value) { return value == noValue || lowering.find(value); };
    if (!node.row || !std::ranges::all_of(node.inputs, isKnown) || !std::ranges::all_of(node.captures, isKnown))
        return false;
    const int first = int(program().instructions.size());
    try {
        lowering.lower(id);
    } catch (const Error&) {
        return false;
    }
    m_nodes[id].first = first;
    m_nodes[id].end = int(program().instructions.size());
    return true;
}

bool GraphAnalysis::isUnderstood(GraphLowering& lowering, NodeId id) {
    const Node& node = m_graph->nodes[id];
    // A layer gives the same for any rank that it takes. What other ops do to a guessed rank is a guess too.
    const auto isGuessed = [&](ValueId value) { return value != noValue && m_isGuessed[value]; };
    if (node.row->kind != OpKind::Layer && std::ranges::any_of(node.inputs, isGuessed)) {
        for (const ValueId output : node.outputs) {
            if (output != noValue) m_isGuessed[output] = true;
        }
        return false;
    }
    const auto holdsNumbers = [&](ValueId value) {
        const Wire wire = value == noValue ? Wire() : lowering.find(value);
        return wire ? elementSize(wire.dtype()) > 0 && !wire.type().quantization : !isUsed(value);
    };
    return node.row->kind != OpKind::Quantization && std::ranges::all_of(node.inputs, holdsNumbers) &&
           std::ranges::all_of(node.outputs, holdsNumbers) &&
           std::ranges::none_of(instructionsOf(id),
                                [](const Instruction& instruction) { return instruction.op.is<Opaque>(); });
}

/// Gives fresh symbols to the dims of a Reshape that an empty input would change. False if it has none.
bool GraphAnalysis::loosenReshape(GraphLowering& lowering, const Node& node) {
    if (node.inputs.size() != 2 || node.inputs[0] == noValue || node.inputs[1] == noValue) return false;
    const std::optional<Contents>& sizes = program().slots[lowering.find(node.inputs[1]).slot()].contents;
    if (!sizes || !isUsed(node.outputs[0])) return false;
    const std::vector<size_t> axes = axesThatZeroChanges(node, lowering.find(node.inputs[0]).shape(), *sizes);
    if (axes.empty()) return false;
    TensorType type = lowering.find(node.outputs[0]).type();
    for (const size_t axis : axes) type.shape[axis] = m_shared->builder.symbols().fresh();
    lowering.bind(node.outputs[0], m_shared->builder.input(type));
    return true;
}

/// False if some output of a nested net has no type. The owner's row may then have passed over a branch that can run.
bool GraphAnalysis::lowerNestedNets(GraphLowering& lowering, NodeId id, bool isLowered) {
    const Node& node = m_graph->nodes[id];
    if (!targetOpset().rules->opensNestedNets(node)) return true;
    // The row of a loop has found types that hold in every iteration, unless it unrolled the loop.
    const auto isLoop = [](const Instruction& instruction) { return instruction.op.name().ends_with("Loop"); };
    const bool hasInputTypes = isLowered && std::ranges::any_of(instructionsOf(id), isLoop);
    bool typesHold = true;
    for (size_t index = 0; index < node.attributes.size(); ++index) {
        const GraphPtr* net = node.attributes[index].as<GraphPtr>();
        if (!net) continue;
        std::unique_ptr<GraphAnalysis> analysis(new GraphAnalysis(*net, m_shared, true));
        GraphLowering inner(m_shared->context, **net);
        const auto probed = m_shared->probedTypes.find(net->get());
        for (const ValueId input : (*net)->inputs) {
            if (hasInputTypes && probed != m_shared->probedTypes.end() && probed->second[input])
                inner.bind(input, m_shared->builder.input(*probed->second[input]));
        }
        for (const auto& [capture, outer] : capturedValues(*m_graph, node, **net)) {
            if (outer != noValue && !m_isGuessed[outer]) inner.bind(capture, lowering.find(outer));
        }
        analysis->lowerNodes(inner);
        for (const ValueId output : (*net)->outputs) typesHold = typesHold && analysis->type(output);
        m_nested.push_back({id, int(index), std::move(analysis)});
    }
    return typesHold;
}

/// Keeps the types of the outputs and nothing else, so that no pass folds them or looks through the node.
void GraphAnalysis::hideOutputs(GraphLowering& lowering, const Node& node, bool typesHold) {
    Builder& builder = m_shared->builder;
    for (const ValueId output : node.outputs) {
        if (output == noValue) continue;
        const Wire wire = typesHold ? lowering.find(output) : Wire();
        std::optional<TensorType> type = wire ? wire.type() : m_graph->values[output].declared;
        if (!type || type->dtype == DType::Handle) {
            lowering.bind(output, wire);
            continue;
        }
        // Stored sizes are often those of the export, so only the rank is believed.
        if (!wire) std::ranges::generate(type->shape, [&] { return builder.symbols().fresh(); });
        lowering.bind(output, builder.input(*type));
    }
}

/// The stored bytes that go if the node is folded: its attributes, and constants that no other kind of op reads.
int64_t GraphAnalysis::bytesFreedBy(NodeId id, const std::vector<int64_t>& stored) const {
    constexpr size_t maxSharers = 64;
    const auto givesConstant = [&](NodeId reader) {
        const ValueId value = isUnderstood(reader) ? output(reader) : noValue;
        return value != noValue && m_slots[value] != noSlot && program().slots[m_slots[value]].constant;
    };
    const std::vector<ValueId>& inputs = m_graph->nodes[id].inputs;
    int64_t bytes = attributeBytesOf(m_graph->nodes[id]);
    for (const ValueId input : std::set(inputs.begin(), inputs.end())) {
        if (input == noValue || m_readers.of(input).size() > maxSharers) continue;
        if (std::ranges::all_of(m_readers.of(input), givesConstant)) bytes += stored[input];
    }
    return bytes;
}

void GraphAnalysis::findStepReach(StepFinder& finder, StepReach ofOutputs) {
    const StepFinder::TypeOf typeOf = [&](ValueId value) { return type(value); };
    m_stepReach = finder.reachIn(*m_graph, ofOutputs, typeOf);
    for (const auto& [owner, attribute, analysis] : m_nested) {
        const Node& node = m_graph->nodes[owner];
        // A loop's outputs are its next inputs. A branch's go only where the If's do.
        const bool isBranch = isBranching(node);
        StepReach after = isBranch ? StepReach::None : finder.reachBefore(node, m_stepReach, typeOf);
        for (const ValueId output : node.outputs)
            after = output == noValue ? after : std::max(after, stepReach(output));
        analysis->findStepReach(finder, after);
    }
}

bool GraphAnalysis::dependsOnRuntime(NodeId id) const {
    const Node& node = m_graph->nodes[id];
    const auto feedsStep = [&](ValueId value) { return value != noValue && stepReach(value) == StepReach::Direct; };
    return std::ranges::any_of(node.inputs,
                               [&](ValueId input) { return input != noValue && m_dependsOnRuntime[input]; }) ||
           (std::ranges::any_of(node.outputs, feedsStep) &&
            !std::ranges::all_of(instructionsOf(id),
                                 [&](const Instruction& instruction) { return isExact(program(), instruction); }));
}

void GraphAnalysis::findConstants() {
    // A constant that stays unfolded counts for the bytes that it is made from.
    std::vector<int64_t> stored(m_slots.size());
    for (size_t value = 0; value < m_slots.size(); ++value) {
        if (m_graph->values[value].weight) m_isConstant[value] = program().slots[m_slots[value]].constant;
        if (m_isConstant[value]) stored[value] = bytesOf(*type(ValueId(value)));
    }
    for (size_t index = 0; index < m_nodes.size(); ++index) {
        const auto id = NodeId(index);
        const Node& node = m_graph->nodes[id];
        bool isFixed = isUnderstood(id);
        int64_t bytes = 0;
        for (const ValueId value : node.outputs) {
            if (!isFixed || !isUsed(value)) continue;
            isFixed = program().slots[m_slots[value]].constant;
            if (isFixed) bytes += bytesOf(*type(value));
        }
        if (!isFixed) continue;
        if (dependsOnRuntime(id)) {
            for (const ValueId value : node.outputs) {
                if (value != noValue) m_dependsOnRuntime[value] = true;
            }
            continue;
        }
        constexpr int64_t negligible = 4096;
        const int64_t freed = bytes <= std::min(negligible, maxGrowth()) ? bytes : bytesFreedBy(id, stored);
        // Someone chose to store these weights in a narrow type.
        const bool unpacks = bytes > freed && instructionsOf(id).size() == 1 && instructionsOf(id)[0].op.is<Cast>() &&
                             program().slots[instructionsOf(id)[0].inputs[0]].weight;
        const bool folds = !unpacks && bytes - freed <= maxGrowth();
        for (const ValueId value : node.outputs) {
            if (!isUsed(value)) continue;
            m_isConstant[value] = folds;
            stored[value] = folds ? bytesOf(*type(value)) : freed;
        }
    }
    findRewritableNodes();
    for (const auto& [owner, attribute, analysis] : m_nested) {
        for (const auto& [capture, outer] : capturedValues(*m_graph, m_graph->nodes[owner], analysis->graph())) {
            analysis->m_isConstant[capture] = isConstant(outer);
            analysis->m_dependsOnRuntime[capture] = outer != noValue && m_dependsOnRuntime[outer];
        }
        analysis->findConstants();
    }
}

void GraphAnalysis::findRewritableNodes() {
    for (size_t index = 0; index < m_nodes.size(); ++index) {
        const auto id = NodeId(index);
        Facts& facts = m_nodes[id];
        const std::span<const ValueId> outputs = m_graph->nodes[id].outputs;
        facts.isRewritable = facts.isUnderstood && isUsed(outputs[0]) && !isConstant(outputs[0]) &&
                             std::ranges::none_of(outputs.subspan(1), [&](ValueId value) { return isUsed(value); });
        const Instruction* last = facts.isRewritable ? instructionMaking(id, m_slots[outputs[0]]) : nullptr;
        const auto isGiven = [&](SlotId input) {
            return !instructionMaking(id, input) || program().slots[input].isSmallConstant;
        };
        if (last && std::ranges::all_of(last->inputs, isGiven)) facts.soleInstruction = last;
    }
}

bool GraphAnalysis::isRenamable(ValueId value) const {
    const NodeId node = producer(value);
    if (node == noNode || m_readers.isOutput(value) || m_isPinned[value] || hasEffects(node)) return false;
    // A random op takes its seed from the name of its output.
    return std::ranges::none_of(instructionsOf(node),
                                [](const Instruction& instruction) { return instruction.op.traits().random; });
}

WeightPtr GraphAnalysis::constant(ValueId value) const {
    if (!isConstant(value)) return nullptr;
    const Slot& slot = program().slots[m_slots[value]];
    const bool fails = !slot.weight && slot.isSmallConstant && !small(m_slots[value]);
    return fails ? nullptr : constantWeight(program(), m_slots[value]);
}

std::span<const Instruction> GraphAnalysis::instructionsOf(NodeId node) const {
    return std::span(program().instructions).subspan(m_nodes[node].first, m_nodes[node].end - m_nodes[node].first);
}

const Instruction* GraphAnalysis::instructionMaking(NodeId node, SlotId slot) const {
    const InstructionId id = program().slots[slot].producer;
    return id >= m_nodes[node].first && id < m_nodes[node].end ? &program().instructions[id] : nullptr;
}

ValueId GraphAnalysis::inputWith(NodeId node, SlotId slot) const {
    for (const ValueId input : m_graph->nodes[node].inputs) {
        if (input != noValue && m_slots[input] == slot) return input;
    }
    return noValue;
}

}  // namespace kerf
