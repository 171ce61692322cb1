#pragma once

#include "engine/ir/graph/graph.h"

namespace kerf {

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
