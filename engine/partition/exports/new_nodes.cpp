#include "engine/partition/exports/new_nodes.h"

#include "engine/dialects/dialects.h"
#include "engine/dialects/onnx/records.h"

namespace kerf {

Node newNode(const Model& model, std::string type, std::vector<ValueId> inputs, ValueId output,
             std::vector<Attribute> attributes) {
    const bool isOnnx = model.format == Format::Onnx;
    const OpDefinition* row = isOnnx ? onnx::findRow("", type) : caffe2::findRow(type);
    return {.type = std::move(type),
            .opset = isOnnx ? onnx::opsetOf(model) : 0,
            .inputs = std::move(inputs),
            .outputs = {output},
            .attributes = std::move(attributes),
            .row = row};
}

ValueId addFreshValue(Graph& graph, Names& names, const std::string& wanted, WeightPtr weight) {
    const std::string name = names.fresh(wanted);
    return graph.addValue({.name = name, .source = name, .weight = std::move(weight)});
}

}  // namespace kerf
