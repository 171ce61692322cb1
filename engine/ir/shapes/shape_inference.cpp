#include "engine/ir/shapes/shape_inference.h"

#include <utility>

#include "engine/base/running_job.h"
#include "engine/ir/graph/missing_weight.h"
#include "engine/ir/lowering/graph_lowering.h"
#include "engine/ir/lowering/node_reader.h"
#include "engine/ir/lowering/partial_cost.h"
#include "engine/ir/shapes/input_types.h"

namespace kerf {
namespace {

/// One pass over the net, forwards and then backwards over what is left.
class Inference {
public:
    Inference(const GraphPtr& graph, const BoundShapeSpec& spec, InputTypes& inputs, AssumedTypes& assumed,
              Symbols& symbols)
        : m_graph(*graph), m_inputs(inputs), m_assumed(assumed), m_symbols(symbols) {
        m_shapes->graph = graph;
        m_shapes->spec = spec;
        m_shapes->nodes.resize(m_graph.nodes.size());
        m_shapes->program.instructions.reserve(m_graph.nodes.size() * 2);
        m_builder.symbols() = symbols;
    }

    /// False if it learned of an input too late for some op, so that another pass would get further.
    bool run(const Progress& progress) {
        for (const ValueId input : m_graph.inputs) {
            if (m_assumed.contains(input)) bindInput(input, m_assumed.at(input));
        }
        for (size_t node = 0; node < m_graph.nodes.size(); ++node) {
            if (node % 1024 == 0) progress.report("Inferring shapes", double(node) / double(m_graph.nodes.size()));
            infer(NodeId(node));
        }
        for (auto node = m_blocked.rbegin(); node != m_blocked.rend(); ++node) askAssumptions(*node);
        m_symbols = m_builder.symbols();
        return !m_learnedTooLate;
    }

    ShapesPtr finish() {
        for (size_t value = 0; value < m_graph.values.size(); ++value)
            m_shapes->slots.push_back(m_lowering.find(ValueId(value)).slot());
        m_shapes->symbolTypes = m_inputs.symbolTypes();
        reportOpenInputs();
        return m_shapes;
    }

private:
    /// Inference goes on with inputs that the ops only partly determine, but the user can do better.
    void reportOpenInputs() {
        const auto isOpen = [](const Dim& dim) { return std::ranges::any_of(dim.symbols(), Symbols::isFresh); };
        bool lacksWeights = false;
        std::optional<Readers> readers;
        for (const ValueId input : m_graph.inputs) {
            const Value& value = m_graph.values[input];
            const TensorType* type = known(input);
            if (!type || std::ranges::none_of(type->shape, isOpen)) continue;
            const auto* weight = dynamic_cast<const MissingWeight*>(value.record.get());
            if (weight && std::exchange(lacksWeights, true)) continue;
            if (!readers) readers.emplace(m_graph);
            if (readers->of(input).empty()) continue;
            const NodeId node = readers->of(input)[0];
            report({Problem::Kind::UnknownInput, node, input,
                    weight ? weight->message
                           : fmt::format("{}: the net tells only that \"{}\" is {}", m_graph.describe(node),
                                         value.source, *type),
                    weight ? "Give the init net, or the shapes of the weights."
                           : fmt::format("Give its shape, as in '{},1,3,224,224'.", value.source)});
        }
    }

    class NodeAssumptions final : public Assumptions {
    public:
        NodeAssumptions(Inference& inference, const Node& node) : Assumptions(node), m_inference(inference) {}

        const TensorType* input(int index) const override { return m_inference.known(at(node().inputs, index)); }
        const TensorType* output(int index) const override { return m_inference.known(at(node().outputs, index)); }
        void assumeInput(int index, TensorType type) override {
            m_inference.assume(at(node().inputs, index), std::move(type));
        }
        Dim batch() const override { return m_inference.m_inputs.batch(); }
        Dim sequence() const override { return m_inference.m_inputs.sequence(); }
        Dim unknown() override { return m_inference.m_builder.symbols().fresh(); }

