#include "engine/transform/backend_transformer_base.h"

#include <algorithm>

#include "engine/dialects/caffe2/annotations.h"
#include "engine/dialects/onnx/records.h"
#include "engine/partition/plan/plan.h"

namespace kerf {

std::string BackendTransformerBase::getModelId(const Model& model) {
    for (const Attribute& argument : model.arguments) {
        if (argument.name != "model_id") continue;
        if (const auto* text = argument.as<std::string>(); text && !text->empty()) return *text;
        if (const auto* number = argument.as<int64_t>()) return std::to_string(*number);
    }
    // Caffe2 counts the nets that a process has seen, which would give one net different ids on different days.
    return fmt::format("unnamed_{}", std::stoul(fingerprintOf(*model.graph).substr(0, 7), nullptr, 16));
}

Model BackendTransformerBase::annotateOpIndex(const Model& model) {
    if (model.format != Format::Caffe2) return model;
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

Model BackendTransformerBase::addShapeToNet(const Model& model, const Shapes& shapes) {
    if (model.format == Format::Caffe2) return caffe2::withShapeInfo(model, shapes);
    auto graph = std::make_shared<Graph>(*model.graph);
    for (int id = 0; id < graph->values.size(); ++id) {
        const TensorType* type = shapes.type(ValueId(id));
        if (type && type->dtype != DType::Handle && !graph->values[id].weight) graph->values[id].declared = *type;
    }
    Model shaped = model;
    shaped.graph = std::move(graph);
    return shaped;
}

std::string BackendTransformerBase::dumpNet(const Model& model, const Shapes& shapes) {
    const Model shaped = addShapeToNet(annotateOpIndex(model), shapes);
    return model.format == Format::Caffe2 ? caffe2::netText(shaped) : onnx::netText(shaped);
}

ShapeHints BackendTransformerBase::ssaRewriteAndMapNames(const Model& model, const ShapeHints& hints) {
    m_inputMapping.clear();
    m_reverseInputMapping.clear();
    for (const Value& value : model.graph->values) {
        if (value.producer != noNode) continue;
        m_inputMapping.emplace(value.name, value.source);
        m_reverseInputMapping.emplace(value.source, value.name);
    }
    ShapeHints mapped;
    for (const auto& [name, type] : hints) {
        const bool isSsaName = !m_reverseInputMapping.contains(name) && m_inputMapping.contains(name);
        mapped.emplace(isSsaName ? m_inputMapping.at(name) : name, type);
    }
    return mapped;
}

ShapesPtr BackendTransformerBase::inferShapes(const Model& model, const ShapeHints& hints, const BoundShapeSpec& spec,
                                              const Progress& progress) {
    return kerf::inferShapes(model.graph, hints, spec, progress);
}

}  // namespace kerf
