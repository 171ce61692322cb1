#include "engine/api/optimize.h"

#include "engine/base/json.h"
#include "engine/base/parallel.h"
#include "engine/partition/plan/optimized_plan.h"
#include "engine/runtime/profile.h"
#include "engine/transform/given_inputs.h"

namespace kerf {
namespace {

NetTotals totalsAt(const Model& net, ShapeHints hints, const BoundShapeSpec& bounds, const Progress& progress) {
    // A hint may name an input that has become a weight, or is gone.
    std::erase_if(hints, [&](const auto& hint) { return net.graph->findValue(hint.first) == noValue; });
    return totalsOf(*inferShapes(net.graph, hints, bounds, progress));
}

Json toJson(const NetTotals& totals) {
    return {{"ops", totals.ops},
            {"flops", totals.flops.value},
            {"bytes", totals.bytes.value},
            {"weight_bytes", totals.weightBytes},
            {"exact", totals.flops.isExact() && totals.bytes.isExact()},
            {"assumed_sizes", totals.assumedSizes}};
}

Json toJson(const Rewrite& rewrite) {
    return {{"pass", rewrite.pass}, {"summary", rewrite.summary}, {"key", rewrite.key}, {"sources", rewrite.sources}};
}

}  // namespace

OptimizeResult optimizeNet(const Model& model, OptimizeOptions options, const VerifyOptions& checks,
                           const Progress& progress) {
    const ThreadLimit threads(checks.run.threads);
    options.shapes = checks.shapes;
    if (!checks.samples.empty()) options.shapes.merge(hintsFrom(checks.samples[0]));
    for (const std::string& key : options.leftOut) {
        OptimizeOptions with = options;
        with.leftOut.erase(key);
        require(std::ranges::count(optimize(model, with, progress).rewrites, key, &Rewrite::key) > 0,
                "leaving out \"{}\" has no effect, since no rewrite has that key", key);
    }
    const Stopwatch watch;
    OptimizeResult result{optimizeVerified(model, options, checks, progress)};
    result.time = watch.elapsed();
    result.before = totalsAt(model, options.shapes, checks.bounds, progress);
    result.after = totalsAt(result.optimization.model, options.shapes, checks.bounds, progress);
    return result;
}

Json toJson(const OptimizeResult& result) {
    Json json{{"rewrites", Json::array()},
              {"origins", result.optimization.origins},
              {"notes", result.optimization.notes},
              {"verification", toJson(result.verification)},
              {"before", toJson(result.before)},
              {"after", toJson(result.after)},
              {"timings_ms", {{"optimize", result.time.count()}}}};
    for (const Rewrite& rewrite : result.optimization.rewrites) json["rewrites"].push_back(toJson(rewrite));
    json["verification"]["unverified"] = result.verification.unverified;
    Json& rejected = json["verification"]["rejected"] = Json::array();
    for (const auto& [rewrite, mismatch] : result.verification.rejected)
        rejected.emplace_back(toJson(rewrite))["mismatch"] = mismatch;
    return json;
}

std::shared_ptr<const OptimizedNet> describeOptimization(Optimization optimization,
                                                         std::optional<Verification> verification, const Plan& plan,
                                                         const Progress& progress) {
    const NetTotals before = totalsAt(optimization.source, plan.shapes, plan.bounds(), progress);
    return std::make_shared<const OptimizedNet>(OptimizedNet{std::move(optimization), std::move(verification), before});
}

VerifyOptions checksFor(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress) {
    VerifyOptions checks{.shapes = snapshot.plan.shapes, .run = {settings.options.threads}};
    if (!settings.inputs.empty()) checks.samples = {inputsFor(snapshot, settings, progress)};
    return checks;
}

Snapshot withPasses(const Snapshot& base, OptimizeOptions options, const RunSettings& settings,
                    const Progress& progress) {
    const ThreadLimit threads(settings.options.threads);
    const Optimization from = base.optimized ? base.optimized->optimization : optimize(base.model, {.passes = {}});
    options.shapes = base.plan.shapes;
    // A size that the plan gives over a fixed one is for the figures, unless it is to be written into the net.
    if (std::ranges::count(options.passes, "fix-shapes", &Pass::name) == 0)
        std::erase_if(options.shapes, [&](const auto& hint) { return !hasDeclaredSizes(*from.source.graph, {hint}); });
    VerifyOptions checks = checksFor(base, settings, progress);
    checks.shapes = options.shapes;
    const bool restores = options.passes.empty();
    const VerifiedOptimization result = restores ? VerifiedOptimization{optimize(from.source, options), {}, options}
                                                 : optimizeVerified(from.source, options, checks, progress);

    Plan plan = carryPlan(base.plan, from, result.optimization);
    plan.passes = restores ? std::vector<std::string>() : recipeOf(result.options);
    Snapshot next = snapshotOf(result.optimization.model, std::move(plan), progress);
    if (!restores) next.optimized = describeOptimization(result.optimization, result.verification, next.plan, progress);
    next.hasEditedNet = base.hasEditedNet;
    return next;
}

LatencyChange timeOptimization(const Optimization& optimization, const ShapeHints& shapes, const BoundShapeSpec& bounds,
                               const RunSettings& settings, const Progress& progress) {
    const DevicePtr device = settings.device.empty() ? defaultDevice() : openDevice(settings.device);
    ShapeHints hints = hintsFrom(settings.inputs);
    hints.insert(shapes.begin(), shapes.end());
    const NamedTensors inputs =
        drawInputs(*inferShapes(optimization.source.graph, hints, bounds, progress), settings.inputs);
    const auto timeOf = [&](const GraphPtr& graph) {
        return profileNet(graph, scheduleOn(*graph, device), inputs, {settings.options}, progress).total.median;
    };
    return {device->name(), timeOf(optimization.source.graph), timeOf(optimization.model.graph)};
}

Json toJson(const LatencyChange& change) {
    return {{"device", change.device}, {"before_ms", change.before.count()}, {"after_ms", change.after.count()}};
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
