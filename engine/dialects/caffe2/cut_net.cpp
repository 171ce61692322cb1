#include <unordered_set>

#include "engine/dialects/caffe2/cut_format.h"
#include "engine/dialects/caffe2/dialect.h"
#include "engine/dialects/caffe2/net_writer.h"
#include "engine/dialects/caffe2/shape_info.h"
#include "engine/ir/graph/graph_copy.h"

namespace kerf::caffe2 {
namespace {

class CutNetBuilder {
public:
    CutNetBuilder(const Graph& graph, const Shapes& shapes, const std::string& modelId)
        : m_graph(graph), m_shapes(shapes), m_modelId(modelId), m_copy(graph) {}

    Graph build(const Cut& cut) {
        Graph& result = m_copy.graph();
        result.name = m_graph.name + "_opt";
        for (const ValueId input : m_graph.inputs) {
            result.inputs.push_back(m_copy.copy(input));
            if (const TensorType* type = m_shapes.type(input)) result.values[result.inputs.back()].declared = *type;
        }
        for (const TransformSubgraph& group : cut.groups) {
            if (group.needed) {
                addOnnxifiOp(group);
                continue;
            }
            for (const NodeId id : group.nodes) m_copy.add(m_graph.nodes[id]);
        }
        for (const ValueId output : m_graph.outputs) result.outputs.push_back(m_copy.copy(output));
        return std::move(result);
    }

private:
    std::vector<BoundShape> shapesOf(const std::vector<ValueId>& values) const {
        std::vector<BoundShape> shapes;
        for (const ValueId id : values) {
            if (std::optional<BoundShape> shape = boundShapeOf(m_shapes, id)) shapes.push_back(std::move(*shape));
        }
        return shapes;
    }

    std::vector<std::string> namesOf(const std::vector<ValueId>& values) const {
        std::vector<std::string> names;
        for (const ValueId id : values) names.push_back(m_graph.values[id].name);
        return names;
    }

    void addOnnxifiOp(const TransformSubgraph& group) {
        Node node{.type = "Onnxifi", .row = dialect().findOp("", "Onnxifi")};
        for (const ValueId id : group.input_nodes) {
            const bool isInput = !m_graph.values[id].weight || std::ranges::count(m_graph.inputs, id) > 0;
            (isInput ? node.inputs : node.captures).push_back(id);
        }
        for (const auto& [name, id] : group.external_output_refs) node.outputs.push_back(id);
        std::ranges::sort(node.outputs);

        const auto record = std::make_shared<OpRecord>();
        record->source = m_source;
        OperatorDef& op = m_source->make<OperatorDef>();
        record->def = &op;
        const GraphPtr subnet = subnetOf(group, node);
        addArgument(*op.mutable_arg(), "onnx_model");
        addSettings(*op.mutable_arg(), node);
        node.attributes = attributesOf(op.arg());
        node.attributes[0].data = subnet;
        node.record = record;
        m_copy.add(node);
        for (const ValueId id : node.outputs) m_copy.graph().values[m_copy.copy(id)].overwrites = noValue;
    }

    /// The group as a nested net, which takes the op's inputs and captures its weights.
    GraphPtr subnetOf(const TransformSubgraph& group, const Node& node) const {
        Graph subnet = extractGraph(m_graph, group.nodes, node.outputs);
        subnet.name = fmt::format("{}_group{}", m_graph.name, group.group_id);
        const std::vector<std::string> names = namesOf(node.captures);
        const std::unordered_set<std::string> weights(names.begin(), names.end());
        subnet.inputs.clear();
        for (size_t id = 0; id < subnet.values.size(); ++id) {
            Value& value = subnet.values[id];
            if (value.producer != noNode) continue;
            (weights.contains(value.name) ? subnet.captures : subnet.inputs).push_back(ValueId(id));
            value.weight = nullptr;
        }
        NetDef& net = m_source->make<NetDef>();
        net = writeGraph(subnet, nullptr, Boundary::SsaNames).net;
        addShapeInfo(*net.mutable_arg(), "input_", shapesOf(group.input_nodes));
        const auto record = std::make_shared<NetRecord>();
        record->source = m_source;
        record->def = &net;
        subnet.record = record;
        return std::make_shared<const Graph>(std::move(subnet));
    }

    void addSettings(Arguments& arguments, const Node& node) {
        const auto add = [&](std::string_view name, const Attribute::Data& data) {
            setArgument(addArgument(arguments, name), data);
        };
        const auto batched = std::ranges::find_if(node.inputs, [&](ValueId id) {
            const TensorType* type = m_shapes.type(id);
            return type && type->rank() > 0 && m_shapes.dimType(type->shape[0]) == DimType::Batch;
        });
        add("initializers", namesOf(node.captures));
        add("input_names", namesOf(node.inputs));
        add("output_names", namesOf(node.outputs));
        addShapeInfo(arguments, "output_", shapesOf(node.outputs));
        add("use_onnx", int64_t{0});
        add("backend_id", int64_t{0});
        add("model_id", m_modelId);
        // Caffe2 numbers its Onnxifi ops on their own, and as text.
        add("net_pos", std::to_string(m_onnxifiOps++));
        add("adjust_output_batch", int64_t{batched != node.inputs.end()});
        add("max_batch_size", m_shapes.spec.maxBatchSize);
        add("max_seq_size", m_shapes.spec.maxSeqSize);
        add("timeout", int64_t{0});
        add("nominal_batch_idx", int64_t{batched == node.inputs.end() ? 0 : batched - node.inputs.begin()});
    }

    const Graph& m_graph;
    const Shapes& m_shapes;
    const std::string& m_modelId;
    GraphCopy m_copy;
    SourcePtr m_source = std::make_shared<NetSource>();
    int m_onnxifiOps = 0;
};

}  // namespace

Model cutNet(const Model& model, const Shapes& shapes, const Cut& cut, const std::string& modelId) {
    Model result = model;
    result.graph = std::make_shared<const Graph>(CutNetBuilder(*model.graph, shapes, modelId).build(cut));
    return result;
}

}  // namespace kerf::caffe2
