#include <set>

#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/net_options.h"
#include "engine/base/text.h"
#include "engine/ir/dialect.h"
#include "engine/ir/graph/nested.h"
#include "engine/ir/graph/weights.h"
#include "engine/transform/net_totals.h"
#include "engine/transform/parameters.h"

namespace kerf {
namespace {

struct Totals {
    int ops = 0;
    Cost cost;

    void add(const NodeFacts& facts) {
        ++ops;
        cost += facts.cost;
    }
};

std::set<std::string> unknownOps(const Graph& graph) {
    std::set<std::string> types;
    for (const Node& node : graph.nodes) {
        findWithin(node, [&](const Node& op) {
            if (!op.row) types.insert(op.type);
            return false;
        });
    }
    return types;
}

Json figure(const Estimate& amount) { return amount.isBounded() ? wholeNumber(amount.value) : Json(); }

Json tensorJson(const Value& value, const TensorType* type) {
    Json json{{"source", value.source}, {"type", nullptr}, {"dims", nullptr}, {"bound", nullptr}};
    if (!type) return json;
    json["type"] = toString(type->dtype);
    json["dims"] = json["bound"] = Json::array();
    for (const Dim& dim : type->shape) {
        json["dims"].push_back(dim.isConstant() ? Json(dim.value()) : Json(toString(dim)));
        json["bound"].push_back(dim.bound() ? Json(*dim.bound()) : Json());
    }
    return json;
}

Json toJson(const Model& model, const Shapes& shapes) {
    const Graph& graph = *model.graph;
    Json nodes = Json::array();
    const NetTotals totals = totalsOf(shapes);
    for (size_t id = 0; id < graph.nodes.size(); ++id) {
        const Node& node = graph.nodes[id];
        const Cost& own = shapes.nodes[id].cost;
        Json& json = nodes.emplace_back();
        json["name"] = graph.label(NodeId(id));
        json["type"] = node.type;
        json["inputs"] = namesOf(graph, node.inputs);
        json["outputs"] = namesOf(graph, node.outputs);
        if (!node.captures.empty()) json["captures"] = namesOf(graph, node.captures);
        json["flops"] = figure(own.flops);
        json["bytes"] = figure(own.bytes);
        json["exact"] = own.flops.isExact() && own.bytes.isExact();
        if (const std::optional<Dim> formula = flopsFormula(shapes, NodeId(id)))
            json["flops_formula"] = toString(*formula);
    }
    // Caffe2 nets list leftovers of training, such as a queue, as inputs. Those are no tensors.
    const Readers readers(graph);
    const auto isLeftover = [&](ValueId id) {
        return !shapes.type(id) && graph.values[id].producer == noNode && readers.of(id).empty() &&
               !readers.isOutput(id);
    };
    std::vector<ValueId> inputs = graph.inputs;
    std::erase_if(inputs, isLeftover);
    Json tensors = Json::object();
    for (ValueId id{0}; id < std::ssize(graph.values); id = ValueId(id + 1)) {
        if (!isLeftover(id)) tensors[graph.values[id].name] = tensorJson(graph.values[id], shapes.type(id));
    }
    Json problems = Json::array();
    for (const Problem& problem : shapes.problems) {
        problems.push_back({{"op", problem.node}, {"message", problem.message}, {"advice", problem.advice}});
    }
    return {{"format", lowercase(model.dialect->name())},
            {"name", graph.name},
            {"ops", graph.nodes.size()},
            {"inputs", namesOf(graph, inputs)},
            {"outputs", namesOf(graph, graph.outputs)},
            {"unknown_ops", unknownOps(graph)},
            {"flops", figure(totals.flops)},
            {"bytes", figure(totals.bytes)},
            {"exact", totals.flops.isExact() && totals.bytes.isExact()},
            {"parameters", wholeNumber(parameterCountOf(graph))},
            {"weight_bytes", totals.weightBytes},
            {"nodes", std::move(nodes)},
            {"tensors", std::move(tensors)},
            {"problems", std::move(problems)}};
}

std::string shownType(const Shapes& shapes, ValueId value) {
    const TensorType* type = value == noValue ? nullptr : shapes.type(value);
    if (!type) return "?";
    const std::optional<Ints> bounds = boundsOf(type->shape);
    return bounds && !isConstant(type->shape) ? fmt::format("{} <= {}", *type, *bounds) : toString(*type);
}

void printOps(const Graph& graph, const Shapes& shapes) {
    std::vector<std::vector<std::string>> rows{{"#", "Op", "Name", "Output", "FLOPs", "Bytes"}};
    for (size_t id = 0; id < graph.nodes.size(); ++id) {
        const Node& node = graph.nodes[id];
        const Cost& own = shapes.nodes[id].cost;
        rows.push_back({std::to_string(id), node.type, graph.label(NodeId(id)),
                        node.outputs.empty() ? "" : shownType(shapes, node.outputs[0]),
                        formatEstimate(own.flops, formatCount), formatEstimate(own.bytes, formatBytes)});
    }
    printTable("rlllrr", rows);
}

void printTotals(const Graph& graph, const Shapes& shapes) {
    std::map<std::string, Totals> byType;
    Totals all;
    for (size_t id = 0; id < graph.nodes.size(); ++id) {
        byType[graph.nodes[id].type].add(shapes.nodes[id]);
        all.add(shapes.nodes[id]);
    }
    std::vector<std::pair<std::string, Totals>> sorted(byType.begin(), byType.end());
    std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second.cost.flops.value; });
    sorted.emplace_back("Total", all);
    std::vector<std::vector<std::string>> rows{{"Op", "Count", "FLOPs", "Bytes"}};
    for (const auto& [type, totals] : sorted) {
        rows.push_back({type, std::to_string(totals.ops), formatEstimate(totals.cost.flops, formatCount),
                        formatEstimate(totals.cost.bytes, formatBytes)});
    }
    printTable("lrrr", rows);
}