    private:
        static ValueId at(const std::vector<ValueId>& values, int index) {
            return index < values.size() ? values[index] : noValue;
        }

        Inference& m_inference;
    };

    const TensorType* known(ValueId value) {
        if (value == noValue) return nullptr;
        if (const Wire wire = m_lowering.find(value)) return &wire.type();
        return m_wanted.contains(value) ? &m_wanted.at(value) : nullptr;
    }

    void bindInput(ValueId input, const TensorType& type) {
        m_lowering.bind(input, m_builder.input(type));
        m_inputs.assumeOpenSizes(type, m_shapes->assumedSizes);
    }

    void assume(ValueId value, TensorType type) {
        if (value == noValue || known(value)) return;
        if (m_graph.values[value].producer != noNode) return (void)m_wanted.emplace(value, std::move(type));
        if (m_graph.values[value].declaredDType != DType::Unknown) type.dtype = m_graph.values[value].declaredDType;
        bindInput(value, type);
        m_assumed.emplace(value, std::move(type));
        m_learnedTooLate = m_learnedTooLate || m_problemOf.contains(value);
    }

    void askAssumptions(NodeId id) {
        const Node& node = m_graph.nodes[id];
        if (!node.row || !node.row->assume) return;
        try {
            NodeAssumptions assumptions(*this, node);
            node.row->assume(assumptions);
        } catch (const Error&) {
            return;  // The row's own lowering reports a bad attribute, once the inputs are known.
        }
    }

    ValueId firstUnknownRead(const Node& node) {
        for (const auto* values : {&node.inputs, &node.captures}) {
            for (const ValueId value : *values) {
                if (value != noValue && !m_lowering.find(value)) return value;
            }
        }
        return noValue;
    }

    int report(Problem problem) {
        m_shapes->problems.push_back(std::move(problem));
        return int(m_shapes->problems.size()) - 1;
    }

    /// The problem that left a value's type unknown.
    int causeOf(ValueId id, NodeId reader) {
        if (m_problemOf.contains(id)) return m_problemOf.at(id);
        const Value& value = m_graph.values[id];
        if (value.producer != noNode) {
            return m_problemOf[id] = report({Problem::Kind::Stopped, value.producer, id,
                                             fmt::format("{}: Kerf cannot compute its output \"{}\"",
                                                         m_graph.describe(value.producer), value.source)});
        }
        return m_problemOf[id] =
                   report({Problem::Kind::UnknownInput, reader, id,
                           fmt::format("{}: nothing gives the shape of \"{}\"", m_graph.describe(reader), value.source),
                           fmt::format("Give its shape, as in '{},1,3,224,224', or the init net if it is a weight.",
                                       value.source)});
    }

    void infer(NodeId id) {
        const Node& node = m_graph.nodes[id];
        NodeFacts& facts = m_shapes->nodes[id];
        ValueId unknown = firstUnknownRead(node);
        if (unknown != noValue) {
            askAssumptions(id);
            unknown = firstUnknownRead(node);
        }
        if (!node.row) {
            const std::string domain = node.domain.empty() ? "" : " of " + node.domain;
            facts.problem = report({Problem::Kind::UnknownOp, id, noValue,
                                    fmt::format("{}: Kerf does not know this op{}", m_graph.describe(id), domain),
                                    "Store the shapes of its outputs in the file, and inference goes on after it."});
        } else if (unknown != noValue) {
            facts.problem = causeOf(unknown, id);
            m_blocked.push_back(id);
        } else {
            lower(id, facts);
        }
        for (const ValueId output : node.outputs) {
            if (output != noValue)
                facts.isLowered() ? checkAgainstFile(id, output) : resumeFromFile(output, facts.problem);
        }
    }

