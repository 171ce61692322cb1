#include "engine/runtime/split_run.h"

#include <set>

#include "engine/ir/lowering/op_error.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/host/cpu_device.h"
#include "engine/runtime/instruction_device.h"
#include "engine/runtime/scratch_pool.h"
#include "engine/runtime/trace.h"

namespace kerf {
namespace {

/// A subgraph, and where it lies in the net.
struct Part {
    DevicePtr device;
    std::vector<NodeId> nodes{};  ///< By the subgraph's own NodeId.
    std::vector<ValueId> inputs{};
    std::vector<ValueId> outputs{};
    std::vector<ValueId> freed{};  ///< No later part reads these.
    std::shared_ptr<Graph> graph{};
    std::unique_ptr<CompiledSubgraph> compiled{};
};

/// Divides a net into parts, for one set of input types.
class Splitter {
public:
    Splitter(const Shapes& shapes, const Executor::Setup& setup, const std::vector<bool>& isObserved)
        : m_shapes(shapes), m_graph(*shapes.graph), m_isObserved(isObserved), m_partOf(m_graph.nodes.size(), -1) {
        for (size_t value = 0; value < m_graph.values.size(); ++value)
            m_valuesByName.emplace(m_graph.values[value].name, ValueId(value));
        for (const Node& node : m_graph.nodes) m_isRepeatable.push_back(isRepeatable(node));
        for (const Stage& stage : setup.schedule) addStage(stage);
    }

    /// Parts that give nothing to `fetch` or the observer are left out.
    std::vector<Part> finish(std::span<const ValueId> fetch) {
        std::vector<bool> isReadLater(m_graph.values.size());
        for (const ValueId value : fetch) isReadLater[value] = true;
        for (int index = int(m_parts.size()) - 1; index >= 0; --index) {
            Part& part = m_parts[index];
            for (const NodeId node : part.nodes) {
                std::ranges::copy_if(m_graph.nodes[node].outputs, std::back_inserter(part.outputs), [&](ValueId value) {
                    return value != noValue && (isReadLater[value] || m_isObserved[value]);
                });
            }
            part.nodes = nodesFor(index);
            extract(part);
            for (const auto* values : {&part.inputs, &part.outputs}) {
                for (const ValueId value : *values) {
                    if (!isReadLater[value]) part.freed.push_back(value);
                    isReadLater[value] = true;
                }
            }
        }
        std::erase_if(m_parts, [](const Part& part) { return part.outputs.empty(); });
        return std::move(m_parts);
    }

private:
    /// An InstructionDevice falls back by itself, and may take more than inference can promise.
    bool takes(const Device& device, NodeId node) {
        if (asInstructionDevice(device)) return true;
        const auto [entry, isNew] = m_refusals.try_emplace(&device);
        if (isNew) entry->second = device.refusals(m_shapes);
        require(entry->second.size() == m_graph.nodes.size(), "{} did not answer for every op", device.name());
        return !entry->second[node];
    }

    bool mayBeHandle(ValueId value) const {
        return !m_shapes.type(value) || m_shapes.type(value)->dtype == DType::Handle;
    }

    /// Each part that reads a constant or a sequence makes it for itself: as an input, the first would no longer be
    /// packed as a weight, and the second could not be traced. Nodes must be asked about in order.
    bool isRepeatable(const Node& node) const {
        const auto id = NodeId(m_isRepeatable.size());
        const auto isStateful = [](const Instruction& step) { return step.op.traits().stateful; };
        if (!m_shapes.nodes[id].isLowered() || std::ranges::any_of(m_shapes.instructionsOf(id), isStateful))
            return false;
        const auto isConstant = [&](ValueId value) { return m_shapes.isConstant(value); };
        if (m_shapes.nodes[id].constant) return std::ranges::all_of(node.reads(), isConstant);
        return node.outputs.size() == 1 && node.outputs[0] != noValue && mayBeHandle(node.outputs[0]);
    }

