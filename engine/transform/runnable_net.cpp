#include "engine/transform/runnable_net.h"

#include <unordered_map>
#include <utility>

#include "engine/ir/graph/nested.h"
#include "engine/ir/ops/sources.h"

namespace kerf {

UnrunnableOps unrunnableOpsOf(const Shapes& shapes) {
    UnrunnableOps unrunnable;
    for (size_t index = 0; index < shapes.nodes.size(); ++index) {
        const auto id = NodeId(index);
        const Node& node = shapes.graph->nodes[id];
        const auto isOpaque = [](const Instruction& step) { return step.op.is<Opaque>(); };
        if (node.row && (hasNestedNets(node) || std::ranges::none_of(shapes.instructionsOf(id), isOpaque))) continue;
        auto& types = unrunnable[id];
        for (const ValueId output : node.outputs) {
            const TensorType* type = output == noValue ? nullptr : shapes.type(output);
            types.push_back(type && elementSize(type->dtype) > 0 ? std::optional(*type) : std::nullopt);
        }
    }
    return unrunnable;
}

RunnableNet runnableNetOf(const Model& model, const Origins& origins, const UnrunnableOps& unrunnable,
                          const std::vector<std::string>& outputs) {
    RunnableNet net{model.graph, {}};
    const std::vector<ValueId>& own = model.graph->outputs;
    std::unordered_map<std::string_view, ValueId> named;
    for (const ValueId output : own) named[model.graph->values[output].source] = output;
    for (size_t i = 0; i < outputs.size(); ++i) {
        // ONNX cannot give an output the name of an input, as Caffe2 can.
        const ValueId fallback = own.size() == outputs.size() ? own[i] : noValue;
        net.results["output \"" + outputs[i] + '"'] = named.contains(outputs[i]) ? named.at(outputs[i]) : fallback;
    }
    if (unrunnable.empty()) return net;

    const auto graph = std::make_shared<Graph>(*model.graph);
    for (size_t id = 0; id < graph->nodes.size(); ++id) {
        const auto op = origins[id].empty() ? unrunnable.end() : unrunnable.find(origins[id][0]);
        if (op == unrunnable.end()) continue;
        const Node node = std::exchange(graph->nodes[id], {});
        for (size_t i = 0; i < node.inputs.size(); ++i) {
            if (node.inputs[i] != noValue)
                net.results[fmt::format("input {} of op {}", i, int(op->first))] = node.inputs[i];
        }
        for (size_t i = 0; i < std::min(node.outputs.size(), op->second.size()); ++i) {
            if (node.outputs[i] == noValue) continue;
            const std::string name = fmt::format("output {} of op {}", i, int(op->first));
            graph->values[node.outputs[i]] = {.name = name, .source = name, .declared = op->second[i]};
            if (op->second[i]) graph->inputs.push_back(node.outputs[i]);
        }
    }
    net.graph = graph;
    return net;
}

void dropUnreachable(RunnableNet& net) {
    const Graph& graph = *net.graph;
    std::vector<bool> isGiven(graph.values.size());
    for (size_t value = 0; value < isGiven.size(); ++value) isGiven[value] = graph.values[value].weight != nullptr;
    for (const ValueId input : graph.inputs) isGiven[input] = true;
    for (const Node& node : graph.nodes) {
        const bool runs = std::ranges::all_of(node.reads(), [&](ValueId value) { return bool(isGiven[value]); });
        for (const ValueId output : node.outputs) {
            if (output != noValue) isGiven[output] = runs;
        }
    }
    std::erase_if(net.results, [&](const auto& result) { return !isGiven[result.second]; });
}

}  // namespace kerf
