#include "engine/api/net_edits.h"

#include "engine/api/lookup.h"
#include "engine/api/model_io.h"
#include "engine/api/optimize.h"
#include "engine/api/save.h"
#include "engine/base/json.h"
#include "engine/partition/plan/optimized_plan.h"
#include "engine/transform/save_gate.h"
#include "engine/transform/surgery.h"

namespace kerf {
namespace {

/// Surgery makes the rewrites so far part of the net, which from then on says so if they are not verified.
constexpr std::string_view unverifiedProperty = "Not verified";

/// Surgery keeps the ops in their places unless it removes some, and then it keeps the names of their outputs.
Optimization asOptimization(const Model& before, const Model& after) {
    std::map<OpRef, NodeId> earlier;
    for (int node = 0; node < std::ssize(before.graph->nodes); ++node)
        earlier[refTo(*before.graph, NodeId(node))] = NodeId(node);
    Optimization result{before, after, Origins(after.graph->nodes.size())};
    for (int node = 0; node < std::ssize(after.graph->nodes); ++node) {
        if (after.graph->nodes.size() == before.graph->nodes.size()) {
            result.origins[node] = {NodeId(node)};
        } else if (const auto found = earlier.find(refTo(*after.graph, NodeId(node))); found != earlier.end()) {
            result.origins[node] = {found->second};
        }
    }
    return result;
}

}  // namespace

Model editNet(Model model, const NetEdits& edits, const Progress& progress) {
    const auto op = [&](const std::string& name) { return opNamed(*model.graph, name); };
    const auto tensors = [&](const NetEdits::Names& names) {
        std::vector<ValueId> values;
        for (const std::string& name : names) {
            const ValueId value = tensorNamed(*model.graph, name);
            if (std::ranges::count(values, value) == 0) values.push_back(value);
        }
        return values;
    };
    const auto shapes = [&] { return inferShapes(model.graph, {}, {}, progress); };
    if (!edits.inputShapes.empty()) model = setInputShapes(model, edits.inputShapes);
    for (const auto& [owner, name, value] : edits.attributes)
        model = value ? setAttribute(model, op(owner), name, *value) : removeAttribute(model, op(owner), name);
    for (const std::string& name : edits.bypassedOps) model = bypassOp(model, op(name));
    if (!edits.keptOps.empty()) model = extractOps(model, *shapes(), selectOps(*model.graph, edits.keptOps));
    if (!edits.from.empty() || !edits.to.empty())
        model = extractBetween(model, *shapes(), tensors(edits.from), tensors(edits.to));
    for (const ValueId value : tensors(edits.addedOutputs)) model = markOutput(model, *shapes(), value);
    for (const std::string& name : edits.removedOutputs) model = unmarkOutput(model, tensorNamed(*model.graph, name));
    for (const auto& [old, name] : edits.tensorNames) model = renameTensor(model, tensorNamed(*model.graph, old), name);
    for (const auto& [old, name] : edits.opNames) model = renameOp(model, op(old), name);
    return model;
}

SavedNet saveEditedNet(const Model& model, const Path& path, const Progress& progress) {
    const ShapesPtr shapes = inferShapes(model.graph, {}, {}, progress);
    SavedNet saved{saveModel(model, path, progress), shapes};
    for (const Problem& problem : shapes->problems) saved.warnings.push_back(problem.message);
    std::ranges::move(unknownRankWarnings(model), std::back_inserter(saved.warnings));
    return saved;
}

Json toJson(const SavedNet& saved) {
    const Graph& graph = *saved.shapes->graph;
    Json json{{"output", saved.path.string()}, {"ops", graph.nodes.size()}};
    json["inputs"] = json["outputs"] = Json::array();
    for (const ValueId value : graph.inputs) json["inputs"].push_back(graph.values[value].source);
    for (const ValueId value : graph.outputs) json["outputs"].push_back(graph.values[value].source);
    return json;
}

Snapshot withEditedNet(const Snapshot& base, Model edited, const Progress& progress) {
    Plan plan = carryPlan(base.plan, optimize(base.model, {.passes = {}}), asOptimization(base.model, edited));
    plan.passes.clear();
    if (const std::string reason = whyUnverified(base); base.optimized && !reason.empty())
        edited.properties.emplace_back(unverifiedProperty, reason);
    Snapshot next = snapshotOf(std::move(edited), std::move(plan), progress);
    next.hasEditedNet = true;
    return next;
}

Snapshot withNetSavedAs(const Snapshot& base, const Path& path, const Progress& progress) {
    requireVerifiedToReplaceSource(base, netPathFor(base.model, path));
    Plan plan = base.plan;
    plan.net = saveModel(base.model, path, progress);
    plan.init.clear();
    plan.fingerprint.clear();
    plan.passes.clear();
    return openSnapshot(std::move(plan), {}, progress);
}

std::string whyUnverified(const Snapshot& snapshot) {
    for (const auto& [key, reason] : snapshot.model.properties) {
        if (key == unverifiedProperty) return reason;
    }
    if (!snapshot.optimized) return {};
    const std::optional<Verification>& verification = snapshot.optimized->verification;
    if (!verification) return "its passes were replayed from a plan";
    return verification->outcome == Verification::Outcome::Passed ? "" : verification->reason;
}

}  // namespace kerf
