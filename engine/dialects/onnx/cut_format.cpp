#include "engine/partition/exports/cut_format.h"

#include <unordered_set>

#include "engine/dialects/onnx/dialect.h"
#include "engine/dialects/onnx/records.h"
#include "engine/dialects/onnx/source.h"
#include "engine/dialects/onnx/value_types.h"
#include "engine/ir/graph/graph_copy.h"

namespace kerf::onnx {
namespace {

/// ONNX Runtime infers types through a function's body before it inlines it, and fails or crashes on these.
bool isMistypedInFunctions(const Node& node) {
    if (node.domain == "com.microsoft") return node.outputs.size() > 2 || node.type == "QLinearConcat";
    return node.type == "MeanVarianceNormalization" || node.type == "SimplifiedLayerNormalization";
}

bool callsOverload(const Node& node) {
    const auto* record = recordOf<NodeRecord>(node);
    return record && record->message && !record->message->overload().empty();
}

/// Nested nets stay out since they read values by name, and ONNX Runtime finds no overload from inside a function.
bool canWrap(const Node& node) {
    if (functionBodyOf(node)) return !callsOverload(node);
    const auto isNestedNet = [](const Attribute& attribute) { return attribute.as<GraphPtr>() != nullptr; };
    return node.row && !isMistypedInFunctions(node) && std::ranges::none_of(node.attributes, isNestedNet);
}

class CutWriter {
public:
    explicit CutWriter(const Shapes& shapes)
        : m_types(valueTypesOf(shapes)), m_source(*shapes.graph), m_readers(m_source), m_net(m_source) {}

    GraphPtr write(const Cut& cut) {
        Graph& net = m_net.graph();
        net.name = m_source.name;
        net.record = m_source.record;
        for (const ValueId input : m_source.inputs) net.inputs.push_back(copyTyped(input));
        for (const TransformSubgraph& group : cut.groups) addGroup(group);
        for (const ValueId output : m_source.outputs) net.outputs.push_back(copyTyped(output));
        return std::make_shared<Graph>(std::move(net));
    }

private:
    /// Inferred dims may rest on hints that the net itself does not need, so only the type is filled in.
    ValueId copyTyped(ValueId value) {
        const ValueId copy = m_net.copy(value);
        declareType(m_net.graph().values[copy], m_types[value], nullptr);
        return copy;
    }

    void addGroup(const TransformSubgraph& group) {
        std::string name = fmt::format("group_{}_{}", group.group_id, group.device);
        std::ranges::replace_if(name, [](unsigned char c) { return !std::isalnum(c); }, '_');
        int functions = 0;
        for (auto first = group.nodes.begin(); first != group.nodes.end();) {
            const auto end =
                std::find_if(first, group.nodes.end(), [&](NodeId node) { return !canWrap(m_source.nodes[node]); });
            const std::span<const NodeId> nodes(first, end == first ? end + 1 : end);
            if (end != first &&
                addCall(nodes, functions == 0 ? name : fmt::format("{}_{}", name, functions + 1), group)) {
                ++functions;
            } else {
                for (const NodeId node : nodes) addInline(m_source.nodes[node], group);
            }
            first += std::ssize(nodes);
        }
    }

    void addInline(Node node, const TransformSubgraph& group) {
        setMetadata(node, "kerf.group", std::to_string(group.group_id));
        setMetadata(node, "kerf.device", group.device);
        m_net.add(std::move(node));
    }

