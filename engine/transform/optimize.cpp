#include "engine/transform/optimize.h"

#include <utility>

#include "engine/base/text.h"
#include "engine/transform/passes/passes.h"
#include "engine/transform/rewrite/shadowing.h"

namespace kerf {

struct Optimization::History {
    struct Round {
        PatchedNet before;
        PatchTree patches;
        size_t end;  ///< The number of rewrites once it is done.
    };
    std::vector<Round> rounds;
};

namespace {

using Stage = Pass::Stage;

constexpr Pass knownPasses[] = {
    {"fix-shapes", "Writes the given input shapes into the net", passes::fixShapes, Stage::Requested},
    {"freeze-initializers", "Turns inputs that have a default into weights", passes::freezeInitializers,
     Stage::Requested},
    {"fold-branches", "Replaces an If on a constant by its branch", passes::foldBranches},
    {"remove-dead-code", "Removes ops and weights that nothing reads", passes::removeDeadCode},
    {"remove-no-ops", "Removes ops that change nothing", passes::removeNoOps},
    {"fuse-normalizations", "Fuses a spelled-out LayerNorm or RMSNorm", passes::fuseNormalizations},
    {"fuse-activations", "Fuses a spelled-out GELU, HardSwish or Swish", passes::fuseActivations},
    {"fold-scales", "Folds BatchNorm, scales and shifts into the layer before", passes::foldScales},
    {"fold-pads", "Folds a Pad into the convolution or pool after it", passes::foldPads},
    {"fuse-gemm", "Fuses a matrix product with the Add after it and Transposes before it", passes::fuseGemm},
    {"merge-transposes", "Merges chains of Transposes", passes::mergeTransposes},
    {"merge-reshapes", "Merges chains of Reshapes, and folds their shape arithmetic", passes::mergeReshapes},
    {"merge-reductions", "Merges a reduction with the Squeeze or Unsqueeze after it", passes::mergeReductions},
    {"merge-casts", "Merges Casts that lose nothing", passes::mergeCasts},
    {"merge-concats", "Merges chains of Concats", passes::mergeConcats},
    {"remove-expands", "Removes an Expand before an op that broadcasts", passes::removeExpands},
    {"merge-duplicates", "Computes common subexpressions once", passes::mergeDuplicates},
    {"merge-slices", "Merges chains of Slices, and Slices that amount to a Split", passes::mergeSlices},
    {"fold-constants", "Turns ops on constants into weights, unless that bloats the file", passes::foldConstants},
    {"share-weights", "Keeps one of each set of equal weights", passes::shareWeights, Stage::Late},
    {"fp16-weights", "Stores large weights as float16", passes::storeWeightsAsHalf, Stage::Requested},
};

constexpr std::string_view leftOutPrefix = "without ";
constexpr std::string_view growthPrefix = "growth ";

Origins ownOrigins(const Graph& graph) {
    Origins origins(graph.nodes.size());
    for (size_t node = 0; node < origins.size(); ++node) origins[node] = {NodeId(node)};
    return origins;
}

void setNet(Optimization& optimization, PatchedNet net) {
    optimization.model.graph = std::move(net.graph);
    optimization.origins = std::move(net.origins);
}

void addNotes(const GraphAnalysis& net, Optimization& result) {
    const Graph& graph = net.graph();
    const auto hasDefault = [&](ValueId input) { return graph.values[input].weight != nullptr; };
    if (const int64_t count = std::ranges::count_if(graph.inputs, hasDefault)) {
        result.notes.push_back(
            fmt::format("Callers may replace {}, so nothing is folded with those; the pass "
                        "freeze-initializers makes them weights",
                        counted(count, "initializer")));
    }
    const auto untyped =
        std::ranges::find_if(graph.inputs, [&](ValueId input) { return net.isUsed(input) && !net.type(input); });
    if (untyped != graph.inputs.end()) {
        result.notes.push_back(fmt::format("Nothing gives the rank of \"{}\", so most passes skip the ops after it",
                                           graph.values[*untyped].source));
    }
}

}  // namespace

std::span<const Pass> allPasses() { return knownPasses; }

std::vector<Pass> defaultPasses() {
    std::vector<Pass> passes;
    std::ranges::copy_if(knownPasses, std::back_inserter(passes),
                         [](const Pass& pass) { return pass.stage != Stage::Requested; });
    return passes;
}

const Pass& passNamed(std::string_view name) {
    const Pass* found = std::ranges::find(knownPasses, lowercase(name), &Pass::name);
    if (found != std::end(knownPasses)) return *found;
    std::vector<std::string> names;
    for (const Pass& pass : knownPasses) names.emplace_back(pass.name);
    const std::optional<std::string> nearest = nearestName(name, names);
    fail("there is no pass \"{}\"{}", printable(name), nearest ? fmt::format("; did you mean \"{}\"?", *nearest) : "");
}

std::vector<std::string> recipeOf(const OptimizeOptions& options) {
    std::vector<std::string> recipe;
    for (const Pass& pass : options.passes) recipe.emplace_back(pass.name);
    for (const std::string& key : options.leftOut) recipe.push_back(std::string(leftOutPrefix) + key);
    if (options.maxGrowth) recipe.push_back(fmt::format("{}{}", growthPrefix, *options.maxGrowth));
    return recipe;
}

OptimizeOptions optionsFromRecipe(std::span<const std::string> recipe, const ShapeHints& shapes) {
    OptimizeOptions options{.passes = {}, .shapes = shapes};
    for (const std::string& line : recipe) {
        if (line.starts_with(leftOutPrefix)) {
            options.leftOut.insert(line.substr(leftOutPrefix.size()));
        } else if (line.starts_with(growthPrefix)) {
            options.maxGrowth = parseInteger(line.substr(growthPrefix.size()));
            require(options.maxGrowth.has_value(), "\"{}\" does not end in a number of bytes", printable(line));
        } else {
            options.passes.push_back(passNamed(line));
        }
    }
    return options;
}

Optimization Optimization::upTo(size_t count) const {
    if (count >= rewrites.size()) return *this;
    Optimization earlier{source, source, {}, {rewrites.begin(), rewrites.begin() + int64_t(count)}, notes, history};
    const History::Round& round = *std::ranges::upper_bound(history->rounds, count, {}, &History::Round::end);
    setNet(earlier, applyPatches(round.before, round.patches, TargetOpset(source), count));
    return earlier;
}

Optimization optimize(const Model& model, const OptimizeOptions& options, const Progress& progress) {
    // Real nets settle in a handful. This only stops passes that undo each other.
    constexpr size_t maxRounds = 100;
    PatchedNet net{model.graph, ownOrigins(*model.graph)};
    Optimization result{model, model, net.origins};
    if (options.passes.empty()) return result;
    const TargetOpset targetOpset(model);
    if (const std::optional<std::string> reason = targetOpset.rules->reasonToLeaveAlone(model)) {
        result.notes.push_back(*reason);
        return result;
    }
    std::vector<Pass> early = options.passes;
    std::vector<Pass> late = options.passes;
    std::erase_if(early, [](const Pass& pass) { return pass.stage == Stage::Late; });
    std::erase_if(late, [](const Pass& pass) { return pass.stage == Stage::Main; });

    CertainInputs inputs = certainInputsOf(model, options.shapes);
    RewriteSession session{options, Names(model.graph)};
    if (!model.dialect->traits().overwritesNames) net.graph = withoutShadowedNames(net.graph, session.names);
    const auto history = std::make_shared<Optimization::History>();
    while (history->rounds.size() < maxRounds) {
        progress.report("Optimizing");
        const GraphAnalysis analysis(net.graph, targetOpset, inputs, options.maxGrowth);
        const size_t known = session.rewrites.size();
        const auto propose = [&](std::span<const Pass> passes, bool isSettled) {
            session.isSettled = isSettled;
            return Rewriter(analysis, session, net.origins, nullptr).collect(passes);
        };
        PatchTree tree = propose(early, false);
        if (session.rewrites.size() == known) tree = propose(late, true);
        const bool isLast = session.rewrites.size() == known + std::exchange(session.finalRewrites, 0);
        if (isLast) addNotes(analysis, result);
        PatchedNet next = applyPatches(net, tree, targetOpset);
        if (std::ranges::any_of(tree.patches, [](const Patch& patch) { return bool(patch.edit); }))
            inputs = certainInputsOf({model.dialect, next.graph}, options.shapes);
        history->rounds.push_back({std::exchange(net, std::move(next)), std::move(tree), session.rewrites.size()});
        if (isLast) break;
    }
    if (!session.rewrites.empty()) setNet(result, std::move(net));
    result.rewrites = std::move(session.rewrites);
    result.history = history;
    return result;
}

}  // namespace kerf
