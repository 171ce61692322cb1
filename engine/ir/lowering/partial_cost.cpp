#include "engine/ir/lowering/partial_cost.h"

namespace kerf {

Cost partialCostOf(const Node& node, const NestedCosts& nested) {
    std::optional<Cost> either;
    for (const Attribute& attribute : node.attributes) {
        if (!attribute.as<GraphPtr>()) continue;
        Cost total = Cost::unknown();
        if (const auto found = nested.find(attribute.as<GraphPtr>()->get()); found != nested.end()) {
            for (const Cost& cost : found->second) total += cost;
        }
        either = either ? Cost{eitherOf(either->flops, total.flops), eitherOf(either->bytes, total.bytes)} : total;
    }
    return either.value_or(Cost::unknown());
}

}  // namespace kerf
