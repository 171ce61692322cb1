#include <algorithm>
#include <climits>

#include "engine/base/format_version.h"
#include "engine/base/text.h"
#include "engine/base/text_message.h"
#include "engine/ir/files/nearby_models.h"
#include "engine/partition/plan/plan.h"
#include "engine/partition/targets/target_message.h"

namespace kerf {
namespace {

constexpr uint32_t planVersion = 1;
constexpr std::string_view versionField = "kerf_plan";
/// A cut takes a pass over the net for each.
constexpr size_t maxDevices = 256;

using Pins = google::protobuf::RepeatedPtrField<pb::Plan::Pin>;

/// With links resolved, since ".." in a stored path leaves the real folder.
Path folderOf(const Path& file) {
    std::error_code error;
    const Path folder = weakly_canonical(absolute(file, error).parent_path(), error);
    require(!error, "cannot reach {}: {}", file.string(), error.message());
    return folder;
}

/// The number after "kerf_plan:", where that is the first thing in the text but for comments.
std::optional<int64_t> versionOf(std::string_view text) {
    text = trimmed(withoutByteOrderMark(text));
    while (text.starts_with('#')) text = trimmed(text.substr(std::min(text.find_first_of("\r\n"), text.size())));
    const size_t colon = text.find(':');
    if (colon == std::string_view::npos || lowercase(trimmed(text.substr(0, colon))) != versionField)
        return std::nullopt;
    text = trimmed(text.substr(colon + 1));
    return parseInteger(text.substr(0, text.find_first_not_of("0123456789")));
}

Placement placementOf(const Pins& pins, const Plan& plan) {
    std::map<std::string, std::string> devices;
    Placement placement;
    for (const pb::Plan::Pin& pin : pins) {
        require(pin.has_op() && pin.has_type() && pin.has_device(), "{{ {}}} needs an op, a type and a device",
                messageText(pin, true));
        std::string& device = devices[pin.device()];
        if (device.empty()) device = plan.targetNamed(lowercase(trimmed(pin.device()))).name;
        placement[{pin.op(), pin.type()}] = device;
    }
    require(devices.size() <= maxDevices, "it puts ops on more than {} devices", maxDevices);
    return placement;
}

Plan planOf(const pb::Plan& message, const Path& folder) {
    const auto resolve = [&](const std::string& path) {
        return path.empty() ? Path() : (folder / path).lexically_normal();
    };
    const auto int64Of = [](uint64_t value) { return int64_t(std::min<uint64_t>(value, INT64_MAX)); };
    const auto intOf = [](uint32_t value) { return int(std::min<uint32_t>(value, INT_MAX)); };
    Plan plan{
        .net = resolve(message.net()),
        .init = resolve(message.init()),
        .fingerprint = lowercase(trimmed(message.fingerprint())),
        .passes = {message.pass().begin(), message.pass().end()},
        .shapes = withContext("shapes", [&] { return parseShapeHints(message.shapes()); }),
        .config = {int64Of(message.max_batch_size()), int64Of(message.max_seq_size()), message.in_batch_broadcast(),
                   message.onnxifi_blacklist_ops(), intOf(message.onnxifi_min_ops()), message.other_config_fields()},
        .broadcastInputs = {message.broadcast_input().begin(), message.broadcast_input().end()},
        .blockedPositions =
            withContext("blocked_positions", [&] { return parsePositions(message.blocked_positions()); }),
        .allowedTypes = {message.allowed_type().begin(), message.allowed_type().end()},
        .cutEdges = {message.cut_edge().begin(), message.cut_edge().end()},
        .pipeline = {intOf(message.stages()), int64Of(message.stage_memory_bytes())}};

    std::set<std::string> names;
    for (const pb::Target& target : message.define_target()) {
        const std::string& name = plan.otherTargets.emplace_back(fromMessage(target)).name;
        require(names.insert(name).second, "the target \"{}\" is defined twice", name);
    }
    const std::string name = message.has_target() ? lowercase(trimmed(message.target())) : plan.target.name;
    const auto defined = std::ranges::find(plan.otherTargets, name, &Target::name);
    plan.target = defined == plan.otherTargets.end() ? plan.targetNamed(name) : *defined;
    if (defined != plan.otherTargets.end()) plan.otherTargets.erase(defined);
    plan.pins = placementOf(message.pin(), plan);
    plan.tuned = placementOf(message.tuned(), plan);
    return plan;
}

/// All but the pins.
pb::Plan messageOf(const Plan& plan, const Path& folder) {
    const auto relative = [&](const Path& path) {
        return (folderOf(path) / path.filename()).lexically_proximate(folder).string();
    };
    pb::Plan message;
    message.set_kerf_plan(planVersion);
    if (!plan.net.empty()) message.set_net(relative(plan.net));
    if (!plan.init.empty()) message.set_init(relative(plan.init));
    if (!plan.fingerprint.empty()) message.set_fingerprint(plan.fingerprint);
    for (const std::string& pass : plan.passes) message.add_pass(pass);
    if (!plan.shapes.empty()) message.set_shapes(toString(plan.shapes));

    const AOTConfig& config = plan.config;
    if (config.maxBatchSize > 0) message.set_max_batch_size(config.maxBatchSize);
    if (config.maxSeqSize > 0) message.set_max_seq_size(config.maxSeqSize);
    if (config.inBatchBroadcast) message.set_in_batch_broadcast(true);
    if (!config.blockedOps.empty()) message.set_onnxifi_blacklist_ops(config.blockedOps);
    if (config.minOps > 0) message.set_onnxifi_min_ops(config.minOps);
    if (!config.loaded.empty()) message.set_other_config_fields(config.loaded);

    for (const std::string& input : plan.broadcastInputs) message.add_broadcast_input(input);
    if (!plan.blockedPositions.empty()) message.set_blocked_positions(positionsText(plan.blockedPositions));
    for (const std::string& type : plan.allowedTypes) message.add_allowed_type(type);
    if (plan.pipeline.stages > 0) message.set_stages(plan.pipeline.stages);
    if (plan.pipeline.memoryBytes > 0) message.set_stage_memory_bytes(plan.pipeline.memoryBytes);
    for (const std::string& edge : plan.cutEdges) message.add_cut_edge(edge);
    message.set_target(plan.target.name);
    if (builtInTarget(plan.target.name) != plan.target) *message.add_define_target() = toMessage(plan.target);
    for (const Target& target : plan.otherTargets) *message.add_define_target() = toMessage(target);
    return message;
}

/// A line for each pin, which is what a diff then shows.
std::string pinLines(std::string_view field, const Placement& placement) {
    std::string text;
    pb::Plan::Pin pin;
    for (const auto& [op, device] : placement) {
        pin.set_op(op.output);
        pin.set_type(op.type);
        pin.set_device(device);
        text += fmt::format("{} {{ {}}}\n", field, messageText(pin, true));
    }
    return text;
}

}  // namespace

Plan loadPlan(const Path& path) {
    const std::string text = readTextFile(path);
    return withContext(path.string(), [&] {
        // The version comes first, so that a newer file is not refused for a field that this Kerf does not know.
        const std::optional<int64_t> version = versionOf(text);
        require(version.has_value(), "it is not a plan, which is UTF-8 text that starts with \"{}: {}\"", versionField,
                planVersion);
        requireKnownVersion("plan", *version, planVersion);
        pb::Plan message;
        parseTextMessage(text, message);
        return planOf(message, folderOf(path));
    });
}

void savePlan(const Plan& plan, const Path& path) {
    writeUnlessModel(path, messageText(messageOf(plan, folderOf(path))) + pinLines("pin", plan.pins) +
                               pinLines("tuned", plan.tuned));
}

bool isPlanFile(const Path& path) {
    constexpr uint64_t head = 4096;
    if (std::error_code missing; !is_regular_file(path, missing)) return false;
    const InputFile file(path);
    return versionOf(file.read(0, std::min(head, file.size()))).has_value();
}

}  // namespace kerf
