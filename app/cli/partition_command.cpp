#include "app/cli/commands.h"
#include "app/cli/cut_report.h"
#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/partition/exports/cut_transformer.h"
#include "engine/partition/placement/edits.h"

namespace kerf {
namespace {

/// --pin and --cut-at.
void applyEdits(const Arguments& arguments, const Partitioner& net, Plan& plan) {
    const auto apply = [&](Edit edit) {
        if (!edit.note.empty()) printNote(edit.note);
        plan = std::move(edit.plan);
    };
    for (const std::string& pin : splitList(arguments.text("pin"), '#')) {
        const std::vector<std::string> sides = splitList(pin, '=');
        if (sides.size() != 2)
            throw UsageError(fmt::format("--pin takes POSITIONS=DEVICE, as in 0-3,5=cpu, not \"{}\"", pin));
        std::vector<NodeId> ops;
        for (const int position : withContext("--pin", [&] { return parsePositions(sides[0]); })) {
            require(position < net.graph().nodes.size(), "cannot pin position {}: the net has {}", position,
                    counted(net.graph().nodes.size(), "op"));
            ops.push_back(NodeId(position));
        }
        const std::string name = lowercase(sides[1]);
        const bool isInPlan =
            name == plan.target.name || std::ranges::count(plan.otherTargets, name, &Target::name) > 0;
        apply(pinOps(net, plan, ops, isInPlan ? plan.targetNamed(name) : findTarget(sides[1])));
    }
    for (const std::string& name : splitList(arguments.text("cut-at"), ','))
        apply(cutAtEdge(net, plan, tensorNamed(net.graph(), name)));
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

Json blockersJson(const std::vector<Blocker>& blockers) {
    Json json = Json::array();
    for (const Blocker& blocker : blockers) {
        json.push_back({{"text", blocker.text},
                        {"ops", blocker.ops},
                        {"groups_after", blocker.after.groups.size()},
                        {"boundary_bytes_after", wholeNumber(blocker.after.boundaryBytes.value)},
                        {"estimated_ms_after", blocker.after.time.count()}});
    }
    return json;
}

void report(const Arguments& arguments, const CutTransformer& transformer, const Partition& partition,
            const CutSummary& summary, std::optional<Milliseconds> recut, const std::vector<Path>& saved) {
    const std::vector<Blocker> blockers = rankBlockers(transformer.partitioner(), partition.plan, arguments.progress());
    if (arguments.has("json")) {
        const CutTransformer::Timings& timings = transformer.timings();
        Json json = cutJson(partition, summary);
        json["blockers"] = blockersJson(blockers);
        if (const std::optional<std::string> failure = exceededLimit(arguments, summary)) json["error"] = *failure;
        json["timings_ms"] = {
            {"ssa", timings.ssa.count()}, {"shapes", timings.shapes.count()}, {"cut", timings.cut.count()}};
        if (recut) json["timings_ms"]["recut"] = recut->count();
        json["saved"] = saved;
        return printJson(json);
    }
    for (const TransformSubgraph& group :
         arguments.has("verbose") ? partition.cut.groups : std::span<const TransformSubgraph>()) {
        fmt::print("{}\n", describe(group, *partition.model.graph));
    }
    printCut(partition, summary);
    constexpr size_t shownBlockers = 5;
    for (size_t rank = 0; rank < std::min(blockers.size(), shownBlockers); ++rank) {
        fmt::print("{}{}. {}\n", rank == 0 ? "\n" : "", rank + 1, printable(blockers[rank].text));
    }
    printSaved(saved);
}

std::vector<Path> writeExports(const Arguments& arguments, const Partition& partition) {
    const auto pathFor = [&](const std::string& option) {
        return arguments.has(option) ? outputFrom(arguments, option, partition.model) : Path();
    };
    const Path config = pathFor("save-config");
    const Path dump = pathFor("dump");
    std::vector<Path> saved = writeCutExports(arguments, partition);
    if (arguments.has("save-config")) {
        exportAOTConfig(partition, config);
        saved.insert(saved.end(), {config, blockedPositionsPath(config)});
    }
    if (arguments.has("dump")) {
        requireNoModelAt({dump}, true);  // An earlier dump is itself a net as text.
        writeFile(saved.emplace_back(dump), CutTransformer::dumpNet(partition.model, *partition.shapes));
    }
    return saved;
}

int partitionNet(const Arguments& arguments) {
    auto [model, plan] = plannedNetFrom(arguments);
    const CutTransformer transformer(std::move(model), std::move(plan), arguments.progress());
    const Partitioner& net = transformer.partitioner();
    Partition partition = transformer.partition();
    const bool isEdited = arguments.has("pin") || arguments.has("cut-at");
    const Stopwatch watch;
    if (isEdited) {
        applyEdits(arguments, net, partition.plan);
        partition.cut = net.cut(partition.plan);
    }
    const CutSummary summary = net.summarize(partition.plan, partition.cut);
    const std::optional<Milliseconds> recut = isEdited ? std::optional(watch.elapsed()) : std::nullopt;
    report(arguments, transformer, partition, summary, recut, writeExports(arguments, partition));

    if (const std::optional<std::string> failure = exceededLimit(arguments, summary)) throw FailedCheck(*failure);
    return 0;
}

}  // namespace

Command partitionCommand() {
    const Options own = {{"-o,--output", "DIR", "Write the cut net, each part and manifest.json there"},
                         {"--pin", "PINS", "Put ops on a device, as in '0-3,5=cpu#7=dnnl'"},
                         {"--cut-at", "TENSORS", "Start a new group at the readers of these tensors"},
                         {"--max-groups", "N", "Fail if there are more groups"},
                         {"--max-fallbacks", "N", "Fail if more ops are off the target"},
                         {"-v,--verbose", "", "List the ops, inputs and outputs of each group"},
                         {"--dump", "FILE", "Save the net as text, with its shapes and op indexes"},
                         {"--save-config", "FILE", "Save the AOTConfig, and the positions on the CPU beside it"}};
    return {"partition", "Cut a net between the CPU and a target, and say why each op is where it is",
            plannedModelOption() + netOptions() + cutOptions() + own + cutExportOptions(), partitionNet};
}

}  // namespace kerf
