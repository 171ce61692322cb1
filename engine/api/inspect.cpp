#include "engine/api/inspect.h"

#include <set>

#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/ir/dialect.h"
#include "engine/ir/graph/nested.h"
#include "engine/transform/net_totals.h"
#include "engine/transform/parameters.h"

namespace kerf {
namespace {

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

/// The SSA names; a value that is left out is "".
Json namesOf(const Graph& graph, std::span<const ValueId> values) {
    Json names = Json::array();
    for (const ValueId value : values) names.push_back(value == noValue ? "" : graph.values[value].name);
    return names;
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

}  // namespace

Inspection inspectNet(const Model& model, const InspectRequest& request, const Progress& progress) {
    request.shapes.requireInputsOf(model);
    return {model, inferShapes(model.graph, request.shapes.with(request.inputs), request.bounds, progress)};
}

Json toJson(const Inspection& inspection) {
    const Model& model = inspection.model;
    const Shapes& shapes = *inspection.shapes;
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
    // Some nets list leftovers of training, such as a queue, as inputs. Those are no tensors.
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

std::vector<TypeTotals> totalsByType(const Shapes& shapes, const Graph& graph, std::span<const NodeId> ops) {
    std::map<std::string_view, TypeTotals> byType;
    for (const NodeId node : ops) {
        TypeTotals& totals = byType.try_emplace(graph.nodes[node].type, TypeTotals{node}).first->second;
        ++totals.ops;
        totals.cost += shapes.cost(graph, node);
    }
    std::vector<TypeTotals> rows;
    for (const auto& [type, totals] : byType) rows.push_back(totals);
    std::ranges::stable_sort(rows, std::greater(),
                             [](const TypeTotals& row) { return std::pair(row.cost.flops.value, row.ops); });
    return rows;
}

}  // namespace kerf
