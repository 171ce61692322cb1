#include "app/cli/commands.h"
#include "app/cli/verification_report.h"
#include "app/options/net_options.h"
#include "engine/base/text.h"
#include "engine/transform/diff_runs.h"

namespace kerf {
namespace {

Json toJson(const NetDiff& diff, const Graph& before, const Graph& after) {
    Json json{{"added", Json::array()},
              {"removed", Json::array()},
              {"changed", Json::array()},
              {"interface", diff.interface},
              {"matched", before.nodes.size() - std::ranges::count(diff.afterOf, noNode)},
              {"same", diff.isEmpty()}};
    for (const OpChange& change : diff.changes) {
        const Graph& graph = change.before == noNode ? after : before;
        const NodeId node = change.before == noNode ? change.after : change.before;
        Json entry{{"name", graph.label(node)}, {"type", graph.nodes[node].type}};
        if (change.before != noNode) entry["before"] = int(change.before);
        if (change.after != noNode) entry["after"] = int(change.after);
        if (!change.details.empty()) entry["details"] = change.details;
        json[std::string(toString(change.kind))].push_back(entry);
    }
    return json;
}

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

RunDiff runBoth(const GraphPtr& before, const GraphPtr& after, const NetDiff* structure, SampleRequest request,
                const Arguments& arguments) {
    const Schedule schedule = scheduleOn(*after, openDevice(arguments.text("device", "cpu")));
    const RunSide second{after, schedule, runOptionsFrom(arguments, schedule)};
    const RunSide first{
        before, scheduleOn(*before, openDevice(arguments.text("against", "cpu"))), {second.options.threads}};
    return diffRuns(first, second, structure, std::move(request), toleranceFrom(arguments), arguments.progress());
}

void addRunsTo(Json& json, const RunDiff& runs, const Graph& before, const Graph& after) {
    json["verification"] = toJson(runs.verdict);
    json["divergence"] = nullptr;
    if (!runs.divergence) return;
    json["divergence"] = {{"tensor", before.values[runs.divergence->before].name},
                          {"other", after.values[runs.divergence->after].name},
                          {"message", runs.verdict.reason}};
}

/// Whether the options ask for a run.
bool checkUsage(const Arguments& arguments) {
    const bool comparesDevices = arguments.has("device") || arguments.has("against") || arguments.has("precision");
    if (!arguments.has("other") && !comparesDevices)
        throw UsageError("give a second net, or a --device to compare with");
    if (!arguments.has("other")) arguments.refuse({"other-init"}, "without a second net");
    if (arguments.has("inputs")) arguments.refuse({"max-batch", "max-seq"}, "with --inputs, which give the sizes");
    const bool runs = comparesDevices || arguments.has("inputs") || arguments.has("run");
    if (!runs) arguments.refuse({"tolerance", "strict", "threads", "max-batch", "max-seq"}, "without --run");
    return runs;
}

int diffTwo(const Arguments& arguments) {
    const bool wantsRuns = checkUsage(arguments);
    const bool hasTwoNets = arguments.has("other");
    const NamedTensors inputs = givenInputsFrom(arguments);
    const Model before = loadModelFrom(arguments);
    const Model after = hasTwoNets
                            ? loadModelFrom(arguments.text("other"), arguments.text("other-init"), arguments.progress())
                            : before;
    const Graph& a = *before.graph;
    const Graph& b = *after.graph;
    // The second net takes the given inputs in its own float type.
    ShapeHints hints = shapeHintsFrom(arguments, inputs);
    SampleRequest request{.shapes = hintsFor(a, b, hints), .bounds = boundsFrom(arguments)};
    if (arguments.has("inputs")) request.samples = {inputs};
    for (auto& [name, type] : hints) type.dtype = isFloat(type.dtype) ? DType::Unknown : type.dtype;
    const NetDiff diff = diffNets(
        *inferShapes(before.graph, request.shapes, {}, arguments.progress()),
        *inferShapes(after.graph, hasTwoNets ? hintsFor(b, a, hints) : request.shapes, {}, arguments.progress()),
        arguments.progress());
    std::optional<RunDiff> runs;
    if (!arguments.has("json") && hasTwoNets) printDiff(diff, a, b);
    if (wantsRuns)
        runs = runBoth(withFedWeightsAsInputs(before, inputs).graph, withFedWeightsAsInputs(after, inputs).graph,
                       hasTwoNets ? &diff : nullptr, std::move(request), arguments);

    const std::optional<std::string> failure = runs ? strictFailure(arguments, runs->verdict) : std::nullopt;
    if (arguments.has("json")) {
        Json json = toJson(diff, a, b);
        if (runs) addRunsTo(json, *runs, a, b);
        if (failure) json["error"] = *failure;
        printJson(json);
    } else if (runs) {
        fmt::print("{}\n", printable(toString(*runs)));
    }
    if (failure) throw FailedCheck(*failure);
    // Only runs that verify everything show that nets of different structure give the same answers.
    const bool hasPassed = runs && runs->verdict.outcome == Verdict::Outcome::Passed;
    const bool differ = (runs && runs->divergence) || (!hasPassed && !diff.isEmpty());
    return (arguments.has("check") || arguments.has("strict")) && differ ? 1 : 0;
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
            modelOption() + own + comparisonOptions() + run + netOptions(), diffTwo};
}

}  // namespace kerf
