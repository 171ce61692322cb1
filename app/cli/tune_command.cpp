#include "app/cli/commands.h"
#include "app/cli/cut_report.h"
#include "engine/api/profile_io.h"
#include "engine/base/text.h"
#include "engine/partition/exports/cut_transformer.h"
#include "engine/partition/tuning/tune.h"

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

/// The device that ran the most ops, the CPU only if it ran all. ONNX Runtime's providers go by their short names.
std::string deviceNamedIn(const Profile& profile) {
    std::map<std::string, int> counts;
    for (const OpTime& op : profile.ops) {
        const std::string name = lowercase(op.device.substr(0, op.device.find("ExecutionProvider")));
        if (!name.empty() && name != "cpu") ++counts[name];
    }
    const auto most = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    return most == counts.end() ? "cpu" : most->first;
}

/// --devices, and the devices of --profiles.
void addDevices(const Arguments& arguments, const GraphPtr& graph, TuneOptions& options) {
    for (const std::string& name : splitList(arguments.text("devices"), ','))
        options.devices.push_back(findTarget(name));
    for (const std::string& entry : splitList(arguments.text("profiles"), ',')) {
        std::error_code missing;
        const size_t sign = std::filesystem::exists(entry, missing) ? std::string::npos : entry.find('=');
        Profile profile = loadProfile(sign == std::string::npos ? entry : entry.substr(sign + 1), graph);
        const std::string name = sign == std::string::npos ? deviceNamedIn(profile) : lowercase(entry.substr(0, sign));
        const auto listed = std::ranges::find(options.devices, name, &Target::name);
        const Target device =
            listed == options.devices.end() ? withContext(entry, [&] { return findTarget(name); }) : *listed;
        if (listed == options.devices.end()) options.devices.push_back(device);
        if (!profile.unmatched.empty()) {
            printWarning(
                fmt::format("{} has {} for no op of the net", entry, counted(profile.unmatched.size(), "step")));
        }
        require(options.profiles.emplace(device.name, std::move(profile)).second,
                "two profiles are of {}; name their devices, as in dnnl=FILE", device.name);
    }
    if (options.devices.size() < 2) throw UsageError("tuning needs two devices or more, as in --devices cpu,dnnl");
}

int tuneNet(const Arguments& arguments) {
    if (arguments.has("estimate")) arguments.refuse({"threads", "precision"}, "with --estimate, which runs nothing");
    TuneOptions options{
        .run = runOptionsFrom(arguments), .inputs = givenInputsFrom(arguments), .measure = !arguments.has("estimate")};
    auto [model, plan] = plannedNetFrom(arguments, options.inputs);
    addDevices(arguments, model.graph, options);
    if (options.profiles.size() == options.devices.size())
        arguments.refuse({"threads", "precision"}, "where every device has a profile, since nothing is run");
    const auto isTarget = [&](const Target& device) { return device.name == plan.target.name; };
    if (std::ranges::none_of(options.devices, isTarget))
        arguments.refuse({"target"}, "unless it is one of the devices");
    plan.pipeline = {};
    const CutTransformer transformer(std::move(model), std::move(plan), arguments.progress());
    const Partitioner& net = transformer.partitioner();
    Partition partition = transformer.partition();

    const TuneResult result = tunePlacement(net, partition.plan, options, arguments.progress());
    for (const std::string& note : result.notes) printNote(note);
    if (arguments.has("output")) savePlan(result.plan, outputFrom(arguments, "output", partition.model));
    partition.plan = result.plan;
    partition.cut = net.cut(result.plan);
    const CutSummary summary = net.summarize(result.plan, partition.cut);
    if (!arguments.has("json")) {
        printCut(partition, summary);
        fmt::print("\n");
        printTrials(result.trials);
        if (arguments.has("output")) printSaved({arguments.text("output")});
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
    const Options own = {{"--devices", "A,B", "Devices, targets or rule files to choose among"},
                         {"--profiles", "FILES", "Take costs from saved profiles, as in a.kprofile,cuda=b.json"},
                         {"-o,--output", "PLAN", "Save the winner as a plan"},
                         {"--estimate", "", "Run nothing, and use roofline estimates for every device"}};
    Options run = runOptions();
    std::erase_if(run, [](const Option& option) { return option.names == "--device"; });
    return {"tune", "Find the placement with the lowest latency",
            plannedModelOption() + own + run + netOptions() + cutOptions(), tuneNet};
}

}  // namespace kerf
