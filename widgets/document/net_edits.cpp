#include "widgets/document/net_edits.h"

#include "engine/api/model_io.h"
#include "engine/partition/plan/optimized_plan.h"
#include "engine/transform/given_inputs.h"
#include "widgets/document/runs.h"

namespace kerf {
namespace {

/// Surgery makes the rewrites so far part of the net, which from then on says so if they are not verified.
constexpr std::string_view unverifiedProperty = "Not verified";

/// Empty if every rewrite in the net is verified.
std::string whyUnverified(const Snapshot& snapshot) {
    for (const auto& [key, reason] : snapshot.model.properties) {
        if (key == unverifiedProperty) return reason;
    }
    if (!snapshot.optimized) return {};
    const std::optional<Verification>& verification = snapshot.optimized->verification;
    if (!verification) return "its passes were replayed from a plan";
    return verification->outcome == Verification::Outcome::Passed ? "" : verification->reason;
}

Optimization unchanged(const Model& model) { return optimize(model, {.passes = {}}); }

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

std::shared_ptr<const OptimizedNet> describeOptimization(Optimization optimization,
                                                         std::optional<Verification> verification, const Plan& plan) {
    const NetTotals before = totalsOf(*inferShapes(optimization.source.graph, plan.shapes, plan.bounds()));
    return std::make_shared<const OptimizedNet>(OptimizedNet{std::move(optimization), std::move(verification), before});
}

void requireVerifiedToReplaceSource(const Snapshot& snapshot, const Path& path) {
    if (const std::string reason = whyUnverified(snapshot); !reason.empty())
        requireSourceKept(snapshot.model, path, reason);
}

void optimizeNet(Document& document, const QString& title, OptimizeOptions options) {
    VerifyOptions checks{.run = {.threads = document.runSettings().options.threads}};
    const NamedTensors given = document.runSettings().inputs;
    document.editInBackground(
        title, [options = std::move(options), checks, given](const Snapshot& base, const Progress& progress) mutable {
            const Optimization from = base.optimized ? base.optimized->optimization : unchanged(base.model);
            options.shapes = base.plan.shapes;
            // A size that is typed over a fixed one is for the figures, unless it is to be written into the net.
            if (std::ranges::count(options.passes, "fix-shapes", &Pass::name) == 0) {
                std::erase_if(options.shapes,
                              [&](const auto& hint) { return !hasDeclaredSizes(*from.source.graph, {hint}); });
            }
            if (!given.empty()) checks.samples = {inputsFor(base, {.inputs = given})};
            checks.shapes = options.shapes;
            const VerifiedOptimization result = options.passes.empty()
                                                    ? VerifiedOptimization{unchanged(from.source), {}, options}
                                                    : optimizeVerified(from.source, options, checks, progress);

            Plan plan = carryPlan(base.plan, from, result.optimization);
            plan.passes = options.passes.empty() ? std::vector<std::string>() : recipeOf(result.options);
            Snapshot next = snapshotOf(result.optimization.model, std::move(plan), progress);
            if (!options.passes.empty())
                next.optimized = describeOptimization(result.optimization, result.verification, next.plan);
            next.hasEditedNet = base.hasEditedNet;
            return next;
        });
}

void editNet(Document& document, const QString& title, const std::function<Model(const Snapshot&)>& edit) {
    document.requireSettled();
    document.editInBackground(title, [model = edit(document.now())](const Snapshot& base, const Progress& progress) {
        Plan plan = carryPlan(base.plan, unchanged(base.model), asOptimization(base.model, model));
        plan.passes.clear();
        Model edited = model;
        if (const std::string reason = whyUnverified(base); base.optimized && !reason.empty())
            edited.properties.emplace_back(unverifiedProperty, reason);
        Snapshot next = snapshotOf(std::move(edited), std::move(plan), progress);
        next.hasEditedNet = true;
        return next;
    });
}

void saveEditedNet(Document& document, const Path& path) {
    document.editInBackground("Save the edited net", [path](const Snapshot& base, const Progress& progress) {
        requireVerifiedToReplaceSource(base, path);
        saveModel(base.model, path, progress);
        Plan plan = base.plan;
        plan.net = path;
        plan.init.clear();
        plan.fingerprint.clear();
        plan.passes.clear();
        return openSnapshot(std::move(plan), progress);
    });
}

std::vector<NodeId> opsFrom(const Origins& origins, const std::vector<NodeId>& sources) {
    const std::set<NodeId> wanted(sources.begin(), sources.end());
    std::vector<NodeId> ops;
    for (int node = 0; node < std::ssize(origins); ++node) {
        if (std::ranges::any_of(origins[node], [&](NodeId source) { return wanted.contains(source); }))
            ops.push_back(NodeId(node));
    }
    if (!ops.empty() || wanted.empty()) return ops;
    const auto next = std::ranges::find_if(
        origins, [&](const std::vector<NodeId>& from) { return !from.empty() && from[0] > *wanted.begin(); });
    if (next != origins.end()) ops.push_back(NodeId(next - origins.begin()));
    return ops;
}

}  // namespace kerf
