#include "engine/transform/stored_types.h"

namespace kerf {

const StoredTypes& StoredTypes::of(const Dialect* dialect) {
    static const StoredTypes defaults;
    const auto* own = dialect ? dialect->find<StoredTypes>() : nullptr;
    return own ? *own : defaults;
}

Graph StoredTypes::withInputTypes(const Shapes& shapes, std::span<const ValueId> inputs) const {
    Graph graph = *shapes.graph;
    for (const ValueId input : inputs) {
        graph.values[input].declared = *shapes.type(input);
        graph.values[input].declaredIsExample = true;
    }
    for (Value& value : graph.values) {
        if (value.declared && value.producer != noNode) value.declared = withUnknownDims(*value.declared);
    }
    return graph;
}

TensorType withUnknownDims(TensorType type) {
    std::ranges::fill(type.shape, Dim::symbol("?"));
    return type;
}

}  // namespace kerf
