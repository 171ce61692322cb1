#include "tests/support/cuts.h"

#include <nlohmann/json.hpp>

#include "engine/api/model_io.h"
#include "tests/support/nets.h"

namespace kerf::test {
namespace {

/// A branch that applies `type` to an outer value.
Attribute branch(const std::string& name, const std::string& type, const std::string& outer,
                 const std::string& result) {
    Graph graph = *parseNet(fmt::format("input {0}; {1} = {2}({0}); output {1}", outer, result, type)).graph;
    graph.captures = std::exchange(graph.inputs, {});
    return {name, std::make_shared<const Graph>(std::move(graph))};
}

/// The text form has no nested nets, so each If comes with what its branches read as two more inputs.
void moveInputsIntoBranches(Graph& graph) {
    for (Node& node : graph.nodes) {
        if (node.type != "If") continue;
        const std::string& result = graph.values[node.outputs[0]].name;
        node.attributes = {branch("then_branch", "Neg", graph.values[node.inputs[1]].name, result + "_then"),
                           branch("else_branch", "Abs", graph.values[node.inputs[2]].name, result + "_else")};
        node.captures = {node.inputs[1]};
        if (node.inputs[2] != node.inputs[1]) node.captures.push_back(node.inputs[2]);
        node.inputs.resize(1);
    }
}

}  // namespace

Partition partitionOf(const Model& model, const Plan& plan) {
    const ShapesPtr shapes = inferShapes(model.graph, plan.shapes, plan.bounds());
    return {model, shapes, plan, Partitioner(shapes).cut(plan)};
}

Plan planFor(std::string_view target, std::string blockedOps) {
    return {.config = {.blockedOps = std::move(blockedOps)}, .target = findTarget(target)};
}

std::string groupsText(const Cut& cut) {
    std::vector<std::string> groups;
    for (const TransformSubgraph& group : cut.groups) {
        groups.push_back(group.device + ":" + positionsText({group.nodes.begin(), group.nodes.end()}));
    }
    return fmt::to_string(fmt::join(groups, " "));
}

Model randomNet(std::mt19937& random, int ops, bool withNestedNets) {
    std::string text = "input v0 float32[96,96]; input flag bool[]; weight w float32[96,96]\n";
    std::set<int> unread;
    for (int op = 1; op <= ops; ++op) {
        const auto earlier = [&] {
            const int value = op - 1 - int(random() % std::min(op, 4));
            unread.erase(value);
            return fmt::format("v{}", value);
        };
        const std::array<std::string, 10> forms = {
            "MatMul({0}, w)", "MatMul(w, {0})", "MatMul({0}, {1})", "Tanh({0})",    "Erf({0})",
            "Relu({0})",      "Add({0}, {1})",  "Mul({0}, {1})",    "Transpose(w)", "If(flag, {0}, {1})"};
        const std::string& form = forms[random() % (forms.size() - (withNestedNets ? 0 : 1))];
        const std::string first = form.find("{0}") == std::string::npos ? "" : earlier();
        const std::string second = form.find("{1}") == std::string::npos ? "" : earlier();
        text += fmt::format("v{} = {}\n", op, fmt::format(fmt::runtime(form), first, second));
        unread.insert(op);
    }
    Model model = parseNet(fmt::format("{}output v{}", text, fmt::join(unread, ", v")));
    Graph graph = *model.graph;
    moveInputsIntoBranches(graph);
    model.graph = std::make_shared<Graph>(std::move(graph));
    return model;
}

NamedTensors runExportedParts(const Path& folder, NamedTensors tensors) {
    const nlohmann::json manifest = nlohmann::json::parse(readFile(folder / "manifest.json"));
    for (const nlohmann::json& entry : manifest.at("parts")) {
        NamedTensors inputs;
        for (const std::string name : entry.at("inputs")) inputs[name] = tensors.at(name);
        const Tensors outputs = runNet(loadModel(folder / entry.at("path").get<std::string>()), inputs);
        for (size_t index = 0; index < outputs.size(); ++index) tensors[entry.at("outputs").at(index)] = outputs[index];
    }
    return tensors;
}

}  // namespace kerf::test