    void lower(NodeId id, NodeFacts& facts) {
        const Program& program = m_shapes->program;
        const auto first = InstructionId(program.instructions.size());
        m_builder.setOrigin(id);
        m_context.neededData = false;
        try {
            m_lowering.lower(id);
            facts.first = first;
            facts.end = InstructionId(program.instructions.size());
            describe(id, facts);
        } catch (const Error& error) {
            const Node& node = m_graph.nodes[id];
            std::string inputs;
            for (const ValueId input : node.reads()) {
                if (inputs.size() > 200) break;
                inputs +=
                    fmt::format("{}\"{}\" {}", inputs.empty() ? "" : ", ", m_graph.values[input].name, *known(input));
            }
            facts = {
                .problem = report(
                    {Problem::Kind::Stopped, id, noValue, fmt::format("{}: {}", m_graph.describe(id), error.what()),
                     m_context.neededData ? "Run the net to see this shape, or make that input a constant."
                     : inputs.empty() ? ""
                                      : fmt::format("Check the input shapes and the weights. It reads {}.", inputs)})};
        }
        facts.dependsOnData = facts.dependsOnData || m_context.neededData;
        if (!facts.isLowered()) facts.cost = partialCostOf(m_graph.nodes[id], m_shapes->nestedCosts);
    }

    void describe(NodeId id, NodeFacts& facts) {
        const std::vector<ValueId>& outputs = m_graph.nodes[id].outputs;
        facts.dependsOnData = std::ranges::any_of(m_shapes->instructionsOf(id),
                                                  [](const Instruction& step) { return step.op.isDynamic(); });
        facts.constant = !outputs.empty() && std::ranges::all_of(outputs, [&](ValueId output) {
            return output == noValue || !m_lowering.find(output) || m_lowering.find(output).isConstant();
        });
        facts.cost = m_costs.last();
    }

    void resumeFromFile(ValueId output, int problem) {
        const Value& value = m_graph.values[output];
        m_problemOf[output] = problem;
        m_lowering.bind(output, {});
        if (!value.declared || m_inputs.overridesFile()) return;
        TensorType type = *value.declared;
        for (Dim& dim : type.shape) {
            dim = dim.substituted([&](const std::string& name) {
                const std::optional<Dim> meaning = m_inputs.meaningOf(name);
                return meaning ? *meaning : m_builder.symbols().fresh();
            });
        }
        m_lowering.bind(output, m_builder.input(type));
    }

    void checkAgainstFile(NodeId node, ValueId output) {
        const Value& value = m_graph.values[output];
        const TensorType* inferred =
            value.declared && !value.declaredIsExample && !m_inputs.overridesFile() ? known(output) : nullptr;
        if (!inferred || inferred->dtype == DType::Handle) return;
        const auto agree = [](const Dim& a, const Dim& b) { return !a.isConstant() || !b.isConstant() || a == b; };
        if (inferred->dtype == value.declared->dtype &&
            std::ranges::equal(inferred->shape, value.declared->shape, agree))
            return;
        report({Problem::Kind::Contradiction, node, output,
                fmt::format("{}: the file says that \"{}\" is {}, but it is {}", m_graph.describe(node), value.name,
                            *value.declared, *inferred),
                "Kerf goes by the inferred shape. Runtimes that trust the stored one may refuse the net."});
    }

