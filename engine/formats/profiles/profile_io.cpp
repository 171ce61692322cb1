#include "engine/formats/profiles/profile_io.h"

#include <nlohmann/json.hpp>

#include "engine/base/text.h"
#include "engine/formats/profiles/importers.h"
#include "engine/transform/shape_inference.h"

namespace kerf {
namespace {

using Json = nlohmann::json;

constexpr int fileVersion = 1;
constexpr std::array<std::string_view, 3> kindNames = {"compute", "copy", "layout"};

std::string dumped(const Json& json) { return json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n"; }

/// Quoted, and never taken by a spreadsheet for a formula.
std::string csvCell(std::string_view text) {
    std::string cell = text.find_first_of("=+-@") == 0 ? "\"'" : "\"";
    for (const char letter : printable(text)) cell.append(letter == '"' ? 2 : 1, letter);
    return cell + '"';
}

std::string csvText(const Profile& profile) {
    std::string text = "position,name,type,device,calls,ms,flops,bytes\n";
    for (const OpTime& op : profile.ops) {
        text += fmt::format("{},{},{},{},1,{:.6f},{:.0f},{:.0f}\n", int(op.node), csvCell(op.name), csvCell(op.type),
                            csvCell(op.device), op.time.count(), op.flops, op.bytes);
    }
    for (const TimedStep& step : profile.steps) {
        if (step.kind == Step::Kind::Compute) continue;
        text += fmt::format(",{},({}),{},1,{:.6f},0,{}\n", csvCell(step.label), kindNames[size_t(step.kind)],
                            csvCell(step.device), step.time.count(), step.bytes);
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
    return dumped({{"traceEvents", events}, {"displayTimeUnit", "ms"}});
}

/// The node for each op of the file: the one at its position if that has its name and type, or else one that has.
std::vector<NodeId> matchOps(const Json& ops, const Graph& graph) {
    const auto keyOf = [&](size_t node) {
        return Json::array({graph.label(NodeId(node)), graph.nodes[node].type})
            .dump(-1, ' ', false, Json::error_handler_t::replace);
    };
    std::unordered_map<std::string, NodeId> byKey;
    for (size_t node = 0; node < graph.nodes.size(); ++node) byKey.emplace(keyOf(node), NodeId(node));
    std::vector<NodeId> nodes;
    for (const Json& op : ops) {
        const std::string key = Json::array({op.at("name"), op.at("type")}).dump();
        const size_t position = nodes.size();
        nodes.push_back(position < graph.nodes.size() && keyOf(position) == key ? NodeId(position)
                        : byKey.contains(key)                                   ? byKey.at(key)
                                                                                : noNode);
    }
    return nodes;
}

Profile readOwnFile(const Json& json, const Graph& graph) {
    require(json.contains("kerf_profile"), "it is JSON, but no profile of Kerf or of ONNX Runtime");
    require(json.at("kerf_profile") == fileVersion, "it is a profile of version {}, and this Kerf reads version {}",
            json.at("kerf_profile").dump(), fileVersion);
    const auto timeIn = [](const Json& object, const char* key) { return Milliseconds(object.at(key).get<double>()); };
    Profile profile{
        .total = {timeIn(json, "total_ms"), timeIn(json, "p95_ms"), timeIn(json, "spread_ms"), json.at("runs")},
        .setup = timeIn(json, "setup_ms")};
    for (const auto& [key, text] : json.at("conditions").items()) profile.conditions.emplace_back(key, text);
    for (const Json& op : json.at("nested_ops"))
        profile.nested.push_back({op.at("name"), op.at("type"), op.at("calls"), timeIn(op, "ms")});

    const std::vector<NodeId> nodes = matchOps(json.at("ops"), graph);
    for (const Json& entry : json.at("steps")) {
        const auto* kind = std::ranges::find(kindNames, entry.at("kind").get<std::string>());
        require(kind != kindNames.end(), "a step is of the unknown kind {}", entry.at("kind").dump());
        TimedStep step{Step::Kind(kind - kindNames.begin()),
                       entry.at("label"),
                       entry.at("device"),
                       {},
                       entry.at("bytes"),
                       timeIn(entry, "ms")};
        for (size_t i = 0; i < entry.at("ops").size(); ++i) {
            const size_t op = entry.at("ops").at(i);
            require(op < nodes.size(), "a step names op {} of {}", op, nodes.size());
            if (nodes[op] != noNode) step.nodes.emplace_back(nodes[op], entry.at("shares").at(i));
        }
        profile.steps.push_back(std::move(step));
    }
    profile.ops = untimedOps(graph);
    for (size_t i = 0; i < nodes.size(); ++i) {
        if (nodes[i] == noNode) continue;
        const Json& op = json.at("ops").at(i);
        std::tie(profile.ops[nodes[i]].device, profile.ops[nodes[i]].flops, profile.ops[nodes[i]].bytes) =
            std::tuple(op.at("device").get<std::string>(), op.at("flops").get<double>(), op.at("bytes").get<double>());
    }
    return profile;
}

Profile readAnyProfile(const std::string& bytes, const GraphPtr& graph) {
    const std::string_view text = trimmed(withoutByteOrderMark(bytes));
    require(!text.empty(), "it is empty");
    Profile profile;
    // A binary ProfDAG opens with a line feed and a length, which may be the code of a bracket.
    if ((text[0] != '{' && text[0] != '[') ||
        (bytes[0] == '\n' && bytes.size() > 2 && bytes[2] == '\n' && !Json::accept(text))) {
        profile = importProfDag(bytes, *graph);
    } else {
        try {
            const Json json = Json::parse(text, [](int depth, auto, auto&) {
                require(depth < 64, "it is nested too deeply");
                return true;
            });
            profile = json.is_array() ? importOnnxRuntimeProfile(json, *graph) : readOwnFile(json, *graph);
        } catch (const Json::exception& error) {
            const std::string_view message = error.what();
            fail("it is damaged: {}", message.substr(message.find(' ') + 1));
        }
    }
    if (profile.ops.empty()) profile.ops = untimedOps(*inferShapes(graph));
    addStepTimes(profile.steps, profile.ops);
    for (const TimedStep& step : profile.steps) {
        if (step.nodes.empty()) profile.unmatched.emplace_back(step.label, step.time);
    }
    require(profile.unmatched.size() < profile.steps.size(), "none of its entries matches an op of this net");
    return profile;
}

}  // namespace

std::string profileText(const Profile& profile) {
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
                               {"flops", op.flops},
                               {"bytes", op.bytes}});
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
    return dumped(json);
}

void saveProfile(const Profile& profile, const Path& path) {
    const std::string name = lowercase(path.filename().string());
    const bool isTrace = name.ends_with(".trace") || name.ends_with(".trace.json");
    writeFile(path, name.ends_with(".csv") ? csvText(profile) : isTrace ? traceText(profile) : profileText(profile));
}

Profile loadProfile(const Path& path, const GraphPtr& graph) {
    const std::string bytes = readFile(path);
    return withContext(path.string(), [&] { return readAnyProfile(bytes, graph); });
}

}  // namespace kerf
