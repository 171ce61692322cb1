#include "engine/transform/rewrite/format_rules.h"

#include <unordered_map>
#include <unordered_set>

#include "engine/dialects/caffe2/ssa.h"
#include "engine/dialects/onnx/records.h"
#include "engine/ir/lowering/node_reader.h"

namespace kerf {
namespace {

bool isOneOf(const Node& node, std::initializer_list<std::string_view> types) {
    return std::ranges::count(types, node.type) > 0;
}

bool holdsUnreadAttribute(const Node& node) {
    return std::ranges::any_of(node.attributes, [](const Attribute& entry) { return entry.as<std::monostate>(); });
}

/// New weights are made on the net's own device, so an op that is placed elsewhere could not read them.
bool isPlacedOffCpu(const Node& node) {
    const std::optional<caffe2::DeviceOption> device = caffe2::deviceOptionOf(node);
    return device && (device->type != DeviceTypeProto::CPU || !device->nodeName.empty());
}

}  // namespace

bool hasEffects(Format format, const Graph& graph, const Node& node) {
    if (node.outputs.empty()) return true;
    if (format == Format::Onnx) return false;
    const auto overwrites = [&](ValueId output) {
        return output != noValue && graph.values[output].overwrites != noValue;
    };
    const bool crossesDevices = node.type.starts_with("Copy") && node.type != "Copy";
    return !node.row || node.row->kind == OpKind::Control || hasNestedNets(node) || crossesDevices ||
           isOneOf(node, {"AliasWithName", "AsyncNetBarrier", "DataCouple", "EnsureCPUOutput"}) ||
           std::ranges::any_of(node.outputs, overwrites) || isPlacedOffCpu(node);
}

bool isSurelyRepeatable(const Node& node) {
    if (!node.row || isOneOf(node, {"Bernoulli", "Dropout", "Multinomial"})) return false;
    const OpKind kind = node.row->kind;
    return kind != OpKind::Constant && kind != OpKind::Control && kind != OpKind::Training;
}

bool isCopy(Format format, const Node& node) {
    return node.type == (format == Format::Onnx ? "Identity" : "Copy") && node.domain.empty() &&
           node.inputs.size() == 1 && node.inputs[0] != noValue && node.outputs.size() == 1;
}

bool broadcastsInputs(const TargetOpset& targetOpset, const Node& node) {
    if (targetOpset.format == Format::Onnx) return targetOpset.opset >= 8 && !isOneOf(node, {"Clip", "PRelu"});
    return isOneOf(node, {"Add", "Sub", "Mul", "Div"}) && !node.attribute("broadcast");
}

std::vector<size_t> initialStatesOf(Format format, const Node& node) {
    std::vector<size_t> states;
    for (size_t index = 5; format == Format::Onnx && node.row && index < node.inputs.size(); ++index) {
        const std::string_view name = node.domain.empty() ? inputName(*node.row, int(index)) : "";
        if (node.inputs[index] != noValue && (name == "initial_h" || name == "initial_c")) states.push_back(index);
    }
    return states;
}

std::vector<size_t> axesThatZeroChanges(const Node& node, const Shape& input, const Shape& sizes) {
    std::vector<size_t> axes;
    if (node.type != "Reshape" || AttributeReader(node).flag("allowzero")) return axes;
    const auto mayBeZero = [](const Dim& size) { return mayEqual(size, 0); };
    const auto open = std::ranges::find(sizes, Dim(-1));
    // An empty input still fits only if another size can take up the 0.
    if (open == sizes.end() && std::ranges::count_if(sizes, mayBeZero) < 2) return axes;
    for (size_t axis = 0; axis < std::min(input.size(), sizes.size()); ++axis) {
        if (!sizes[axis].isConstant() && mayBeZero(sizes[axis]) && sizes[axis] != input[axis]) axes.push_back(axis);
    }
    if (!axes.empty() && open != sizes.end()) axes.push_back(open - sizes.begin());
    return axes;
}

bool hasNestedNets(const Node& node) {
    return !node.captures.empty() ||
           std::ranges::any_of(node.attributes, [](const Attribute& entry) { return entry.as<GraphPtr>(); });
}

bool opensNestedNets(Format format, const Node& node) {
    // A gradient may read any blob that the net of a Do or a RecurrentNetwork leaves behind.
    if (format == Format::Caffe2) return caffe2::sharesWorkspace(node.type) && !isPlacedOffCpu(node);
    return node.row && !onnx::functionBodyOf(node) && !holdsUnreadAttribute(node);
}

bool pinsReads(Format format, const Node& node) {
    return hasNestedNets(node) && (format == Format::Caffe2 || holdsUnreadAttribute(node));
}

bool isBranching(const Node& node) {
    return node.row && node.row->type == "If" && !node.inputs.empty() && node.inputs[0] != noValue;
}

Branch branchOf(Format format, const Node& node, bool condition) {
    const std::string name = std::string(condition ? "then" : "else") + (format == Format::Onnx ? "_branch" : "_net");
    Branch branch{AttributeReader(node).graph(name), {}};
    branch.results.assign(node.outputs.size(), {noValue, false});
    const std::vector<ValueId> given = branch.net ? branch.net->outputs : std::vector<ValueId>();
    if (format == Format::Onnx) {
        for (size_t i = 0; i < std::min(given.size(), node.outputs.size()); ++i) branch.results[i] = {given[i], true};
        return branch;
    }
    const auto* record = recordOf<caffe2::OpRecord>(node);
    if (!record || !record->nesting) return branch;
    std::unordered_map<std::string_view, Branch::Result> blobs;
    for (size_t i = 0; i < node.inputs.size(); ++i) blobs[record->nesting->inputBlobs.at(i)] = {node.inputs[i], false};
    for (const ValueId value : given) blobs[branch.net->values[value].source] = {value, true};
    for (size_t i = 0; i < node.outputs.size(); ++i) {
        const auto found = blobs.find(record->nesting->outputBlobs.at(i));
        if (found != blobs.end()) branch.results[i] = found->second;
    }
    return branch;
}

std::optional<std::string> reasonToLeaveAlone(const Model& model) {
    if (model.format == Format::Onnx) return std::nullopt;
    std::unordered_set<std::string_view> weights;
    for (const Value& value : model.graph->values) {
        if (value.weight) weights.insert(value.source);
    }
    for (const ValueId input : model.graph->inputs) weights.erase(model.graph->values[input].source);
    for (const Value& value : model.graph->values) {
        if (value.producer == noNode || !weights.contains(value.source)) continue;
        return fmt::format("The net is left as it is, since it keeps state between runs: {} writes the weight \"{}\"",
                           model.graph->describe(value.producer), value.source);
    }
    return std::nullopt;
}

}  // namespace kerf
