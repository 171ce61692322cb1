#include "engine/ir/graph/weights.h"

namespace kerf {

int64_t weightBytesOf(const Graph& graph) {
    const auto bytesOf = [](const WeightPtr& weight) { return weight ? weight->type().bytes().value() : 0; };
    int64_t bytes = 0;
    for (const Value& value : graph.values) bytes += bytesOf(value.weight);
    for (const Node& node : graph.nodes) {
        bytes += nestedWeightBytesOf(node);
        for (const Attribute& attribute : node.attributes) {
            if (const auto* weight = attribute.as<WeightPtr>()) bytes += bytesOf(*weight);
        }
    }
    return bytes;
}

int64_t nestedWeightBytesOf(const Node& node) {
    int64_t bytes = 0;
    for (const Attribute& attribute : node.attributes) {
        if (const auto* nested = attribute.as<GraphPtr>()) bytes += weightBytesOf(**nested);
    }
    return bytes;
}

}  // namespace kerf
