#include "engine/transform/save_gate.h"

#include "engine/transform/stored_types.h"

namespace kerf {
namespace {

/// Otherwise inference guesses their types from the ops that read them.
bool declaresItsInputs(const Graph& graph) {
    return std::ranges::all_of(
        graph.inputs, [&](ValueId input) { return graph.values[input].declared || graph.values[input].weight; });
}

/// Null unless inference stopped at the op itself, and not for want of data or of the elements of a sequence.
const Problem* misfitAt(const Shapes& shapes, NodeId node) {
    const NodeFacts& facts = shapes.nodes[node];
    if (facts.isLowered() || facts.dependsOnData) return nullptr;
    const Problem& problem = shapes.problems[facts.problem];
    if (problem.kind != Problem::Kind::Stopped || problem.node != node || problem.value != noValue) return nullptr;
    const auto isTensor = [&](ValueId value) { return shapes.type(value)->dtype != DType::Handle; };
    return std::ranges::all_of(shapes.graph->nodes[node].reads(), isTensor) ? &problem : nullptr;
}

ShapeHints withDynamicDimsAt(const Graph& graph, int64_t size) {
    ShapeHints hints;
    for (const ValueId input : graph.inputs) {
        const Value& value = graph.values[input];
        if (!value.declared || isConstant(value.declared->shape)) continue;
        TensorType& type = hints[value.source] = *value.declared;
        for (Dim& dim : type.shape) dim = dim.isConstant() ? dim : Dim(size);
    }
    return hints;
}

/// Inference also stops where the answer depends on a dynamic size, so only a stop at fixed sizes proves anything.
bool failsAtEverySize(std::span<const ShapesPtr> trials, NodeId node) {
    const auto fails = [&](const ShapesPtr& trial) {
        const auto isFixed = [&](ValueId value) { return isConstant(trial->type(value)->shape); };
        return misfitAt(*trial, node) && std::ranges::all_of(trial->graph->nodes[node].reads(), isFixed);
    };
    const auto fits = [&](const ShapesPtr& trial) { return trial->nodes[node].isLowered(); };
    return std::ranges::any_of(trials, fails) && std::ranges::none_of(trials, fits);
}

}  // namespace

SaveGate::SaveGate(Model source) : m_source(std::move(source)) {
    // In a file, even an input or output without a type has an entry that says so.
    if (m_source.record) return;
    for (const auto* values : {&m_source.graph->inputs, &m_source.graph->outputs}) {
        for (const ValueId id : *values) m_untypedInSource.insert(m_source.graph->values[id].source);
    }
}

Model SaveGate::pass(const Model& model, const Progress& progress) {
    const bool isSourceInMemory = !model.record && model.graph == m_source.graph;
    if (isSourceInMemory || model.dialect->isAsRead(model)) return model;
    const ShapesPtr shapes = inferShapes(model.graph, {}, {}, progress);
    const bool trustsShapes = declaresItsInputs(*model.graph);
    if (trustsShapes) requireNoNewProblem(*shapes, progress);
    Model passed = model;
    passed.graph = StoredTypes::of(model.dialect).forSaving(*shapes, trustsShapes, m_untypedInSource);
    return passed;
}

void SaveGate::requireNoNewProblem(const Shapes& shapes, const Progress& progress) {
    std::vector<ShapesPtr> trials;
    for (const Problem& problem : shapes.problems) {
        if (problem.node == noNode || misfitAt(shapes, problem.node) != &problem) continue;
        if (!fittedInFile(*shapes.graph, problem.node, progress)) continue;
        if (trials.empty()) {
            for (const int64_t size : {1, 64, 224})
                trials.push_back(inferShapes(shapes.graph, withDynamicDimsAt(*shapes.graph, size), {}, progress));
        }
        require(!failsAtEverySize(trials, problem.node), "the net would no longer run: {}", problem.message);
    }
}

bool SaveGate::fittedInFile(const Graph& graph, NodeId node, const Progress& progress) {
    if (!m_fitted) {
        m_fitted.emplace();
        const GraphPtr original = m_source.dialect->originalGraphOf(m_source, progress);
        const ShapesPtr shapes = original ? inferShapes(original, {}, {}, progress) : nullptr;
        m_allFitted = original != nullptr;
        for (size_t id = 0; original && id < original->nodes.size(); ++id) {
            bool& fitted =
                m_fitted->try_emplace({original->nodes[id].type, original->label(NodeId(id))}, true).first->second;
            fitted = fitted && shapes->nodes[id].isLowered();
            m_allFitted = m_allFitted && fitted;
        }
    }
    const auto found = m_fitted->find({graph.nodes[node].type, graph.label(node)});
    return found == m_fitted->end() ? m_allFitted : found->second;
}

std::vector<std::string> unknownRankWarnings(const Model& model) {
    return StoredTypes::of(model.dialect).warnings(*model.graph);
}

}  // namespace kerf
