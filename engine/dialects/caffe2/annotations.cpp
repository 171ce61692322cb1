#include "engine/dialects/caffe2/annotations.h"

#include <random>

#include "engine/dialects/caffe2/net_writer.h"
#include "engine/dialects/caffe2/shape_info.h"

namespace kerf::caffe2 {

Model withShapeInfo(const Model& model, const Shapes& shapes) {
    Model result = model;
    ModelRecord& record = editRecord<ModelRecord>(result);
    record.untouched = nullptr;
    record.shapeInfo.clear();
    for (size_t id = 0; id < shapes.graph->values.size(); ++id) {
        if (std::optional<BoundShape> shape = boundShapeOf(shapes, ValueId(id)))
            record.shapeInfo.push_back(std::move(*shape));
    }
    std::erase_if(result.arguments, [](const Attribute& argument) { return isShapeInfo(argument.name); });
    result.arguments.push_back({"shape_info"});
    return result;
}

std::string netText(const Model& model) { return textOf(writeNet(model).net); }

ShapeHints loadBoundShapes(const Path& path) {
    return withContext(path.string(), [&] {
        NetSource source;
        auto& message = source.make<pb::caffe2::TensorBoundShapes>();
        parseFile(path, source, message);
        require(!message.shapes().empty(), "it holds no TensorBoundShapes");
        ShapeHints hints;
        for (const auto& entry : message.shapes()) {
            const pb::caffe2::TensorShape& stored = entry.shape();
            const std::string& name = entry.has_name() ? entry.name() : stored.name();
            require(!name.empty(), "a shape has no name");
            const BoundShape shape = boundShapeFrom(name, stored.data_type(), stored.dims(), entry.dim_type());
            if (!stored.unknown_shape()) hints[name] = symbolicType(shape);
        }
        return hints;
    });
}

std::optional<DeviceOption> deviceOptionOf(const Node& node) {
    const auto* record = recordOf<OpRecord>(node);
    if (record && record->device) return *record->device;
    if (!record || !record->def || !record->def->has_device_option()) return std::nullopt;
    const pb::caffe2::DeviceOption& option = record->def->device_option();
    return DeviceOption{DeviceTypeProto(option.device_type()),
                        option.has_device_id() ? std::optional(option.device_id()) : std::nullopt, option.node_name()};
}

void setDeviceOption(Node& node, const DeviceOption& option) {
    editRecord<OpRecord>(node).device = std::make_shared<DeviceOption>(option);
}

Model withPartitionInfo(const Model& model, std::vector<PartitionInfo> partitions) {
    Model result = model;
    ModelRecord& record = editRecord<ModelRecord>(result);
    record.untouched = nullptr;
    record.partitions = std::move(partitions);
    return result;
}

uint32_t randomSeedOf(const Graph& graph, const Node& node) {
    const auto* record = recordOf<OpRecord>(node);
    if (record && record->def && record->def->device_option().has_random_seed()) {
        return record->def->device_option().random_seed();
    }
    if (node.outputs.empty() || node.outputs[0] == noValue) return 0;
    const std::string& blob = graph.values[node.outputs[0]].source;
    uint32_t seed = 0;
    std::seed_seq(blob.begin(), blob.end()).generate(&seed, &seed + 1);
    return seed;
}

}  // namespace kerf::caffe2
