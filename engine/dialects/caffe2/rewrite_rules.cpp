#include "engine/transform/rewrite/rewrite_rules.h"

#include <unordered_map>
#include <unordered_set>

#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/caffe2/node_emitter.h"
#include "engine/dialects/caffe2/ssa.h"
#include "engine/ir/lowering/node_reader.h"

namespace kerf::caffe2 {
namespace {

/// New weights are made on the net's own device, so an op that is placed elsewhere could not read them.
bool isPlacedOffCpu(const Node& node) {
    const std::optional<DeviceOption> device = deviceOptionOf(node);
    return device && (device->type != DeviceTypeProto::CPU || !device->nodeName.empty());
}

/// It computes a copy, and is there to name, order or move a blob.
bool servesTheRuntime(const Node& node) {
    const bool crossesDevices =
        (node.type.starts_with("Copy") && node.type != "Copy") || node.type == "EnsureCPUOutput";
    return crossesDevices || node.type == "AliasWithName" || node.type == "AsyncNetBarrier" ||
           node.type == "DataCouple";
}

class Rules final : public RewriteRules {
public:
    std::unique_ptr<NodeEmitter> makeEmitter(Graph& graph, int /*opset*/) const override {
        return caffe2::makeEmitter(graph);
    }

    std::optional<std::string> reasonToLeaveAlone(const Model& model) const override {
        std::unordered_set<std::string_view> weights;
        for (const Value& value : model.graph->values) {
            if (value.weight) weights.insert(value.source);
        }
        for (const ValueId input : model.graph->inputs) weights.erase(model.graph->values[input].source);
        for (const Value& value : model.graph->values) {
            if (value.producer == noNode || !weights.contains(value.source)) continue;
            return fmt::format(
                "The net is left as it is, since it keeps state between runs: {} writes the weight \"{}\"",
                model.graph->describe(value.producer), value.source);
        }
        return std::nullopt;
    }

    bool hasEffects(const Graph& graph, const Node& node) const override {
        const auto overwrites = [&](ValueId output) {
            return output != noValue && graph.values[output].overwrites != noValue;
        };
        return node.outputs.empty() || !node.row || node.row->kind == OpKind::Control || hasNestedNets(node) ||
               servesTheRuntime(node) || std::ranges::any_of(node.outputs, overwrites) || isPlacedOffCpu(node);
    }

    bool mayBeRandom(const Node& node) const override { return node.type == "Dropout"; }

    bool broadcastsInputs(const Node& node, int /*opset*/) const override {
        const bool isArithmetic = node.type == "Add" || node.type == "Sub" || node.type == "Mul" || node.type == "Div";
        return isArithmetic && !node.attribute("broadcast");
    }

    // A gradient may read any blob that the net of a Do or a RecurrentNetwork leaves behind.
    bool opensNestedNets(const Node& node) const override {
        return sharesWorkspace(node.type) && !isPlacedOffCpu(node);
    }

    bool pinsReads(const Node& node) const override { return hasNestedNets(node); }

    Branch branchOf(const Node& node, bool condition) const override {
        Branch branch{AttributeReader(node).graph(condition ? "then_net" : "else_net"), {}};
        branch.results.assign(node.outputs.size(), {noValue, false});
        const auto* record = recordOf<OpRecord>(node);
        if (!record || !record->nesting) return branch;
        std::unordered_map<std::string_view, Branch::Result> blobs;
        for (size_t i = 0; i < node.inputs.size(); ++i)
            blobs[record->nesting->inputBlobs.at(i)] = {node.inputs[i], false};
        for (const ValueId value : branch.net ? branch.net->outputs : std::vector<ValueId>())
            blobs[branch.net->values[value].source] = {value, true};
        for (size_t i = 0; i < node.outputs.size(); ++i) {
            const auto found = blobs.find(record->nesting->outputBlobs.at(i));
            if (found != blobs.end()) branch.results[i] = found->second;
        }
        return branch;
    }
};

}  // namespace

const DialectPart* rewriteRules() {
    static const Rules rules;
    return &rules;
}

}  // namespace kerf::caffe2