    /// False for nodes whose results nothing needs, since a function must have an output.
    bool addCall(std::span<const NodeId> nodes, const std::string& name, const TransformSubgraph& group) {
        const std::unordered_set<NodeId> members(nodes.begin(), nodes.end());
        const auto isNeededOutside = [&](ValueId value) {
            const auto isInside = [&](NodeId reader) { return members.contains(reader); };
            return value != noValue &&
                   (m_readers.isOutput(value) || !std::ranges::all_of(m_readers.of(value), isInside));
        };
        std::vector<NodeId> sharedConstants;
        Node call{.type = name, .name = name, .domain = "kerf", .opset = 1, .row = &functionCallRow()};
        GraphCopy body(m_source);
        for (const NodeId id : nodes) {
            const Node& node = m_source.nodes[id];
            // A runtime does not see the value of a function's result, and other ops' shapes may depend on this one.
            if (node.type == "Constant" && node.inputs.empty() && std::ranges::any_of(node.outputs, isNeededOutside)) {
                sharedConstants.push_back(id);
                continue;
            }
            for (const ValueId input : node.reads()) {
                if (body.has(input)) continue;
                call.inputs.push_back(input);
                body.graph().inputs.push_back(body.copy(input));
                body.graph().values.back().weight = nullptr;
            }
            body.add(node);
            for (const ValueId output : node.outputs) {
                if (!isNeededOutside(output)) continue;
                call.outputs.push_back(output);
                body.graph().outputs.push_back(body.copy(output));
            }
        }
        if (call.outputs.empty()) return false;
        for (const NodeId constant : sharedConstants) addInline(m_source.nodes[constant], group);
        body.graph().name = name;
        call.attributes.push_back({std::string(bodyAttribute), std::make_shared<const Graph>(std::move(body.graph()))});
        const std::vector<ValueId> results = call.outputs;
        m_net.add(std::move(call));
        // onnx.checker cannot infer them through an op of another domain, and wants them for the next call.
        for (const ValueId result : results) copyTyped(result);
        return true;
    }

    std::vector<ValueType> m_types;
    const Graph& m_source;
    Readers m_readers;
    GraphCopy m_net;
};

class Cuts final : public CutFormat {
public:
    /// Each group is a model-local function. Ops that cannot be wrapped stay inline, with their group in metadata.
    Model cutNet(const Partition& partition, const std::string& /*modelId*/) const override {
        Model result = partition.model;
        result.graph = CutWriter(*partition.shapes).write(partition.cut);
        return result;
    }

    /// As the node metadata of ONNX Runtime's layer annotations.
    Model placedNet(const Partition& partition) const override {
        std::vector<std::string> layers;
        for (const int group : partition.cut.groupOf) {
            layers.push_back(partition.plan.pipeline.stages > 0 ? fmt::format("stage_{}", group)
                                                                : partition.cut.groups[group].device);
        }
        return withNodeMetadata(partition.model, "layer_ann", layers);
    }

    Model withShapes(const Model& model, const Shapes& shapes) const override {
        auto graph = std::make_shared<Graph>(*model.graph);
        for (int id = 0; id < graph->values.size(); ++id) {
            const TensorType* type = shapes.type(ValueId(id));
            if (type && type->dtype != DType::Handle && !graph->values[id].weight) graph->values[id].declared = *type;
        }
        Model shaped = model;
        shaped.graph = std::move(graph);
        return shaped;
    }

    std::string text(const Model& model) const override { return netText(model); }

    ValueId tile(NodeAppender& net, ValueId row, const TensorType& type, ValueId like) const override {
        const std::string name = net.graph().values[row].name;
        const auto ints = [&](const char* suffix, const Ints& values) {
            return net.addValue(name + suffix, std::make_shared<Weight>(Tensor::of(values)));
        };
        ValueId repeats = like == noValue ? ints("_rows", {type.shape[0].value()})
                                          : net.addOp("Gather", name + "_rows",
                                                      {net.addOp("Shape", name + "_like", {like}), ints("_axis", {0})});
        if (type.rank() > 1) {
            repeats = net.addOp("Concat", name + "_repeats", {repeats, ints("_once", Ints(type.rank() - 1, 1))},
                                {{"axis", int64_t{0}}});
        }
        return net.addOp("Tile", name + "_tile", {row, repeats});
    }
};

}  // namespace

const DialectPart* cutFormat() {
    static const Cuts cuts;
    return &cuts;
}

}  // namespace kerf::onnx
