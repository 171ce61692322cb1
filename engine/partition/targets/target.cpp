#include "engine/partition/targets/target.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "engine/base/error.h"
#include "engine/base/limits.h"
#include "engine/base/text.h"
#include "engine/base/text_message.h"
#include "engine/partition/targets/target_message.h"
#include "engine/runtime/backend.h"

namespace kerf {
namespace {

using Strings = google::protobuf::RepeatedPtrField<std::string>;

struct RuleFile {
    std::string_view name;
    std::string_view text;
};

/// The files in resources/targets.
constexpr RuleFile ruleFiles[] = {
#include "rule_files.inc"
};

/// By number.
constexpr std::array<std::string_view, 11> deviceTypes{"CPU", "CUDA", "MKLDNN", "OPENGL", "OPENCL", "IDEEP",
                                                       "HIP", "FPGA", "MSNPU",  "XLA",    "MLC"};

constexpr std::array<std::string_view, 3> shapeNeeds = {"any", "bounded", "fixed"};

/// Takes a name in any letter case, with or without PROTO_, or a number.
std::optional<DeviceTypeProto> parseDeviceType(std::string_view text) {
    std::string name = lowercase(trimmed(text));
    if (name.starts_with("proto_")) name.erase(0, 6);
    if (name == "ort") return DeviceTypeProto::MSNPU;
    for (int number = 0; number < deviceTypes.size(); ++number) {
        if (name == lowercase(deviceTypes[number]) || parseInteger(name) == number) return DeviceTypeProto(number);
    }
    return std::nullopt;
}

/// It states only the time of a launch. Estimates take the other figures from the device's traits.
Target deviceTarget(const std::string& device, const DeviceTraits& traits) {
    const auto type = traits.deviceTypes.empty() ? std::nullopt : parseDeviceType(traits.deviceTypes[0]);
    return {.name = device,
            .description = fmt::format("Kerf's {} device", device),
            .deviceType = type.value_or(DeviceTypeProto::CPU),
            .device = device,
            .hardware = {.launchSeconds = traits.hardware.launchSeconds}};
}

/// For hardware of which nothing is known.
Target nominalTarget(const std::string& name, std::string description) {
    return {.name = name,
            .description = std::move(description),
            .hardware = {.launchSeconds = DeviceTraits().hardware.launchSeconds}};
}

/// It runs on the backend that claims the device type, if one does.
Target deviceTypeTarget(DeviceTypeProto type) {
    Target target = nominalTarget("", fmt::format("Takes every op with bounded shapes, as device type {}", type));
    for (const Backend* backend : Registry<Backend>::all()) {
        const std::optional<DeviceTraits> traits = backend->traits("");
        if (target.device.empty() && traits && std::ranges::count(traits->deviceTypes, toString(type)) > 0)
            target = deviceTarget(backend->name(), *traits);
    }
    target.name = lowercase(toString(type));
    target.deviceType = type;
    return target;
}

std::vector<std::string> wordsOf(const Strings& lists) {
    std::vector<std::string> words;
    for (const std::string& list : lists) {
        for (std::string& word : splitList(list, ',')) words.push_back(std::move(word));
    }
    return words;
}

void setWords(Strings& lists, const std::vector<std::string>& words) {
    constexpr size_t lineLength = 90;
    for (const std::string& word : words) {
        if (lists.empty() || lists.rbegin()->size() + word.size() > lineLength) {
            lists.Add(std::string(word));
        } else {
            *lists.rbegin() += ", " + word;
        }
    }
}

std::vector<DType> elementTypesOf(const Strings& lists) {
    std::vector<DType> types;
    for (const std::string& word : wordsOf(lists)) {
        const std::optional<DType> type = parseDType(word);
        require(type.has_value(), "\"{}\" is not an element type, such as float32 or int8", word);
        types.push_back(*type);
    }
    return types;
}

void setElementTypes(Strings& lists, const std::vector<DType>& types) {
    std::vector<std::string> words;
    for (const DType type : types) words.emplace_back(toString(type));
    setWords(lists, words);
}

std::optional<int> countIf(bool present, uint32_t count) {
    return present ? std::optional<int>(std::min<int64_t>(count, limits::ops)) : std::nullopt;
}

/// Within these bounds, no estimate of a time overflows. 0 stands for unknown.
double figureOf(std::string_view field, double value, double least = 1, double most = 1e30) {
    require(value == 0 || (value >= least && value <= most), "{} must be 0, or from {:g} to {:g}, and is {}", field,
            least, most, value);
    return value;
}

/// Attributes are compared in single precision.
std::optional<double> limitIf(bool present, double limit) {
    require(std::isinf(limit) || std::abs(limit) <= FLT_MAX, "{} is no limit for an attribute", limit);
    return present ? std::optional(limit) : std::nullopt;
}

OpRule ruleOf(const pb::Target::Op& message) {
    OpRule rule{.types = wordsOf(message.types()),
                .elementTypes = elementTypesOf(message.element_types()),
                .minRank = countIf(message.has_min_rank(), message.min_rank()),
                .maxRank = countIf(message.has_max_rank(), message.max_rank()),
                .constantInputs = {message.constant_inputs().begin(), message.constant_inputs().end()},
                .maxOutputs = countIf(message.has_max_outputs(), message.max_outputs())};
    require(!rule.types.empty(), "it names no types");
    require(!rule.minRank || !rule.maxRank || *rule.minRank <= *rule.maxRank, "min_rank is above max_rank");
    for (const pb::Target::Attribute& attribute : message.attribute()) {
        require(!trimmed(attribute.name()).empty(), "an attribute has no name");
        rule.attributes.push_back({.name = std::string(trimmed(attribute.name())),
                                   .oneOf = wordsOf(attribute.one_of()),
                                   .min = limitIf(attribute.has_min(), attribute.min()),
                                   .max = limitIf(attribute.has_max(), attribute.max()),
                                   .forbidden = attribute.forbidden()});
    }
    return rule;
}

void setRule(pb::Target::Op& message, const OpRule& rule) {
    setWords(*message.mutable_types(), rule.types);
    setElementTypes(*message.mutable_element_types(), rule.elementTypes);
    if (rule.minRank) message.set_min_rank(*rule.minRank);
    if (rule.maxRank) message.set_max_rank(*rule.maxRank);
    for (const int index : rule.constantInputs) message.add_constant_inputs(index);
    if (rule.maxOutputs) message.set_max_outputs(*rule.maxOutputs);
    for (const AttributeRule& condition : rule.attributes) {
        pb::Target::Attribute& attribute = *message.add_attribute();
        attribute.set_name(condition.name);
        setWords(*attribute.mutable_one_of(), condition.oneOf);
        if (condition.min) attribute.set_min(*condition.min);
        if (condition.max) attribute.set_max(*condition.max);
        if (condition.forbidden) attribute.set_forbidden(true);
    }
}

}  // namespace

Target fromMessage(const pb::Target& message) {
    Target target{
        .name = lowercase(trimmed(message.name())),
        .description = message.description(),
        .sources = {message.source().begin(), message.source().end()},
        .device = lowercase(trimmed(message.device())),
        .elementTypes = elementTypesOf(message.element_types()),
        .maxRank = countIf(message.has_max_rank(), message.max_rank()),
        .hardware = {figureOf("memory_bytes", message.memory_bytes()), figureOf("peak_flops", message.peak_flops()),
                     figureOf("bandwidth", message.bandwidth()), figureOf("link_speed", message.link_speed()),
                     figureOf("launch_seconds", message.launch_seconds(), 1e-15, 1e3)}};
    require(!target.name.empty(), "a target needs a name, as in name: \"my_npu\"");
    if (message.has_device_type()) {
        const std::optional<DeviceTypeProto> type = parseDeviceType(message.device_type());
        require(type.has_value(), "device_type \"{}\" is none of Caffe2's, such as CUDA or FPGA",
                message.device_type());
        target.deviceType = *type;
    }
    if (message.has_shapes()) {
        const auto* need = std::ranges::find(shapeNeeds, lowercase(trimmed(message.shapes())));
        require(need != shapeNeeds.end(), "shapes is any, bounded or fixed, not \"{}\"", message.shapes());
        target.shapes = Target::ShapeNeed(need - shapeNeeds.begin());
    }
    for (const pb::Target::Op& op : message.op()) {
        target.rules.push_back(
            withContext(fmt::format("op rule {}", target.rules.size() + 1), [&] { return ruleOf(op); }));
    }
    return target;
}

pb::Target toMessage(const Target& target) {
    pb::Target message;
    message.set_name(target.name);
    if (!target.description.empty()) message.set_description(target.description);
    for (const std::string& source : target.sources) message.add_source(source);
    message.set_device_type(std::string(toString(target.deviceType)));
    if (!target.device.empty()) message.set_device(target.device);
    message.set_shapes(std::string(shapeNeeds[int(target.shapes)]));
    setElementTypes(*message.mutable_element_types(), target.elementTypes);
    if (target.maxRank) message.set_max_rank(*target.maxRank);
    message.set_memory_bytes(target.hardware.memoryBytes);
    message.set_peak_flops(target.hardware.peakFlops);
    message.set_bandwidth(target.hardware.bandwidth);
    message.set_link_speed(target.hardware.linkSpeed);
    message.set_launch_seconds(target.hardware.launchSeconds);
    for (const OpRule& rule : target.rules) setRule(*message.add_op(), rule);
    return message;
}

std::string_view toString(DeviceTypeProto type) { return deviceTypes[int(type)]; }

std::vector<std::string> targetNames() {
    std::vector<std::string> names = {"generic", "any"};
    const auto add = [&](std::string_view name) {
        if (std::ranges::count(names, name) == 0) names.emplace_back(name);
    };
    for (const Backend* backend : Registry<Backend>::all()) {
        if (backend->traits("")) add(backend->name());
    }
    for (const RuleFile& file : ruleFiles) add(file.name);
    for (const std::string_view type : deviceTypes) add(lowercase(type));
    return names;
}

std::optional<Target> builtInTarget(std::string_view spelling) {
    const std::string name = lowercase(trimmed(spelling));
    if (name == "generic") return nominalTarget(name, "Takes every op with bounded shapes");
    if (name == "any") {
        Target target = nominalTarget(name, "Takes every op");
        target.shapes = Target::ShapeNeed::None;
        return target;
    }
    if (const std::optional<DeviceTraits> traits = traitsOf(name)) return deviceTarget(name, *traits);
    if (const auto type = parseDeviceType(name)) return deviceTypeTarget(*type);
    for (const RuleFile& file : ruleFiles) {
        if (file.name == name) return parseTarget(file.text);
    }
    return std::nullopt;
}

Target findTarget(std::string_view nameOrFile) {
    if (std::optional<Target> target = builtInTarget(nameOrFile)) return std::move(*target);
    if (std::error_code missing; std::filesystem::exists(nameOrFile, missing)) {
        const std::string text = readFile(nameOrFile);
        return withContext(nameOrFile, [&] { return parseTarget(text); });
    }
    const std::vector<std::string> names = targetNames();
    const std::optional<std::string> nearest = nearestName(lowercase(nameOrFile), names);
    fail("\"{}\" is neither a target nor a file. {}", nameOrFile,
         nearest ? fmt::format("Did you mean {}?", *nearest)
                 : fmt::format("The targets are {}", fmt::join(names, ", ")));
}

Target parseTarget(std::string_view text) {
    pb::Target message;
    parseTextMessage(text, message);
    return fromMessage(message);
}

std::string targetText(const Target& target) { return messageText(toMessage(target)); }

}  // namespace kerf
