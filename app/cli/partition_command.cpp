#include "app/cli/commands.h"
#include "app/cli/cut_report.h"
#include "engine/base/text.h"
#include "engine/partition/cut_transformer.h"
#include "engine/partition/edits.h"

namespace kerf {
namespace {

/// --pin and --cut-at.
void applyEdits(const Arguments& arguments, const Partitioner& net, Plan& plan) {
    const auto apply = [&](Edit edit) {
        if (!edit.note.empty()) fmt::print(stderr, "note: {}\n", printable(edit.note));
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
    for (const std::string& name : splitList(arguments.text("cut-at"), ',')) {
        const ValueId value = net.graph().findValue(name);
        require(value != noValue, "the net has no tensor \"{}\"", name);
        apply(cutAtEdge(net, plan, value));
    }
}

Json blockersJson(const std::vector<Blocker>& blockers) {
    Json json = Json::array();
    for (const Blocker& blocker : blockers) {
        json.push_back({{"text", blocker.text},
                        {"ops", blocker.ops},
                        {"groups_after", blocker.after.groups.size()},
                        {"boundary_bytes_after", int64_t(blocker.after.boundaryBytes.value)},
                        {"estimated_ms_after", blocker.after.time.count()}});
    }
    return json;
}

void report(const Arguments& arguments, const CutTransformer& transformer, const Partition& partition,
            const CutSummary& summary, std::optional<Milliseconds> recut) {
    const std::vector<Blocker> blockers = rankBlockers(transformer.partitioner(), partition.plan);
    if (arguments.has("json")) {
        const CutTransformer::Timings& timings = transformer.timings();
        Json json = cutJson(partition, summary);
        json["blockers"] = blockersJson(blockers);
        json["timings_ms"] = {
            {"ssa", timings.ssa.count()}, {"shapes", timings.shapes.count()}, {"cut", timings.cut.count()}};
        if (recut) json["timings_ms"]["recut"] = recut->count();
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
}

int partitionNet(const Arguments& arguments) {
    auto [model, plan] = plannedNetFrom(arguments);
    const CutTransformer transformer(std::move(model), std::move(plan));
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
    writeCutExports(arguments, partition);
    if (arguments.has("save-config")) exportAOTConfig(partition, arguments.text("save-config"));
    if (arguments.has("dump"))
        writeFile(arguments.text("dump"), CutTransformer::dumpNet(partition.model, *partition.shapes));
    report(arguments, transformer, partition, summary, recut);

    const int64_t groups = summary.groups.size();
    require(groups <= arguments.number("max-groups", groups), "the cut has {}, and --max-groups is {}",
            counted(groups, "group"), arguments.text("max-groups"));
    require(summary.fallbacks <= arguments.number("max-fallbacks", summary.fallbacks),
            "the cut has {}, and --max-fallbacks is {}", counted(summary.fallbacks, "fallback"),
            arguments.text("max-fallbacks"));
    return 0;
}

/// "8000000", "8e6", "512 MB" or "2GiB".
int64_t parseBytes(const std::string& text) {
    const std::map<std::string, double> units = {{"", 1},         {"b", 1},        {"k", 1e3},     {"kb", 1e3},
                                                 {"m", 1e6},      {"mb", 1e6},     {"g", 1e9},     {"gb", 1e9},
                                                 {"kib", 0x1p10}, {"mib", 0x1p20}, {"gib", 0x1p30}};
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    const auto unit = units.find(lowercase(trimmed(end)));
    const double bytes = unit == units.end() ? 0 : number * unit->second;
    if (!(bytes >= 1 && bytes < 0x1p62))
        throw UsageError(fmt::format("--memory takes a size such as 500000000, 512MB or 2GiB, not \"{}\"", text));
    return int64_t(bytes);
}

int splitNet(const Arguments& arguments) {
    const int64_t memory = arguments.has("memory") ? parseBytes(arguments.text("memory")) : 0;
    if (arguments.number("parts") < 1) throw UsageError("--parts must be at least 1");
    auto [model, plan] = plannedNetFrom(arguments);
    plan.pipeline = {int(std::min<int64_t>(arguments.number("parts"), INT32_MAX)), memory};
    if (!arguments.has("target") && plan.target == Plan().target) plan.setTarget(findTarget("cpu"));
    const CutTransformer transformer(std::move(model), std::move(plan));
    const Partition& partition = transformer.partition();
    const CutSummary summary = transformer.partitioner().summarize(partition.plan, partition.cut);
    if (std::ranges::any_of(summary.groups, [](const GroupSummary& group) { return !group.memoryBytes.exact; })) {
        fmt::print(stderr, "warning: some shapes have no bound, so times and memory are too low; see `kerf inspect`\n");
    }
    writeCutExports(arguments, partition);
    arguments.has("json") ? printJson(cutJson(partition, summary)) : printCut(partition, summary);
    return 0;
}

int listTargets(const Arguments& arguments) {
    if (arguments.has("name") && !arguments.has("json")) {
        fmt::print("{}", targetText(findTarget(arguments.text("name"))));
        return 0;
    }
    Json json = Json::array();
    std::vector<std::vector<std::string>> rows{{"Target", "Device type", "Description"}};
    for (const std::string& name : arguments.has("name") ? std::vector{arguments.text("name")} : targetNames()) {
        const Target target = findTarget(name);
        json.push_back({{"name", target.name},
                        {"device_type", toString(target.deviceType)},
                        {"description", target.description},
                        {"sources", target.sources}});
        rows.push_back({target.name, std::string(toString(target.deviceType)), target.description});
    }
    arguments.has("json") ? printJson({{"targets", json}}) : printTable("lll", rows);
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

Command splitCommand() {
    const Options own = {{"--parts", "N", "The number of stages", true},
                         {"--memory", "BYTES", "The most that a stage may hold, as in 512MB"},
                         {"-o,--output", "DIR", "Write each part and manifest.json there"}};
    return {"split", "Divide a net into pipeline stages of equal time",
            plannedModelOption() + own + netOptions() + cutOptions() + cutExportOptions(), splitNet};
}

Command targetsCommand() {
    return {"targets",
            "List the built-in targets, or print one as a rule file",
            {{"name", "NAME|FILE", "The target to print"}},
            listTargets};
}

}  // namespace kerf
