#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/verify_options.h"
#include "app/options/cut_options.h"
#include "engine/api/diff.h"
#include "engine/api/save.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

void printDiff(const NetDiff& diff, const Graph& before, const Graph& after) {
    if (diff.isEmpty()) return fmt::print("The nets have the same ops, attributes, shapes and weights\n");
    for (const std::string& line : diff.interface) fmt::print("! {}\n", printable(line));
    for (const OpChange& change : diff.changes) {
        const char mark = change.before == noNode ? '+' : change.after == noNode ? '-' : '~';
        fmt::print("{} {}\n", mark,
                   printable(change.before == noNode ? after.describe(change.after) : before.describe(change.before)));
        for (const std::string& detail : change.details) fmt::print("    {}\n", printable(detail));
    }
    const auto count = [&](OpChange::Kind kind) { return std::ranges::count(diff.changes, kind, &OpChange::kind); };
    fmt::print("\n{} added, {} removed, {} changed\n", counted(count(OpChange::Kind::Added), "op"),
               count(OpChange::Kind::Removed), count(OpChange::Kind::Changed));
}

/// Whether the options ask for a run.
bool checkUsage(const Arguments& arguments) {
    const bool comparesDevices =
        arguments.has("device") || arguments.has("against") || arguments.has("precision") || hasCutOptions(arguments);
    if (arguments.has("other")) {
        arguments.refuseAll(cutOptions(), "with a second net");
        if (hasCutOptions(arguments)) throw UsageError("a plan cannot be compared with a second net");
    } else {
        if (!comparesDevices) throw UsageError("give a second net, or a --device to compare with");
        arguments.refuse({"other-init"}, "without a second net");
    }
    if (arguments.has("inputs") && !hasCutOptions(arguments))
        arguments.refuse({"max-batch", "max-seq"}, "with --inputs, which give the sizes");
    const bool runs = comparesDevices || arguments.has("inputs") || arguments.has("run");
    if (!runs) arguments.refuse({"tolerance", "strict", "threads", "max-batch", "max-seq"}, "without --run");
    return runs;
}

DiffRequest requestFrom(const Arguments& arguments) {
    DiffRequest request{.options = runOptionsFrom(arguments), .tolerance = toleranceFrom(arguments)};
    const auto allOn = [&](const Model& model, const std::string& option) {
        return scheduleOn(*model.graph, openDevice(arguments.text(option, hostDevice)));
    };
    NamedTensors inputs;
    if (hasCutOptions(arguments)) {
        const auto [snapshot, settings] = openToRun(arguments);
        Notes notes;
        inputs = settings.inputs;
        request.before = request.after = snapshot->model;
        request.inputs = {.shapes = snapshot->plan.shapes, .bounds = snapshot->plan.bounds()};
        request.afterSchedule = scheduleFor(*snapshot, settings, &notes);
        printNotes(notes);
    } else {
        inputs = givenInputsFrom(arguments);
        request.before = loadModelFrom(arguments);
        request.after = arguments.has("other") ? loadModelFrom(arguments, "other", "other-init") : request.before;
        request.inputs = {.shapes = givenShapesFrom(arguments).with(inputs), .bounds = boundsFrom(arguments)};
        request.afterSchedule = allOn(request.after, "device");
        requireUsedPrecision(request.afterSchedule, request.options.precision);
    }
    request.beforeSchedule = allOn(request.before, "against");
    if (arguments.has("inputs")) request.inputs.samples = {inputs};
    return request;
}

int diffTwo(const Arguments& arguments) {
    const bool wantsRuns = checkUsage(arguments);
    const DiffRequest request = requestFrom(arguments);
    DiffResult result = compareStructure(request, arguments.progress());
    // Before the runs, which may fail.
    if (!arguments.has("json") && arguments.has("other"))
        printDiff(result.structure, *request.before.graph, *request.after.graph);
    if (wantsRuns) result.runs = compareRuns(request, &result.structure, arguments.progress());
    const auto printRuns = [&] {
        if (result.runs) fmt::print("{}\n", printable(toString(*result.runs)));
    };
    printResult(
        arguments, [&] { return toJson(result); }, printRuns,
        result.runs && arguments.has("strict") ? strictFailure(result.runs->verdict) : std::nullopt);
    return (arguments.has("check") || arguments.has("strict")) && result.showsDifference() ? 1 : 0;
}

}  // namespace

Command diffCommand() {
    const Options own = {{"other", "OTHER", "The second net (default: the first, on another device)"},
                         {"--other-init", "FILE", "The second net's init net, where it is not beside it"},
                         {"--run", "", "Also run both, and name the first tensor where they part"},
                         {"--against", "DEVICE", "Where the first net runs (default: cpu)"},
                         {"--check", "", "Exit with 1 if they differ, unless a run verifies that their tensors agree"}};
    Options run = runOptions();
    std::ranges::find(run, "--device", &Option::names)->help =
        "Where the second net runs: cpu (default), dnnl, cuda[:N] or opencl[:N]";
    return {"diff", "Compare two nets by structure, or two runs tensor by tensor",
            modelOption() + own + comparisonOptions() + run + netOptions() + cutOptions(), diffTwo};
}

}  // namespace kerf
