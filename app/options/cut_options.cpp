#include "app/options/cut_options.h"

#include "engine/partition/plan/blocked_types.h"

namespace kerf {

Options plannedModelOption() { return {{"model", "MODEL", "A net's file, a folder that holds one net, or a plan"}}; }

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

Plan planFrom(const Arguments& arguments) {
    const bool modelIsPlan = isPlanFile(arguments.text("model"));
    if (modelIsPlan && arguments.has("plan")) throw UsageError("MODEL is a plan, so --plan cannot be given too");
    Plan plan =
        modelIsPlan || arguments.has("plan") ? loadPlan(arguments.text(modelIsPlan ? "model" : "plan")) : Plan();
    if (arguments.has("model") && !modelIsPlan) plan.net = arguments.text("model");
    if (arguments.has("init")) plan.init = std::filesystem::absolute(arguments.text("init"));
    if (plan.net.empty()) throw UsageError("give MODEL, or a plan that names a net");
    return plan;
}

OpenOptions openOptionsFrom(const Arguments& arguments) {
    OpenOptions options{.shapes = givenShapesFrom(arguments), .inputs = givenInputsFrom(arguments)};
    if (arguments.has("config")) options.config = loadAOTConfig(arguments.text("config"));
    if (arguments.has("target")) {
        options.target = findTarget(arguments.text("target"));
    } else if (arguments.has("device") && !arguments.has("plan") && !isPlanFile(arguments.text("model"))) {
        options.target = findTarget(openDevice(arguments.text("device"))->name());
    }
    if (arguments.has("max-batch")) options.maxBatchSize = arguments.number("max-batch");
    if (arguments.has("max-seq")) options.maxSeqSize = arguments.number("max-seq");
    if (arguments.has("block")) options.blockedOps = arguments.text("block");
    if (arguments.has("min-ops")) options.minOps = arguments.count("min-ops");
    if (arguments.has("block-pos"))
        options.blockedPositions =
            withContext("--block-pos", [&] { return parsePositions(arguments.text("block-pos")); });
    if (const std::vector<std::string> inputs = arguments.list("broadcast"); arguments.has("broadcast"))
        options.broadcastInputs.emplace(inputs.begin(), inputs.end());
    return options;
}

SnapshotPtr openFrom(const Arguments& arguments, const OpenOptions& options) {
    auto snapshot = std::make_shared<const Snapshot>(openSnapshot(planFrom(arguments), options, arguments.progress()));
    printWarnings(snapshot->model.warnings);
    printWarnings(snapshot->notes);
    printWarnings(absentBlockedTypes(snapshot->plan.config, snapshot->graph()));
    return snapshot;
}

std::pair<SnapshotPtr, RunSettings> openToRun(const Arguments& arguments) {
    const bool cuts = hasCutOptions(arguments);
    if (arguments.has("inputs") && !cuts)
        arguments.refuse({"max-batch", "max-seq"}, "with --inputs, which give the sizes");
    OpenOptions options = openOptionsFrom(arguments);
    options.cuts = cuts;
    RunSettings settings{
        .options = runOptionsFrom(arguments), .inputs = options.inputs, .drawsMissingInputs = !arguments.has("inputs")};
    (cuts ? settings.targetDevice : settings.device) = arguments.text("device");
    return {openFrom(arguments, options), std::move(settings)};
}

}  // namespace kerf
