// A backend that takes whole subgraphs of the user's nodes, as an outside runtime does. It runs Relu, Neg, Add and
// toy.Positives on float32. Kerf does not know the last, which gives its input's positive elements as a vector.
// The device `toy` times each node, and `toy:quiet` times nothing.

#include "engine/ir/lowering/op_error.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/backend.h"

using namespace kerf;

namespace {

Tensor evaluate(const Node& node, const Tensors& values) {
    const Tensor& x = values[node.inputs[0]];
    std::vector<float> y(x.span<float>().begin(), x.span<float>().end());
    if (node.type == "Positives") {
        std::erase_if(y, [](float element) { return !(element > 0); });
        return Tensor::of(y);
    }
    const Tensor& other = values[node.inputs.back()];
    require(other.dims() == x.dims(), "toy does not broadcast");
    for (size_t i = 0; i < y.size(); ++i)
        y[i] = node.type == "Add" ? y[i] + other.data<float>()[i] : node.type == "Neg" ? -y[i] : std::max(y[i], 0.F);
    return Tensor::of(x.dims(), y);
}

class ToySubgraph final : public CompiledSubgraph {
public:
    ToySubgraph(GraphPtr graph, bool timesNodes) : m_graph(std::move(graph)), m_timesNodes(timesNodes) {}

    Tensors run(Inputs inputs, std::vector<TimedStep>* steps) override {
        Tensors values;
        for (const Value& value : m_graph->values) values.push_back(value.weight ? value.weight->load() : Tensor());
        for (size_t i = 0; i < inputs.size(); ++i) values[m_graph->inputs[i]] = inputs[i];
        for (size_t id = 0; id < m_graph->nodes.size(); ++id) {
            const Node& node = m_graph->nodes[id];
            const Stopwatch watch;
            values[node.outputs[0]] = blaming(NodeId(id), [&] { return evaluate(node, values); });
            if (steps && m_timesNodes)
                steps->push_back({.label = "toy " + node.type, .nodes = {{NodeId(id), 1}}, .time = watch.elapsed()});
        }
        Tensors outputs;
        for (const ValueId output : m_graph->outputs) outputs.push_back(values[output]);
        return outputs;
    }

private:
    GraphPtr m_graph;
    bool m_timesNodes;
};

class ToyDevice final : public Device {
public:
    explicit ToyDevice(bool isQuiet) : m_isQuiet(isQuiet) {}

    std::string name() const override { return m_isQuiet ? "toy:quiet" : "toy"; }

    std::vector<Refusal> refusals(const Shapes& shapes) const override {
        std::vector<Refusal> found;
        for (const Node& node : shapes.graph->nodes) {
            const bool isKnown = node.domain == "toy" ? node.type == "Positives"
                                                      : node.type == "Relu" || node.type == "Neg" || node.type == "Add";
            const TensorType* type = isKnown ? shapes.type(node.inputs[0]) : nullptr;
            found.emplace_back();
            if (!isKnown) found.back() = "toy has no " + node.type;
            if (type && type->dtype != DType::Float32) found.back() = "toy takes only float32";
        }
        return found;
    }

    std::unique_ptr<CompiledSubgraph> compileSubgraph(const Subgraph& subgraph, const RunOptions& /*options*/,
                                                      const Progress& /*progress*/) const override {
        for (const ValueId id : subgraph.graph->inputs) {
            const Value& input = subgraph.graph->values[id];
            require(input.declaredDType == DType::Float32, "\"{}\" is not float32", input.name);
        }
        return std::make_unique<ToySubgraph>(subgraph.graph, !m_isQuiet);
    }

private:
    bool m_isQuiet;
};

class ToyBackend final : public Backend {
public:
    std::string name() const override { return "toy"; }
    std::optional<DeviceTraits> traits(std::string_view suffix) const override {
        return suffix.empty() || suffix == "quiet" ? std::optional(DeviceTraits{.isOnHost = true}) : std::nullopt;
    }
    std::vector<DeviceInfo> devices() const override {
        return {{"toy", true, "", "Four ops, for tests"}, {"toy:quiet", true, "", "The same, with no times"}};
    }
    DevicePtr open(std::string_view suffix) const override { return std::make_shared<ToyDevice>(!suffix.empty()); }
};

const Registration<Backend, ToyBackend> registration;

}  // namespace