    /// A part ends where the device changes, or where enough has gathered for the observer.
    void addStage(const Stage& stage) {
        constexpr double maxObservedBytes = 8 << 20;
        Estimator estimator(m_shapes.assumedSizes);
        double observedBytes = 0;
        NodeId lastHandleReader = noNode;
        for (const NodeId node : stage.nodes) {
            const DevicePtr& device = takes(*stage.device, node) ? stage.device : m_reference;
            // Only a trace can follow a sequence from its maker to its readers.
            const bool mayEnd = node > lastHandleReader || !asInstructionDevice(*device);
            if (node == stage.nodes[0] || device != m_parts.back().device ||
                (observedBytes >= maxObservedBytes && mayEnd)) {
                m_parts.push_back({device});
                observedBytes = 0;
            }
            m_parts.back().nodes.push_back(node);
            m_partOf[node] = int(m_parts.size()) - 1;
            for (const ValueId value : m_graph.nodes[node].outputs) {
                if (value == noValue) continue;
                if (mayBeHandle(value) && !m_readers.of(value).empty())
                    lastHandleReader = std::max(lastHandleReader, m_readers.of(value).back());
                const TensorType* type = m_shapes.type(value);
                if (m_isObserved[value]) observedBytes += type ? estimator.bytes(*type).value : maxObservedBytes;
            }
        }
    }

    /// What a part must run to give its outputs.
    std::vector<NodeId> nodesFor(int index) {
        std::set<NodeId> nodes;
        std::vector<ValueId> pending = m_parts[index].outputs;
        while (!pending.empty()) {
            const NodeId node = m_graph.values[pending.back()].producer;
            pending.pop_back();
            if (node == noNode) continue;
            const bool runsHere =
                m_partOf[node] == index || (m_isRepeatable[node] && takes(*m_parts[index].device, node));
            if (runsHere && nodes.insert(node).second)
                std::ranges::copy(m_graph.nodes[node].reads(), std::back_inserter(pending));
        }
        return {nodes.begin(), nodes.end()};
    }

    void extract(Part& part) const {
        part.graph = std::make_shared<Graph>(extractGraph(m_graph, part.nodes, part.outputs));
        const auto declare = [&](ValueId own) {
            Value& value = part.graph->values[own];
            const ValueId outer = m_valuesByName.at(value.name);
            const TensorType* type = m_shapes.type(outer);
            if (!type || type->dtype != DType::Handle) value.declared = type ? std::optional(*type) : std::nullopt;
            // After an unknown op the type is the file's, which may be wrong. A trace needs only its quantization.
            value.declaredIsExample = asInstructionDevice(*part.device) != nullptr;
            return outer;
        };
        std::ranges::transform(part.graph->inputs, std::back_inserter(part.inputs), declare);
        std::ranges::for_each(part.graph->outputs, declare);
    }

    const Shapes& m_shapes;
    const Graph& m_graph;
    const std::vector<bool>& m_isObserved;
    const Readers m_readers{m_graph};
    const DevicePtr m_reference = makeCpuDevice();
    std::unordered_map<std::string_view, ValueId> m_valuesByName;
    std::map<const Device*, std::vector<Refusal>> m_refusals;
    std::vector<bool> m_isRepeatable;
    std::vector<int> m_partOf;
    std::vector<Part> m_parts;
};

class SplitRun final : public CompiledSubgraph {
public:
    SplitRun(GraphPtr graph, Executor::Setup setup)
        : m_graph(std::move(graph)), m_setup(std::move(setup)), m_isObserved(m_graph->values.size()) {
        for (const ValueId value : m_setup.observer.values) m_isObserved[value] = bool(m_setup.observer.onTensor);
    }

