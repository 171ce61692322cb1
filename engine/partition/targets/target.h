#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/base/files.h"
#include "engine/ir/graph/dtype.h"
#include "engine/partition/targets/device_type.h"
#include "engine/runtime/device_traits.h"

namespace kerf {

/// A condition on one attribute. It holds for an op that lacks the attribute. Each element of a list must meet it.
struct AttributeRule {
    std::string name;
    std::vector<std::string> oneOf{};  ///< Empty allows any value.
    std::optional<double> min{};
    std::optional<double> max{};
    bool forbidden = false;  ///< No value will do.

    bool operator==(const AttributeRule&) const = default;
};

/// Op types that a target takes, and when. An op that several rules name needs to meet only one.
struct OpRule {
    std::vector<std::string> types{};  ///< "*" stands for every type that no other rule names.
    /// Of the first input. Empty leaves it to Target::elementTypes.
    std::vector<DType> elementTypes{};
    std::optional<int> minRank{};  ///< Of the first input.
    std::optional<int> maxRank{};
    std::vector<int> constantInputs{};  ///< These inputs, where present, must follow from weights alone.
    std::optional<int> maxOutputs{};
    std::vector<AttributeRule> attributes{};

    bool operator==(const OpRule&) const = default;
};

/// Where a cut sends ops: a device that Kerf runs, or a description of one that is not here.
struct Target {
    enum class ShapeNeed { None, Bounded, Fixed };

    std::string name = "generic";
    std::string description{};
    std::vector<std::string> sources{};  ///< Where its facts come from.
    DeviceTypeProto deviceType = DeviceTypeProto::CPU;
    /// A name for openDevice(). Where that device is on this machine, it says which ops it takes and runs them.
    std::string device{};
    ShapeNeed shapes = ShapeNeed::Bounded;
    std::vector<DType> elementTypes{};  ///< Of all that an op reads and writes at run time. Empty allows any.
    std::optional<int> maxRank{};       ///< The same.
    std::vector<OpRule> rules{};        ///< Empty takes every type.
    Hardware hardware{};

    bool isHost() const { return name == hostDevice; }
    bool operator==(const Target&) const = default;
};

/// "CUDA"
std::string_view toString(DeviceTypeProto type);

/// `generic`, `any`, the registered backends, the built-in rule files and the other device types, in that order.
std::vector<std::string> targetNames();
/// One of targetNames() in any letter case, or another device of a backend, such as "cuda:1".
std::optional<Target> builtInTarget(std::string_view name);
/// A built-in target, or else a rule file. The Error for a slip suggests a name.
Target findTarget(std::string_view nameOrFile);

/// A rule file's text. An Error gives the line, or the rule that is wrong.
Target parseTarget(std::string_view text);
std::string targetText(const Target& target);

}  // namespace kerf
