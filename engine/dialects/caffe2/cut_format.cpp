#include "engine/dialects/caffe2/cut_format.h"

#include "engine/dialects/caffe2/annotations.h"
#include "engine/dialects/caffe2/dialect.h"

namespace kerf::caffe2 {
namespace {

class Cuts final : public CutFormat {
public:
    Model cutNet(const Partition& partition, const std::string& modelId) const override {
        const Model shaped = withShapes(withPositions(partition.model), *partition.shapes);
        return caffe2::cutNet(shaped, *partition.shapes, partition.cut, modelId);
    }

    Model placedNet(const Partition& partition) const override { return caffe2::placedNet(partition); }

    /// Gives a `net_pos` argument to each op that lacks one, counting on from the largest present.
    Model withPositions(const Model& model) const override {
        int64_t largest = -1;
        for (const Node& node : model.graph->nodes) {
            const Attribute* position = node.attribute("net_pos");
            if (position && position->as<int64_t>()) largest = std::max(largest, *position->as<int64_t>());
        }
        auto graph = std::make_shared<Graph>(*model.graph);
        for (Node& node : graph->nodes) {
            if (!node.attribute("net_pos")) node.attributes.push_back({"net_pos", ++largest});
        }
        Model annotated = model;
        annotated.graph = std::move(graph);
        return annotated;
    }

    Model withShapes(const Model& model, const Shapes& shapes) const override { return withShapeInfo(model, shapes); }
    std::string text(const Model& model) const override { return netText(model); }

    ValueId tile(NodeAppender& net, ValueId row, const TensorType& type, ValueId like) const override {
        const std::string name = net.graph().values[row].name;
        const Attribute firstAxis{"axis", int64_t{0}};
        if (like == noValue)
            return net.addOp("Tile", name + "_tile", {row}, {{"tiles", type.shape[0].value()}, firstAxis});
        const ValueId count = net.addOp("Shape", name + "_rows", {like}, {{"axes", Ints{0}}});
        return net.addOp("Tile", name + "_tile", {row, count}, {firstAxis});
    }
};

}  // namespace

const DialectPart* cutFormat() {
    static const Cuts cuts;
    return &cuts;
}

}  // namespace kerf::caffe2
