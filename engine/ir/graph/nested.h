#pragma once

#include <algorithm>

#include "engine/ir/graph/graph.h"
#include "engine/ir/lowering/op_definition.h"

namespace kerf {

inline bool hasNestedNets(const Node& node) {
    return !node.captures.empty() ||
           std::ranges::any_of(node.attributes, [](const Attribute& entry) { return entry.as<GraphPtr>(); });
}

/// An If, which runs one of its nested nets, by its first input.
inline bool isBranching(const Node& node) {
    return node.row && node.row->type == "If" && !node.inputs.empty() && node.inputs[0] != noValue;
}

/// A call of a function that the model defines has a definition of this type, and the body as this nested net.
constexpr std::string_view functionCallType = "function";
constexpr std::string_view bodyAttribute = "function body";

/// Null unless the node calls a function.
inline GraphPtr functionBodyOf(const Node& node) {
    const Attribute* body = node.row && node.row->type == functionCallType ? node.attribute(bodyAttribute) : nullptr;
    return body ? std::get<GraphPtr>(body->data) : nullptr;
}

/// The first op that `matches`: the node itself, or one in its nested nets at any depth. Null if there is none.
template <class Predicate>
const Node* findWithin(const Node& node, const Predicate& matches) {
    if (matches(node)) return &node;
    for (const Attribute& attribute : node.attributes) {
        const GraphPtr* nested = attribute.as<GraphPtr>();
        if (!nested) continue;
        for (const Node& inner : (*nested)->nodes) {
            if (const Node* found = findWithin(inner, matches)) return found;
        }
    }
    return nullptr;
}

}  // namespace kerf
