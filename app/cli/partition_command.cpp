#include "app/cli/commands.h"
#include "app/cli/cut_report.h"
#include "engine/api/partition.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

CutEdits editsFrom(const Arguments& arguments) {
    return {.allowedTypes = arguments.list("allow"),
            .unpinnedOps = arguments.list("unpin", '#'),
            .pins = arguments.assignments("pin", '#'),
            .uncutTensors = arguments.list("uncut"),
            .cutTensors = arguments.list("cut-at"),
            .mergedGroups = withContext("--merge", [&] { return parsePositions(arguments.text("merge")); })};
}

/// Which of --max-groups and --max-fallbacks the cut exceeds, if any.
std::optional<std::string> exceededLimit(const Arguments& arguments, const CutSummary& summary) {
    for (const auto& [noun, count] :
         {std::pair<std::string, int64_t>("group", std::ssize(summary.groups)), {"fallback", summary.fallbacks}}) {
        const std::string option = "max-" + noun + "s";
        if (count > arguments.number(option, count))
            return fmt::format("the cut has {}, and --{} is {}", counted(count, noun), option, arguments.text(option));
    }
    return std::nullopt;
}

void printReport(const Snapshot& snapshot, const std::vector<Blocker>& blockers, bool isVerbose) {
    for (const TransformSubgraph& group : isVerbose ? snapshot.cut->groups : std::span<const TransformSubgraph>())
        fmt::print("{}\n", describe(group, snapshot.graph()));
    printCut(snapshot);
    constexpr size_t shownBlockers = 5;
    for (size_t rank = 0; rank < std::min(blockers.size(), shownBlockers); ++rank)
        fmt::print("{}{}. {}\n", rank == 0 ? "\n" : "", rank + 1, printable(blockers[rank].text));
}

int partition(const Arguments& arguments) {
    const CutEdits edits = editsFrom(arguments);
    SnapshotPtr snapshot = openFrom(arguments, openOptionsFrom(arguments));
    Json timings = toJson(snapshot->timings);
    if (edits != CutEdits()) {
        const Stopwatch watch;
        snapshot = std::make_shared<const Snapshot>(editCut(*snapshot, edits, arguments.progress()));
        timings["recut"] = watch.elapsed().count();
        printNotes(snapshot->notes);
    }
    const std::vector<Path> saved = writeCutExports(arguments, *snapshot);
    const std::vector<Blocker> blockers = rankBlockers(snapshot->partitioner, snapshot->plan, arguments.progress());
    const auto json = [&] {
        Json report = cutJson(*snapshot);
        report.update({{"blockers", toJson(blockers)}, {"timings_ms", timings}, {"saved", saved}});
        return report;
    };
    const auto printText = [&] {
        printReport(*snapshot, blockers, arguments.has("verbose"));
        printSaved(saved);
    };
    return printResult(arguments, json, printText, exceededLimit(arguments, snapshot->summary));
}

}  // namespace

Command partitionCommand() {
    const Options own = {
        {"-o,--output", "DIR", "Write the cut net, each part and manifest.json there"},
        {"--pin", "PINS", "Put ops on a device, as in '0-3,5=cpu#head=dnnl#pool1..fc6=cpu'"},
        {"--unpin", "OPS", "Remove a plan's pins from these ops, as in '0-3#head'"},
        {"--allow", "TYPES", "Lift a plan's block on these op types, or else assume that the target takes them"},
        {"--cut-at", "TENSORS", "Start a new group at the readers of these tensors"},
        {"--uncut", "TENSORS", "Remove a plan's cuts at these tensors"},
        {"--merge", "GROUPS", "Make one group of these, as in 0-2,4"},
        {"--max-groups", "N", "Fail if there are more groups"},
        {"--max-fallbacks", "N", "Fail if more ops are off the target"},
        {"-v,--verbose", "", "List the ops, inputs and outputs of each group"},
        {"--dump", "FILE", "Save the net as text, with its shapes and op indexes"},
        {"--save-config", "FILE", "Save the AOTConfig, and the positions on the CPU beside it"}};
    return {"partition", "Cut a net between the CPU and a target, and say why each op is where it is",
            plannedModelOption() + netOptions() + cutOptions() + own + cutExportOptions(), partition};
}

}  // namespace kerf
