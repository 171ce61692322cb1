#pragma once

#include "engine/ir/graph/graph.h"

namespace kerf {

/// The weight behind a value, or the tensor in the ONNX Constant that makes it. Null for any other value.
inline WeightPtr storedTensorOf(const Graph& graph, ValueId id) {
    const Value& value = graph.values[id];
    if (value.weight || value.producer == noNode) return value.weight;
    const Node& producer = graph.nodes[value.producer];
    const Attribute* stored = producer.type == "Constant" ? producer.attribute("value") : nullptr;
    return stored && stored->as<WeightPtr>() ? *stored->as<WeightPtr>() : nullptr;
}

}  // namespace kerf
