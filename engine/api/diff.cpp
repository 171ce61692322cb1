#include "engine/api/diff.h"

#include "engine/api/inputs.h"
#include "engine/base/json.h"

namespace kerf {

bool DiffResult::showsDifference() const {
    if (runs && runs->divergence) return true;
    return !structure.isEmpty() && !(runs && runs->verdict.outcome == Verdict::Outcome::Passed);
}

DiffResult compareStructure(const DiffRequest& request, const Progress& progress) {
    const GraphPtr& a = request.before.graph;
    const GraphPtr& b = request.after.graph;
    ShapeHints hints = request.inputs.shapes;
    const ShapesPtr before = inferShapes(a, hintsFor(*a, *b, hints), request.inputs.bounds, progress);
    // The second net takes the given inputs in its own float type.
    for (auto& [name, type] : hints) type.dtype = isFloat(type.dtype) ? DType::Unknown : type.dtype;
    const ShapesPtr after = a == b ? before : inferShapes(b, hintsFor(*b, *a, hints), request.inputs.bounds, progress);
    return {before, after, diffNets(*before, *after, progress)};
}

RunDiff compareRuns(const DiffRequest& request, const NetDiff* structure, const Progress& progress) {
    const GraphPtr& a = request.before.graph;
    const GraphPtr& b = request.after.graph;
    SampleRequest inputs = request.inputs;
    inputs.shapes = hintsFor(*a, *b, inputs.shapes);
    const NamedTensors fed = inputs.samples.empty() ? NamedTensors() : inputs.samples[0];
    return diffRuns({withFedWeightsAsInputs(a, fed), request.beforeSchedule, {request.options.threads}},
                    {withFedWeightsAsInputs(b, fed), request.afterSchedule, request.options},
                    a == b ? nullptr : structure, std::move(inputs), request.tolerance, progress);
}

Json toJson(const DiffResult& result) {
    const Graph& before = *result.before->graph;
    const Graph& after = *result.after->graph;
    const NetDiff& diff = result.structure;
    Json json{{"interface", diff.interface},
              {"matched", before.nodes.size() - std::ranges::count(diff.afterOf, noNode)},
              {"same", diff.isEmpty()}};
    json["added"] = json["removed"] = json["changed"] = Json::array();
    for (const OpChange& change : diff.changes) {
        const Graph& graph = change.before == noNode ? after : before;
        const NodeId node = change.before == noNode ? change.after : change.before;
        Json entry{{"name", graph.label(node)}, {"type", graph.nodes[node].type}};
        if (change.before != noNode) entry["before"] = int(change.before);
        if (change.after != noNode) entry["after"] = int(change.after);
        if (!change.details.empty()) entry["details"] = change.details;
        json[std::string(toString(change.kind))].push_back(entry);
    }
    if (!result.runs) return json;
    json["verification"] = toJson(result.runs->verdict);
    json["divergence"] = nullptr;
    if (const std::optional<Divergence>& divergence = result.runs->divergence) {
        json["divergence"] = {{"tensor", before.values[divergence->before].name},
                              {"other", after.values[divergence->after].name},
                              {"message", result.runs->verdict.reason}};
    }
    return json;
}

}  // namespace kerf
