#include "engine/ir/graph/captures.h"

#include <unordered_map>

namespace kerf {

std::vector<std::pair<ValueId, ValueId>> capturedValues(const Graph& owner, const Node& node, const Graph& nested) {
    std::unordered_map<std::string_view, ValueId> outer;
    for (const ValueId value : node.captures) outer.emplace(owner.values[value].source, value);
    std::vector<std::pair<ValueId, ValueId>> pairs;
    for (const ValueId capture : nested.captures) {
        const auto found = outer.find(nested.values[capture].source);
        pairs.emplace_back(capture, found == outer.end() ? noValue : found->second);
    }
    return pairs;
}

}  // namespace kerf
