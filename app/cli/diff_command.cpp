#include "app/cli/commands.h"
#include "app/cli/verification_report.h"
#include "app/options/net_options.h"
#include "engine/base/text.h"
#include "engine/runtime/sample_inputs.h"
#include "engine/transform/diff.h"

namespace kerf {
namespace {

/// A hint may name an input of either net.
ShapesPtr shapesOf(const Model& model, const Model& other, const ShapeHints& hints, const Progress& progress) {
    const std::vector<ValueId>& inputs = model.graph->inputs;
    ShapeHints own = hints;
    for (size_t i = 0; i < other.graph->inputs.size(); ++i) {
        const std::string& name = other.graph->values[other.graph->inputs[i]].source;
        if (!hints.contains(name) || model.graph->findValue(name) != noValue) continue;
        own.erase(name);
        if (i < inputs.size()) own.emplace(model.graph->values[inputs[i]].source, hints.at(name));
    }
    return inferShapes(model.graph, own, {}, progress);
}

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

std::optional<Divergence> runBoth(const Shapes& before, const GraphPtr& after, const Arguments& arguments) {
    const RunOptions options = runOptionsFrom(arguments);
    const RunSide first{
        before.graph, scheduleOn(*before.graph, openDevice(arguments.text("against", "cpu"))), {options.threads}};
    const RunSide second{after, scheduleOn(*after, openDevice(arguments.text("device", "cpu"))), options};
    return firstDivergence(first, second, arguments.has("inputs") ? givenInputsFrom(arguments) : drawInputs(before),
                           toleranceFrom(arguments), arguments.progress());
}

int diffTwo(const Arguments& arguments) {
    const bool comparesDevices = arguments.has("device") || arguments.has("against") || arguments.has("precision");
    if (!arguments.has("other") && !comparesDevices)
        throw UsageError("give a second net, or a --device to compare with");
    const Model before = loadModelFrom(arguments);
    const Model after = arguments.has("other")
                            ? loadModelFrom(arguments.text("other"), arguments.text("other-init"), arguments.progress())
                            : before;
    const ShapeHints hints = shapeHintsFrom(arguments, givenInputsFrom(arguments));
    const ShapesPtr shapes = shapesOf(before, after, hints, arguments.progress());
    const NetDiff diff = diffNets(*shapes, *shapesOf(after, before, hints, arguments.progress()), arguments.progress());
    if (!arguments.has("json") && arguments.has("other")) printDiff(diff, *before.graph, *after.graph);

    const bool runs = comparesDevices || arguments.has("inputs") || arguments.has("run");
    const std::optional<Divergence> divergence = runs ? runBoth(*shapes, after.graph, arguments) : std::nullopt;
    if (arguments.has("json")) {
        Json json = toJson(diff, *before.graph, *after.graph);
        if (runs) json["divergence"] = nullptr;
        if (divergence) {
            json["divergence"] = {{"tensor", before.graph->values[divergence->before].name},
                                  {"other", after.graph->values[divergence->after].name},
                                  {"message", divergence->message}};
        }
        printJson(json);
    } else if (runs) {
        fmt::print("{}\n", divergence ? printable(divergence->message) : "Every tensor that the two share agrees");
    }
    return arguments.has("check") && (runs ? divergence.has_value() : !diff.isEmpty()) ? 1 : 0;
}

}  // namespace

Command diffCommand() {
    const Options own = {{"other", "OTHER", "The second net (default: the first, on another device)"},
                         {"--other-init", "FILE", "The second net's init net, where it is not beside it"},
                         {"--run", "", "Also run both, and name the first tensor where they part"},
                         {"--against", "DEVICE", "Where the first net runs (default: cpu); --device is for the second"},
                         {"--tolerance", "SHARE", "How far an element may be off, as a share of its tensor's largest"},
                         {"--check", "", "Exit with 1 if they differ; with a run, only if tensors do"}};
    return {"diff", "Compare two nets by structure, or two runs tensor by tensor",
            modelOption() + own + runOptions() + netOptions(), diffTwo};
}

}  // namespace kerf