    Tensors run(Inputs inputs, std::vector<TimedStep>* steps) override {
        require(m_arguments.size() == inputs.size(), "the net takes {} inputs, but gets {}", m_arguments.size(),
                inputs.size());
        Tensors values(m_graph->values.size());
        Types types;
        for (size_t i = 0; i < inputs.size(); ++i) types.push_back((values[m_arguments[i]] = inputs[i]).type());
        if (!m_shapes || types != m_inputTypes) split(values);
        m_inputTypes = std::move(types);

        const auto tensorOf = [&](ValueId id) {
            const Value& value = m_shapes->graph->values[id];
            require(values[id] || value.weight, "nothing gives \"{}\"", value.source);
            return values[id] ? values[id] : value.weight->load();
        };
        for (const ValueId value : m_setup.observer.values) {
            if (m_isObserved[value] && m_graph->values[value].producer == noNode)
                m_setup.observer.onTensor(value, tensorOf(value));
        }
        for (Part& part : m_parts) {
            m_setup.progress.checkCancelled();
            Tensors arguments;
            std::ranges::transform(part.inputs, std::back_inserter(arguments), tensorOf);
            const Tensors outputs = runPart(part, arguments, steps);
            for (size_t i = 0; i < outputs.size(); ++i) {
                values[part.outputs[i]] = outputs[i];
                if (m_isObserved[part.outputs[i]]) m_setup.observer.onTensor(part.outputs[i], outputs[i]);
            }
            for (const ValueId value : part.freed) values[value] = {};
        }
        Tensors results;
        std::ranges::transform(m_setup.fetch, std::back_inserter(results), tensorOf);
        return results;
    }

private:
    /// Works on a copy of the net whose only inputs are those that this run feeds, so that the rest are weights.
    void split(const Tensors& values) {
        m_shapes.reset();
        m_parts.clear();
        const auto graph = std::make_shared<Graph>(*m_graph);
        graph->inputs.clear();
        graph->captures.clear();
        for (const auto& [value, weight] : m_setup.constants) graph->values[value].weight = weight;
        ShapeHints hints;
        for (const ValueId input : m_arguments) {
            if (!values[input]) continue;
            graph->inputs.push_back(input);
            graph->values[input].weight = nullptr;
            hints[graph->values[input].source] = checkedType(graph->values[input], values[input]);
        }
        const ShapesPtr shapes = inferShapes(graph, hints, {}, {m_setup.progress.stop});
        m_parts = Splitter(*shapes, m_setup, m_isObserved).finish(m_setup.fetch);
        m_shapes = shapes;
    }

    void compile(Part& part, Inputs arguments) {
        for (size_t i = 0; i < arguments.size(); ++i)
            part.graph->values[part.graph->inputs[i]].declaredDType = arguments[i].dtype();
        if (!asInstructionDevice(*part.device)) part.device->requirePrecision(m_setup.options.precision);
        part.compiled = part.device->compileSubgraph({part.graph, &m_scratch}, m_setup.options, m_setup.progress);
    }

    /// Steps and errors leave it with the NodeIds of the whole net.
    Tensors runPart(Part& part, Inputs arguments, std::vector<TimedStep>* steps) try {
        if (!part.compiled) compile(part, arguments);
        std::vector<TimedStep> own;
        const Stopwatch watch;
        Tensors outputs = part.compiled->run(arguments, steps ? &own : nullptr);
        if (steps && own.empty()) own.push_back(wholeStep(part, watch.elapsed()));
        require(outputs.size() == part.outputs.size() && std::ranges::all_of(outputs, &Tensor::operator bool),
                "it did not give a tensor for each output");
        for (TimedStep& step : own) {
            if (step.device.empty()) step.device = part.device->name();
            for (auto& [node, share] : step.nodes) node = outerNode(part, node);
            std::erase_if(step.nodes, [](const auto& entry) { return entry.first == noNode; });
            if (steps) steps->push_back(std::move(step));
        }
        return outputs;
    } catch (const OpError& error) {
        throw OpError(error.what(), outerNode(part, error.origin));
    } catch (const Error& error) {
        fail("{}, in the subgraph that starts at {}: {}", part.device->name(), m_graph->describe(part.nodes[0]),
             error.what());
    }

    static NodeId outerNode(const Part& part, NodeId node) {
        return node >= 0 && node < std::ssize(part.nodes) ? part.nodes[node] : noNode;
    }

    /// Shares a part's time among its nodes by their operations.
    TimedStep wholeStep(const Part& part, Milliseconds time) const {
        TimedStep step{.label = "Subgraph", .time = time};
        double total = 0;
        for (const NodeId node : part.nodes)
            total +=
                step.nodes.emplace_back(NodeId(step.nodes.size()), m_shapes->nodes[node].cost.flops.value + 1).second;
        for (auto& [node, share] : step.nodes) share /= total;
        return step;
    }

    const GraphPtr m_graph;
    const Executor::Setup m_setup;
    const std::vector<ValueId> m_arguments = argumentsOf(*m_graph, m_setup);
    std::vector<bool> m_isObserved;
    ScratchPool m_scratch;
    /// The rest hold for these types.
    Types m_inputTypes;
    ShapesPtr m_shapes;
    std::vector<Part> m_parts;
};

}  // namespace

std::unique_ptr<CompiledSubgraph> makeSplitRun(GraphPtr graph, Executor::Setup setup) {
    return std::make_unique<SplitRun>(std::move(graph), std::move(setup));
}

}  // namespace kerf
