#include "app/cli/commands.h"
#include "app/cli/cut_report.h"
#include "engine/api/save.h"
#include "engine/api/tune.h"

namespace kerf {
namespace {

void printTrials(const std::vector<TuneTrial>& trials) {
    Rows rows{{"Placement", "Groups", "Predicted ms", "Measured ms"}};
    for (const TuneTrial& trial : trials) {
        rows.push_back({trial.name, std::to_string(trial.groups), fmt::format("{:.3f}", trial.predicted.count()),
                        trial.measured ? fmt::format("{:.3f}", trial.measured->count()) : "not run"});
    }
    printTable("lrrr", rows);
}

/// --devices, and the devices of --profiles.
void addDevices(const Arguments& arguments, const GraphPtr& graph, TuneOptions& options) {
    for (const std::string& name : arguments.list("devices")) options.devices.push_back(findTarget(name));
    for (const std::string& entry : arguments.list("profiles")) {
        std::error_code missing;
        const size_t sign = std::filesystem::exists(entry, missing) ? std::string::npos : entry.find('=');
        printWarnings(sign == std::string::npos
                          ? addProfile(options, graph, entry)
                          : addProfile(options, graph, entry.substr(sign + 1), entry.substr(0, sign)));
    }
    if (options.devices.size() < 2) throw UsageError("tuning needs two devices or more, as in --devices cpu,dnnl");
}

int tune(const Arguments& arguments) {
    if (arguments.has("estimate")) arguments.refuse({"threads", "precision"}, "with --estimate, which runs nothing");
    OpenOptions opening = openOptionsFrom(arguments);
    opening.pipeline = Pipeline();
    TuneOptions options{
        .run = runOptionsFrom(arguments), .inputs = opening.inputs, .measure = !arguments.has("estimate")};
    const SnapshotPtr base = openFrom(arguments, opening);
    addDevices(arguments, base->model.graph, options);
    if (options.profiles.size() == options.devices.size())
        arguments.refuse({"threads", "precision"}, "where every device has a profile, since nothing is run");
    if (std::ranges::count(options.devices, base->plan.target.name, &Target::name) == 0)
        arguments.refuse({"target"}, "unless it is one of the devices");

    const Snapshot tuned = tuneNet(*base, options, arguments.progress());
    printNotes(tuned.tuning->notes);
    const Saved saved = exportCut(tuned, {.plan = arguments.text("output")});
    const auto printText = [&] {
        printCut(tuned);
        fmt::print("\n");
        printTrials(tuned.tuning->trials);
        printSaved(saved.paths);
    };
    return printResult(arguments, [&] { return tuningJson(tuned); }, printText);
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
            plannedModelOption() + own + run + netOptions() + cutOptions(), tune};
}

}  // namespace kerf