void printReport(const Model& model, const Shapes& shapes) {
    const Graph& graph = *model.graph;
    printOps(graph, shapes);
    fmt::print("\n");
    printTotals(graph, shapes);
    printAssumedSizes(shapes.assumedSizes);
    fmt::print("\n");
    std::vector<std::vector<std::string>> rows{{"Format", std::string(model.dialect->name())}};
    for (const auto& [key, text] : model.properties) rows.push_back({key, text});
    rows.push_back({"Parameters", formatCount(parameterCountOf(graph))});
    rows.push_back({"Weights", formatBytes(double(weightBytesOf(graph)))});
    for (const ValueId input : graph.inputs) {
        if (!graph.values[input].weight)
            rows.push_back({"Input", graph.values[input].source + "  " + shownType(shapes, input)});
    }
    for (const ValueId output : graph.outputs)
        rows.push_back({"Output", graph.values[output].source + "  " + shownType(shapes, output)});
    printTable("ll", rows);

    constexpr size_t maxProblems = 20;
    if (!shapes.problems.empty()) fmt::print("\n{}\n", counted(shapes.problems.size(), "problem"));
    for (const Problem& problem : std::span(shapes.problems).first(std::min(shapes.problems.size(), maxProblems))) {
        fmt::print("  {}\n", printable(problem.message));
        if (!problem.advice.empty()) fmt::print("    {}\n", printable(problem.advice));
    }
    if (shapes.problems.size() > maxProblems) fmt::print("  ... --json lists them all\n");
}

int inspect(const Arguments& arguments) {
    const Model model = loadModelFrom(arguments);
    requireShapesOfInputs(arguments, model);
    const ShapesPtr shapes = inferShapes(model.graph, shapeHintsFrom(arguments, givenInputsFrom(arguments)),
                                         boundsFrom(arguments), arguments.progress());
    arguments.has("json") ? printJson(toJson(model, *shapes)) : printReport(model, *shapes);
    return 0;
}

}  // namespace

Command inspectCommand() {
    return {"inspect", "Show a net's ops, shapes, FLOPs, bytes and problems",
            modelOption() + netOptions() +
                Options{{"--inputs", "DIR", "A folder of .npy files that settles the input shapes"}},
            inspect};
}

}  // namespace kerf
