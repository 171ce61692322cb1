#include "app/cli/commands.h"
#include "app/cli/cut_report.h"
#include "engine/base/text.h"
#include "engine/partition/cut_transformer.h"
#include "engine/partition/tune.h"

namespace kerf {
namespace {

Json trialJson(const TuneTrial& trial) {
    return {{"name", trial.name},
            {"groups", trial.groups},
            {"predicted_ms", trial.predicted.count()},
            {"measured_ms", trial.measured ? Json(trial.measured->count()) : Json()}};
}

void printTrials(const std::vector<TuneTrial>& trials) {
    std::vector<std::vector<std::string>> rows{{"Placement", "Groups", "Predicted ms", "Measured ms"}};
    for (const TuneTrial& trial : trials) {
        rows.push_back({trial.name, std::to_string(trial.groups), fmt::format("{:.3f}", trial.predicted.count()),
                        trial.measured ? fmt::format("{:.3f}", trial.measured->count()) : "not run"});
    }
    printTable("lrrr", rows);
}

int tuneNet(const Arguments& arguments) {
    TuneOptions options{
        .run = runOptionsFrom(arguments), .inputs = givenInputsFrom(arguments), .measure = !arguments.has("estimate")};
    for (const std::string& name : splitList(arguments.text("devices"), ','))
        options.devices.push_back(findTarget(name));
    if (options.devices.size() < 2) throw UsageError("--devices takes two devices or more, as in cpu,dnnl");
    auto [model, plan] = plannedNetFrom(arguments, options.inputs);
    plan.pipeline = {};
    const CutTransformer transformer(std::move(model), std::move(plan));
    const Partitioner& net = transformer.partitioner();
    Partition partition = transformer.partition();

    const TuneResult result = tunePlacement(net, partition.plan, options);
    for (const std::string& note : result.notes) fmt::print(stderr, "note: {}\n", printable(note));
    if (arguments.has("output")) savePlan(result.plan, arguments.text("output"));
    partition.plan = result.plan;
    partition.cut = net.cut(result.plan);
    const CutSummary summary = net.summarize(result.plan, partition.cut);
    if (!arguments.has("json")) {
        printCut(partition, summary);
        fmt::print("\n");
        printTrials(result.trials);
        return 0;
    }
    Json json = cutJson(partition, summary);
    for (const TuneTrial& trial : result.trials) json["trials"].push_back(trialJson(trial));
    for (const char* key : {"predicted_ms", "measured_ms"}) json[key] = json["trials"][0][key];
    printJson(json);
    return 0;
}

}  // namespace

Command tuneCommand() {
    const Options own = {{"--devices", "A,B", "Devices, targets or rule files to choose among", true},
                         {"-o,--output", "PLAN", "Save the winner as a plan"},
                         {"--estimate", "", "Run nothing, and use roofline estimates for every device"}};
    Options run = runOptions();
    std::erase_if(run, [](const Option& option) { return option.names == "--device"; });
    return {"tune", "Find the placement with the lowest latency",
            plannedModelOption() + own + run + netOptions() + cutOptions(), tuneNet};
}

}  // namespace kerf
