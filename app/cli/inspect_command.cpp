#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/net_options.h"
#include "engine/api/inspect.h"
#include "engine/base/text.h"
#include "engine/ir/dialect.h"
#include "engine/ir/graph/weights.h"
#include "engine/transform/parameters.h"

namespace kerf {
namespace {

std::string shownType(const Shapes& shapes, ValueId value) {
    const TensorType* type = value == noValue ? nullptr : shapes.type(value);
    if (!type) return "?";
    const std::optional<Ints> bounds = boundsOf(type->shape);
    return bounds && !isConstant(type->shape) ? fmt::format("{} <= {}", *type, *bounds) : toString(*type);
}

void printOps(const Graph& graph, const Shapes& shapes) {
    Rows rows{{"#", "Op", "Name", "Output", "FLOPs", "Bytes"}};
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
    Rows rows{{"Op", "Count", "FLOPs", "Bytes"}};
    const auto add = [&](const std::string& name, size_t ops, const Cost& cost) {
        rows.push_back({name, std::to_string(ops), formatEstimate(cost.flops, formatCount),
                        formatEstimate(cost.bytes, formatBytes)});
    };
    std::vector<NodeId> ops;
    for (int node = 0; node < std::ssize(graph.nodes); ++node) ops.push_back(NodeId(node));
    Cost all;
    for (const TypeTotals& totals : totalsByType(shapes, graph, ops)) {
        add(graph.nodes[totals.first].type, totals.ops, totals.cost);
        all += totals.cost;
    }
    add("Total", ops.size(), all);
    printTable("lrrr", rows);
}

void printReport(const Model& model, const Shapes& shapes) {
    const Graph& graph = *model.graph;
    printOps(graph, shapes);
    fmt::print("\n");
    printTotals(graph, shapes);
    printAssumedSizes(shapes.assumedSizes);
    fmt::print("\n");
    Rows rows{{"Format", std::string(model.dialect->name())}};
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
    if (arguments.has("weights")) {
        arguments.refuse({"shapes", "max-batch", "max-seq", "inputs"}, "with --weights");
        const std::vector<TensorSummary> weights =
            summarizeWeights(*loadModelFrom(arguments).graph, arguments.progress());
        return printResult(arguments, [&] { return toJson(weights); }, [&] { printSummaries(weights); });
    }
    const InspectRequest request{givenShapesFrom(arguments), givenInputsFrom(arguments), boundsFrom(arguments)};
    const Inspection result = inspectNet(loadModelFrom(arguments), request, arguments.progress());
    return printResult(arguments, [&] { return toJson(result); }, [&] { printReport(result.model, *result.shapes); });
}

}  // namespace

Command inspectCommand() {
    const Options own = {{"--inputs", "DIR", "A folder of .npy files that settles the input shapes"},
                         {"--weights", "", "Show the statistics of each weight instead"}};
    return {"inspect", "Show a net's ops, shapes, FLOPs, bytes and problems", modelOption() + netOptions() + own,
            inspect};
}

}  // namespace kerf
