#include "engine/partition/exports/backend_transformer_base.h"

#include "engine/partition/exports/cut_format.h"

namespace kerf {

std::string BackendTransformerBase::getModelId(const Model& model) {
    for (const Attribute& argument : model.arguments) {
        if (argument.name != "model_id") continue;
        if (const auto* text = argument.as<std::string>(); text && !text->empty()) return *text;
        if (const auto* number = argument.as<int64_t>()) return std::to_string(*number);
    }
    // A count of the nets that a process has seen would give one net different ids on different days.
    return fmt::format("unnamed_{}", std::stoul(fingerprintOf(*model.graph).substr(0, 7), nullptr, 16));
}

Model BackendTransformerBase::annotateOpIndex(const Model& model) { return CutFormat::of(model).withPositions(model); }

Model BackendTransformerBase::addShapeToNet(const Model& model, const Shapes& shapes) {
    return CutFormat::of(model).withShapes(model, shapes);
}

std::string BackendTransformerBase::dumpNet(const Model& model, const Shapes& shapes) {
    return CutFormat::of(model).text(addShapeToNet(annotateOpIndex(model), shapes));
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
