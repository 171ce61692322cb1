#include "engine/transform/given_inputs.h"

#include "engine/ir/graph/missing_weight.h"
#include "engine/ir/graph/nested.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

bool hasSizesOf(const TensorType& declared, const TensorType& given) {
    const auto fits = [](const Dim& own, const Dim& other) { return !own.isConstant() || own == other; };
    return std::ranges::equal(declared.shape, given.shape, fits);
}

/// The ops that `results` need and that refuse their inputs. A branch that does so may never be taken.
std::vector<const Problem*> refusalsIn(const Shapes& shapes, std::span<const ValueId> results) {
    const Graph& graph = *shapes.graph;
    std::vector<const Problem*> refusals;
    for (const NodeId node : nodesFeeding(graph, results)) {
        const NodeFacts& facts = shapes.nodes[node];
        if (facts.isLowered() || facts.dependsOnData || hasNestedNets(graph.nodes[node])) continue;
        const Problem& problem = shapes.problems[facts.problem];
        if (problem.kind == Problem::Kind::Stopped && problem.node == node && problem.value == noValue)
            refusals.push_back(&problem);
    }
    return refusals;
}

/// The refusals that are there without the hints too are not their fault.
std::vector<bool> opsRefusingAnyInputs(const GraphPtr& graph, const Progress& progress) {
    const ShapesPtr shapes = inferShapes(graph, {}, {}, progress);
    std::vector<bool> refuses(graph->nodes.size());
    for (const Problem* refusal : refusalsIn(*shapes, graph->outputs)) refuses[refusal->node] = true;
    return refuses;
}

}  // namespace

bool hasDeclaredSizes(const Graph& graph, const ShapeHints& types) {
    return std::ranges::all_of(graph.inputs, [&](ValueId input) {
        const Value& value = graph.values[input];
        const auto given = types.find(value.source);
        return !value.declared || value.declaredIsExample || given == types.end() ||
               hasSizesOf(*value.declared, given->second);
    });
}

void requireFittingTypes(const GraphPtr& graph, const ShapeHints& types, bool replacesSizes, const Progress& progress) {
    if (types.empty()) return;
    for (const ValueId input : graph->inputs) {
        const Value& value = graph->values[input];
        const auto given = types.find(value.source);
        if (given == types.end() || value.declaredIsExample) continue;
        const DType own = value.declared ? value.declared->dtype : value.declaredDType;
        const DType dtype = given->second.dtype;
        require(own == DType::Unknown || dtype == DType::Unknown || dtype == own, "input \"{}\" must be {}, but is {}",
                value.source, own, dtype);
        if (!value.declared) continue;
        const bool hasRank = value.declared->rank() == given->second.rank();
        require(hasRank && (replacesSizes || hasSizesOf(*value.declared, given->second)),
                "input \"{}\" must be {}, but is {}", value.source, value.declared->shape, given->second.shape);
    }
    const ShapesPtr shapes = inferShapes(graph, types, {}, progress);
    const std::vector<const Problem*> refusals = refusalsIn(*shapes, graph->outputs);
    const std::vector<bool> refusesAny = refusals.empty() ? std::vector<bool>() : opsRefusingAnyInputs(graph, progress);
    for (const Problem* refusal : refusals) require(refusesAny[refusal->node], "{}", refusal->message);
}

void requireFittingSamples(const GraphPtr& graph, std::span<const NamedTensors> samples, bool replacesSizes,
                           const Progress& progress) {
    if (samples.empty()) return;
    std::vector<bool> isRead(graph->values.size());
    for (const NodeId node : nodesFeeding(*graph, graph->outputs)) {
        for (const ValueId value : graph->nodes[node].reads()) isRead[value] = true;
    }
    for (size_t i = 0; i < samples.size(); ++i) {
        withContext(
            samples.size() > 1 ? fmt::format("sample {} does not run", i + 1) : "the given inputs do not run", [&] {
                const ShapeHints types = hintsFrom(samples[i]);
                if (i == 0 || types != hintsFrom(samples[i - 1]))
                    requireFittingTypes(graph, types, replacesSizes, progress);
                for (const ValueId input : graph->inputs) {
                    const Value& value = graph->values[input];
                    if (value.weight || !isRead[input] || samples[i].contains(value.source)) continue;
                    const auto* weight = dynamic_cast<const MissingWeight*>(value.record.get());
                    throw Error(weight ? weight->message : fmt::format("input \"{}\" is missing", value.source));
                }
            });
    }
}

bool hasUnsupportedOp(const Shapes& shapes, std::span<const ValueId> results) {
    const Graph& graph = *shapes.graph;
    const auto holdsUnknownOp = [&](NodeId node) {
        return findWithin(graph.nodes[node], [](const Node& op) { return !op.row; }) != nullptr;
    };
    return std::ranges::any_of(nodesFeeding(graph, results), holdsUnknownOp) || !refusalsIn(shapes, results).empty();
}

}  // namespace kerf