    const Graph& m_graph;
    InputTypes& m_inputs;
    AssumedTypes& m_assumed;  ///< Of the net's inputs; they carry over to the next pass.
    Symbols& m_symbols;
    std::shared_ptr<Shapes> m_shapes = std::make_shared<Shapes>();
    Builder m_builder{m_shapes->program, Builder::Mode::Inferring};
    CostMeter m_costs{m_shapes->assumedSizes, m_shapes->nestedCosts};
    LoweringContext m_context{m_builder, &m_shapes->nested, &m_costs};
    GraphLowering m_lowering{m_context, m_graph};
    AssumedTypes m_wanted;  ///< Of inner values, on the way back to an input.
    std::unordered_map<ValueId, int> m_problemOf;
    std::vector<NodeId> m_blocked;
    bool m_learnedTooLate = false;
};

ShapesPtr inferFrom(const GraphPtr& graph, const BoundShapeSpec& spec, InputTypes& inputs, AssumedTypes& types,
                    const Progress& progress) {
    constexpr int maxPasses = 4;
    Symbols symbols;
    for (int pass = 1;; ++pass) {
        Inference inference(graph, spec, inputs, types, symbols);
        if (inference.run(progress) || pass == maxPasses) return inference.finish();
    }
}

/// Puts the bounded batch and sequence in place of an example's sizes, wherever the ops that read it say they belong.
/// Where they say nothing, a first dim that all examples share is the batch.
void scaleExamples(const GraphPtr& graph, const BoundShapeSpec& spec, InputTypes& inputs, AssumedTypes& types,
                   const Progress& progress) {
    std::vector<ValueId> examples;
    std::ranges::copy_if(graph->inputs, std::back_inserter(examples),
                         [&](ValueId input) { return inputs.isScalableExample(input); });
    if (examples.empty()) return;
    AssumedTypes assumed = types;
    for (const ValueId example : examples) assumed.erase(example);
    inferFrom(graph, spec, inputs, assumed, progress);

    const Shape first = types.at(examples[0]).shape;
    const bool shareFirstDim = std::ranges::all_of(examples, [&](ValueId example) {
        return types.at(example).rank() > 0 && types.at(example).shape[0] == first[0];
    });
    for (const ValueId example : examples) {
        Shape& shape = types.at(example).shape;
        if (!assumed.contains(example) || assumed.at(example).rank() != shape.size()) {
            if (shareFirstDim) shape[0] = inputs.batch();
            continue;
        }
        for (size_t axis = 0; axis < shape.size(); ++axis) {
            const Dim& dim = assumed.at(example).shape[axis];
            if (!dim.isConstant() && dim.bound()) shape[axis] = dim;
        }
    }
}

}  // namespace

ShapesPtr inferShapes(const GraphPtr& graph, const ShapeHints& hints, const BoundShapeSpec& spec,
                      const Progress& progress) {
    const RunningJob job(progress);
    InputTypes inputs(*graph, hints, spec);
    AssumedTypes types = inputs.given(Joins::Plausible);
    scaleExamples(graph, spec, inputs, types, progress);
    return inferFrom(graph, spec, inputs, types, progress);
}

const TensorType* Shapes::type(const Graph& owner, ValueId value) const {
    if (&owner == graph.get()) return type(value);
    const auto found = nested.find(&owner);
    if (found != nested.end() && found->second[value]) return &*found->second[value];
    return owner.values[value].weight ? &owner.values[value].weight->type() : nullptr;
}

Cost Shapes::cost(const Graph& owner, NodeId node) const {
    if (&owner == graph.get()) return nodes[node].cost;
    const auto found = nestedCosts.find(&owner);
    return found == nestedCosts.end() ? Cost::unknown() : found->second[node];
}

std::span<const Instruction> Shapes::instructionsOf(NodeId node) const {
    if (nodes[node].first == noInstruction) return {};
    return std::span(program.instructions).subspan(nodes[node].first, nodes[node].end - nodes[node].first);
}

DimType Shapes::dimType(const Dim& dim) const {
    if (dim.isConstant()) return DimType::Constant;
    bool batch = false;
    bool sequence = false;
    for (const std::string& name : dim.symbols()) {
        const auto found = symbolTypes.find(name);
        if (found == symbolTypes.end() || found->second == DimType::Unknown) return DimType::Unknown;
        (found->second == DimType::Batch ? batch : sequence) = true;
    }
    return !sequence ? DimType::Batch : batch ? DimType::BatchOfFeatureMaxDefault : DimType::FeatureMaxDefault;
}

}  // namespace kerf
