#include "engine/partition/new_nodes.h"

#include "engine/formats/dialects.h"
#include "engine/formats/onnx/records.h"

namespace kerf {

Node newNode(const Model& model, std::string type, std::vector<ValueId> inputs, ValueId output,
             std::vector<Attribute> attributes) {
    const bool isOnnx = model.format == Format::Onnx;
    const DialectRow* row = isOnnx ? onnx::findRow("", type) : caffe2::findRow(type);
    return {.type = std::move(type),
            .opset = isOnnx ? onnx::opsetOf(model) : 0,
            .inputs = std::move(inputs),
            .outputs = {output},
            .attributes = std::move(attributes),
            .row = row};
}

ValueNamer::ValueNamer(Graph& graph) : m_graph(graph) {
    for (const Value& value : graph.values) m_taken.insert({value.name, value.source});
}

ValueId ValueNamer::add(const std::string& wanted, WeightPtr weight) {
    std::string name = wanted;
    for (size_t suffix = m_taken.size(); !m_taken.insert(name).second; ++suffix)
        name = fmt::format("{}_{}", wanted, suffix);
    return m_graph.addValue({.name = name, .source = name, .weight = std::move(weight)});
}

}  // namespace kerf
