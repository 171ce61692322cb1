// The passes that change a net's interface or precision, and so run only on request.

#include "engine/base/text.h"
#include "engine/transform/passes/narrowing.h"
#include "engine/transform/passes/passes.h"
#include "engine/transform/surgery.h"

namespace kerf::passes {

void fixShapes(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    const ShapeHints& hints = rewriter.session().options.shapes;
    if (net.isNested()) return;
    const auto differs = [&](ValueId input) {
        const Value& value = net.graph().values[input];
        const auto hint = hints.find(value.source);
        return hint != hints.end() &&
               (!value.declared || value.declaredIsExample || value.declared->shape != hint->second.shape);
    };
    if (std::ranges::none_of(net.graph().inputs, differs)) return;
    const Model fixed = setInputShapes({net.targetOpset().dialect, std::make_shared<Graph>(net.graph())}, hints);
    PatchBuilder builder(rewriter);
    builder.patch().edit = [declared = fixed.graph](Graph& graph) {
        graph.values = declared->values;
        graph.nodes = declared->nodes;  // Their nested nets store shapes too.
        for (const ValueId input : graph.inputs) graph.values[input].declaredIsExample = false;
    };
    builder.commit({}, "Fixed the input shapes at " + toString(hints));
}

void freezeInitializers(Rewriter& rewriter) {
    const Graph& graph = rewriter.net().graph();
    const int64_t count =
        std::ranges::count_if(graph.inputs, [&](ValueId input) { return graph.values[input].weight != nullptr; });
    if (count == 0 || rewriter.net().isNested()) return;
    PatchBuilder builder(rewriter);
    builder.patch().edit = [](Graph& edited) {
        std::erase_if(edited.inputs, [&](ValueId input) { return edited.values[input].weight != nullptr; });
    };
    builder.commit({}, "Froze " + counted(count, "initializer") + " that callers could replace");
}

/// Each large float32 weight becomes a float16 one and a Cast, so the net computes as before.
void storeWeightsAsHalf(Rewriter& rewriter) {
    constexpr int64_t fewestElements = 1025;
    const GraphAnalysis& net = rewriter.net();
    if (!rewriter.session().isSettled) return;
    for (size_t index = 0; index < net.graph().values.size(); ++index) {
        const auto id = ValueId(index);
        const Value& value = net.graph().values[id];
        if (!value.weight || !net.isConstant(id) || net.isPinned(id)) continue;
        const TensorType& type = value.weight->type();
        if (type.dtype != DType::Float32 || type.elements().value() < fewestElements) continue;
        if (!survivesNarrowing(value.weight->load(), DType::Float16)) continue;
        PatchBuilder builder(rewriter);
        builder.changesRounding();
        const auto half = std::make_shared<Weight>(
            type.withDType(DType::Float16), [weight = value.weight] { return weight->load().cast(DType::Float16); });
        builder.replace(id, builder.emitter().cast(builder.emitter().weight(half, value.name + "_fp16"), DType::Float16,
                                                   DType::Float32));
        builder.commit({}, fmt::format("Stored \"{}\" as float16", value.name));
    }
}

}  // namespace kerf::passes
