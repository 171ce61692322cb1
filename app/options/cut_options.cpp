#include "app/options/cut_options.h"

#include <algorithm>
#include <climits>

#include "engine/base/text.h"
#include "engine/partition/plan/blocked_types.h"
#include "engine/partition/plan/optimized_plan.h"
#include "engine/transform/verify.h"

namespace kerf {
namespace {

/// --plan, or MODEL where that is a plan, with MODEL and --init in place of its own.
Plan storedPlan(const Arguments& arguments) {
    const bool modelIsPlan = isPlanFile(arguments.text("model"));
    if (modelIsPlan && arguments.has("plan")) throw UsageError("MODEL is a plan, so --plan cannot be given too");
    Plan plan =
        modelIsPlan || arguments.has("plan") ? loadPlan(arguments.text(modelIsPlan ? "model" : "plan")) : Plan();
    if (arguments.has("model") && !modelIsPlan) plan.net = arguments.text("model");
    if (arguments.has("init")) plan.init = std::filesystem::absolute(arguments.text("init"));
    return plan;
}

void applyOptions(Plan& plan, const Arguments& arguments, const NamedTensors& givenInputs) {
    if (arguments.has("config")) plan.config = loadAOTConfig(arguments.text("config"));
    if (arguments.has("target")) {
        plan.setTarget(findTarget(arguments.text("target")));
    } else if (arguments.has("device") && !arguments.has("plan") && !isPlanFile(arguments.text("model"))) {
        plan.setTarget(findTarget(openDevice(arguments.text("device"))->name()));
    }
    for (auto& [name, type] : shapeHintsFrom(arguments, givenInputs)) plan.shapes[name] = std::move(type);

    AOTConfig& config = plan.config;
    const BoundShapeSpec bounds = boundsFrom(arguments, plan.bounds());
    config.maxBatchSize = bounds.maxBatchSize;
    config.maxSeqSize = bounds.maxSeqSize;
    config.blockedOps = arguments.text("block", config.blockedOps);
    config.minOps = int32_t(std::min<int64_t>(arguments.number("min-ops", config.minOps), INT32_MAX));
    if (arguments.has("block-pos")) {
        plan.blockedPositions = withContext("--block-pos", [&] { return parsePositions(arguments.text("block-pos")); });
    }
    if (arguments.has("broadcast")) {
        const std::vector<std::string> inputs = splitList(arguments.text("broadcast"), ',');
        plan.broadcastInputs = {inputs.begin(), inputs.end()};
        config.inBatchBroadcast = true;
    }
}

}  // namespace

Options cutOptions() {
    return {{"--target", "NAME|FILE", "Where ops go: a name from `kerf targets`, or a rule file (default: generic)"},
            {"--config", "FILE", "An AOTConfig, binary or text"},
            {"--block", "TYPES", "Op types that stay on the CPU, separated by commas"},
            {"--block-pos", "LIST", "Positions of ops that stay on the CPU, as in 0-3,5"},
            {"--min-ops", "N", "The smallest group worth offloading"},
            {"--broadcast", "INPUTS", "Inputs that are the same for the whole batch, and cross as one row"},
            {"--plan", "FILE", "A plan to replay; the other options override it"}};
}

bool hasCutOptions(const Arguments& arguments) {
    return isPlanFile(arguments.text("model")) || std::ranges::any_of(cutOptions(), [&](const Option& option) {
               return arguments.has(option.names.substr(2));
           });
}

Plan planFrom(const Arguments& arguments, const NamedTensors& givenInputs) {
    Plan plan = storedPlan(arguments);
    applyOptions(plan, arguments, givenInputs);
    return plan;
}

PlannedNet plannedNetFrom(const Arguments& arguments, const NamedTensors& givenInputs) {
    Plan plan = storedPlan(arguments);
    if (plan.net.empty()) throw UsageError("give MODEL, or a plan that names a net");
    Model model = loadModelFrom(plan.net, plan.init, arguments.progress());
    requireShapesOfInputs(arguments, model);
    if (bindPlan(plan, model)) printWarning("the net has changed since the plan was made");
    if (!plan.passes.empty() && arguments.has("save-placed"))
        requireSourceKept(model, netPathFor(model, arguments.text("save-placed")),
                          "its passes are replayed from a plan");
    if (!plan.passes.empty()) model = replayPasses(plan, model, arguments.progress()).model;
    for (const std::string& line : dropUnmatched(plan, *model.graph)) printWarning("dropped " + line);

    applyOptions(plan, arguments, givenInputs);
    // What the user asked for just now is an error where it matches nothing. Inference says so of shapes.
    Plan asked{.broadcastInputs = plan.broadcastInputs, .blockedPositions = plan.blockedPositions};
    const std::vector<std::string> unmatched = arguments.has("broadcast") || arguments.has("block-pos")
                                                   ? dropUnmatched(asked, *model.graph)
                                                   : std::vector<std::string>();
    if (!unmatched.empty()) fail("cannot use {}", unmatched[0]);
    for (const std::string& line : absentBlockedTypes(plan.config, *model.graph)) printWarning(line);
    return {std::move(model), std::move(plan)};
}

}  // namespace kerf
