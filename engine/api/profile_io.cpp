#include "engine/api/profile_io.h"

#include <cfloat>
#include <climits>

#include "engine/base/format_version.h"
#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/profile_importer.h"

namespace kerf {
namespace {

constexpr int fileVersion = 1;
constexpr std::array<std::string_view, 3> kindNames = {"compute", "copy", "layout"};

/// Quoted, and never taken by a spreadsheet for a formula.
std::string csvCell(std::string_view text) {
    std::string cell = trimmed(text).find_first_of("=+-@") == 0 ? "\"'" : "\"";
    for (const char letter : printable(text)) cell.append(letter == '"' ? 2 : 1, letter);
    return cell + '"';
}

std::string csvText(const Profile& profile) {
    const auto amountCell = [](std::optional<double> amount) { return amount ? fmt::format("{:.0f}", *amount) : ""; };
    std::string text = "position,name,type,device,calls,ms,flops,bytes\n";
    for (const OpTime& op : profile.ops) {
        text += fmt::format("{},{},{},{},1,{:.6f},{},{}\n", int(op.node), csvCell(op.name), csvCell(op.type),
                            csvCell(op.device), op.time.count(), amountCell(op.flops), amountCell(op.bytes));
    }
    for (const TimedStep& step : profile.steps) {
        if (step.kind != Step::Kind::Compute) {
            text += fmt::format(",{},({}),{},1,{:.6f},0,{}\n", csvCell(step.label), kindNames[size_t(step.kind)],
                                csvCell(step.device), step.time.count(), step.bytes);
        } else if (step.nodes.empty()) {
            text += fmt::format(",{},(unplaced),{},1,{:.6f},,\n", csvCell(step.label), csvCell(step.device),
                                step.time.count());
        }
    }
    for (const NestedOpTime& op : profile.nested) {
        text +=
            fmt::format(",{},{},(nested),{},{:.6f},,\n", csvCell(op.name), csvCell(op.type), op.calls, op.time.count());
    }
    return text;
}

/// The steps end to end, with a lane for each device.
std::string traceText(const Profile& profile) {
    Json events = Json::array();
    std::map<std::string, int> lanes;
    double microseconds = 0;
    for (const TimedStep& step : profile.steps) {
        const auto [lane, isNew] = lanes.emplace(step.device, int(lanes.size()) + 1);
        if (isNew)
            events.push_back({{"ph", "M"},
                              {"name", "thread_name"},
                              {"pid", 1},
                              {"tid", lane->second},
                              {"args", {{"name", step.device}}}});
        Json ops = Json::array();
        for (const auto& [node, share] : step.nodes) ops.push_back(profile.ops[node].name);
        events.push_back({{"ph", "X"},
                          {"name", step.label},
                          {"cat", kindNames[size_t(step.kind)]},
                          {"pid", 1},
                          {"tid", lane->second},
                          {"ts", microseconds},
                          {"dur", step.time.count() * 1000},
                          {"args", {{"ops", ops}, {"bytes", step.bytes}}}});
        microseconds += step.time.count() * 1000;
    }
    return jsonText({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

/// The node for each op of the file: the one at its position if that has its name and type, or else one that has.
std::vector<NodeId> matchOps(const Json& ops, const Graph& graph) {
    using Key = std::pair<std::string_view, std::string_view>;
    const auto keyOf = [&](size_t node) { return Key(graph.label(NodeId(node)), graph.nodes[node].type); };
    std::map<Key, NodeId> byKey;
    for (size_t node = 0; node < graph.nodes.size(); ++node) byKey.emplace(keyOf(node), NodeId(node));
    std::vector<NodeId> nodes;
    for (const Json& op : ops) {
        const Key key(op.at("name").get_ref<const std::string&>(), op.at("type").get_ref<const std::string&>());
        const size_t position = nodes.size();
        nodes.push_back(position < graph.nodes.size() && keyOf(position) == key ? NodeId(position)
                        : byKey.contains(key)                                   ? byKey.at(key)
                                                                                : noNode);
    }
    return nodes;
}

Milliseconds timeAt(const Json& object, const char* key) { return Milliseconds(amountAt(object, key)); }

/// `nodes` has the node for each op of the file.
TimedStep stepOf(const Json& entry, const std::vector<NodeId>& nodes) {
    RunningJob::checkCancelled();
    const std::string kindName = entry.at("kind");
    const auto* kind = std::ranges::find(kindNames, lowercase(kindName));
    require(kind != kindNames.end(), "a step is of the unknown kind \"{}\"", kindName);
    TimedStep step{.kind = Step::Kind(kind - kindNames.begin()),
                   .label = entry.at("label"),
                   .device = entry.at("device"),
                   .bytes = int64_t(amountAt(entry, "bytes")),
                   .time = timeAt(entry, "ms")};
    constexpr double wholeShare = 1 + 1e-6;
    for (size_t i = 0; i < entry.at("ops").size(); ++i) {
        const double op = entry.at("ops").at(i);
        const double share = entry.at("shares").at(i);
        require(op >= 0 && op < double(nodes.size()), "a step names op {} of {}", op, nodes.size());
        require(share >= 0 && share <= wholeShare, "a step gives op {} a share of {}", op, share);
        if (nodes[size_t(op)] != noNode) step.nodes.emplace_back(nodes[size_t(op)], share);
    }
    return step;
}

/// The shapes that a profile's conditions give for inputs that the net still has.
ShapeHints inputShapesIn(const Json& conditions, const Graph& graph) {
    const ShapeHints recorded = parseShapeHints(conditions.value("shapes", ""));
    ShapeHints shapes;
    for (const ValueId input : graph.inputs) {
        if (const auto found = recorded.find(graph.values[input].source); found != recorded.end())
            shapes.insert(*found);
    }
    return shapes;
}

Profile readOwnFile(const Json& json, const Graph& graph) {
    requireKnownVersion("profile", int64_t(amountAt(json, "kerf_profile")), fileVersion);
    Profile profile{.total = {timeAt(json, "total_ms"), timeAt(json, "p95_ms"), timeAt(json, "spread_ms"),
                              int(amountAt(json, "runs", INT_MAX))},
                    .setup = timeAt(json, "setup_ms"),
                    .ops = untimedOps(graph)};
    for (const auto& [key, text] : json.at("conditions").items()) profile.conditions.emplace_back(key, text);
    profile.inputShapes = inputShapesIn(json.at("conditions"), graph);
    for (const Json& op : json.at("nested_ops"))
        profile.nested.push_back({op.at("name"), op.at("type"), int64_t(amountAt(op, "calls")), timeAt(op, "ms")});

    const std::vector<NodeId> nodes = matchOps(json.at("ops"), graph);
    for (const Json& entry : json.at("steps")) profile.steps.push_back(stepOf(entry, nodes));
    for (size_t i = 0; i < nodes.size(); ++i) {
        if (nodes[i] == noNode) continue;
        const Json& entry = json.at("ops").at(i);
        OpTime& op = profile.ops[nodes[i]];
        op.device = entry.at("device");
        if (!entry.at("flops").is_null()) op.flops = amountAt(entry, "flops", DBL_MAX);
        if (!entry.at("bytes").is_null()) op.bytes = amountAt(entry, "bytes", DBL_MAX);
    }
    return profile;
}

bool isJson(std::string_view bytes) {
    const std::string_view text = trimmed(withoutByteOrderMark(bytes));
    // A binary ProfDAG opens with a line feed, a length that may be the code of a bracket, and another line feed.
    const bool mayBeBinary = bytes.size() > 2 && bytes[0] == '\n' && bytes[2] == '\n';
    return (text.starts_with('{') || text.starts_with('[') || text.starts_with('/')) &&
           (!mayBeBinary || Json::accept(text));
}

Profile importProfile(const ProfileImporter::File& file, const GraphPtr& graph, const ShapeHints& givenShapes) {
    if (file.json && file.json->contains("kerf_profile")) return readOwnFile(*file.json, *graph);
    for (const ProfileImporter* importer : Registry<ProfileImporter>::all()) {
        if (std::optional<Profile> profile = importer->read(file, graph, givenShapes)) return std::move(*profile);
    }
    fail("it is {}no profile of {}", file.json ? "JSON, but " : "", profileSources());
}

Profile readAnyProfile(std::string_view bytes, const GraphPtr& graph, const ShapeHints& givenShapes) {
    require(!trimmed(withoutByteOrderMark(bytes)).empty(), "it is empty");
    const std::optional<Json> json = isJson(bytes) ? std::optional(parseJson(bytes)) : std::nullopt;
    Profile profile =
        withJsonErrors([&] { return importProfile({bytes, json ? &*json : nullptr}, graph, givenShapes); });
    if (profile.ops.empty()) profile.ops = untimedOps(*inferShapes(graph, givenShapes));
    profile.inputShapes.insert(givenShapes.begin(), givenShapes.end());
    addStepTimes(profile.steps, profile.ops);
    for (const TimedStep& step : profile.steps) {
        if (step.kind == Step::Kind::Compute && step.nodes.empty())
            profile.unmatched.emplace_back(step.label, step.time);
    }
    // A net that only changes shapes computes nothing at all.
    const bool fitsAnOp = std::ranges::any_of(profile.steps, [](const TimedStep& step) { return !step.nodes.empty(); });
    require(fitsAnOp || profile.unmatched.empty(), "none of its entries matches an op of this net");
    return profile;
}

}  // namespace

Json toJson(const Profile& profile) {
    Json json{{"kerf_profile", fileVersion},
              {"total_ms", profile.total.median.count()},
              {"p95_ms", profile.total.p95.count()},
              {"spread_ms", profile.total.spread.count()},
              {"runs", profile.total.runs},
              {"setup_ms", profile.setup.count()},
              {"conditions", std::map(profile.conditions.begin(), profile.conditions.end())}};
    json["ops"] = json["steps"] = json["nested_ops"] = json["unmatched"] = Json::array();
    for (const OpTime& op : profile.ops) {
        json["ops"].push_back({{"name", op.name},
                               {"type", op.type},
                               {"device", op.device},
                               {"ms", op.time.count()},
                               {"flops", op.flops ? Json(*op.flops) : Json()},
                               {"bytes", op.bytes ? Json(*op.bytes) : Json()}});
    }
    for (const TimedStep& step : profile.steps) {
        Json& entry = json["steps"].emplace_back(Json{{"kind", kindNames[size_t(step.kind)]},
                                                      {"label", step.label},
                                                      {"device", step.device},
                                                      {"bytes", step.bytes},
                                                      {"ms", step.time.count()},
                                                      {"ops", Json::array()},
                                                      {"shares", Json::array()}});
        for (const auto& [node, share] : step.nodes) {
            entry["ops"].push_back(node);
            entry["shares"].push_back(share);
        }
    }
    for (const NestedOpTime& op : profile.nested) {
        json["nested_ops"].push_back(
            {{"name", op.name}, {"type", op.type}, {"calls", op.calls}, {"ms", op.time.count()}});
    }
    for (const auto& [name, time] : profile.unmatched)
        json["unmatched"].push_back({{"name", name}, {"ms", time.count()}});
    return json;
}

std::string profileText(const Profile& profile) { return jsonText(toJson(profile)); }

std::string profileSources() {
    std::string names = "Kerf";
    for (const ProfileImporter* importer : Registry<ProfileImporter>::all())
        names.append(importer == Registry<ProfileImporter>::all().back() ? " or " : ", ").append(importer->runtime());
    return names;
}

void saveProfile(const Profile& profile, const Path& path) {
    const std::string name = lowercase(path.filename().string());
    const bool isTrace = name.ends_with(".trace") || name.ends_with(".trace.json");
    writeUnlessModel(path, name.ends_with(".csv") ? csvText(profile)
                           : isTrace              ? traceText(profile)
                                                  : profileText(profile));
}

Profile loadProfile(const Path& path, const GraphPtr& graph, const ShapeHints& givenShapes) {
    const std::string bytes = readFile(path);
    return withContext(path.string(), [&] { return readAnyProfile(bytes, graph, givenShapes); });
}

}  // namespace kerf
