#include "engine/transform/net_totals.h"

#include "engine/ir/graph/nested.h"
#include "engine/ir/graph/weights.h"

namespace kerf {
namespace {

int64_t opCountOf(const Graph& graph) {
    int64_t count = std::ssize(graph.nodes);
    for (const Node& node : graph.nodes) {
        for (const Attribute& attribute : node.attributes) {
            const GraphPtr* nested = attribute.as<GraphPtr>();
            if (nested && !functionBodyOf(node)) count += opCountOf(**nested);
        }
    }
    return count;
}

}  // namespace

NetTotals totalsOf(const Shapes& shapes) {
    Cost cost;
    for (const NodeFacts& facts : shapes.nodes) cost += facts.cost;
    return {opCountOf(*shapes.graph), cost.flops, cost.bytes, weightBytesOf(*shapes.graph), shapes.assumedSizes};
}

std::optional<Dim> flopsFormula(const Shapes& shapes, NodeId node) {
    const Estimate& counted = shapes.nodes[node].cost.flops;
    if (counted.isUnlimited || counted.least < counted.value) return std::nullopt;
    Dim sum;
    try {
        for (const Instruction& instruction : shapes.instructionsOf(node))
            sum = sum + flopsInARun(shapes.program, instruction);
    } catch (const Error&) {
        return std::nullopt;  // Its coefficients overflow.
    }
    // What runs inside a branch or a loop is in no instruction.
    const bool isWhole = estimate(sum, shapes.assumedSizes).value == counted.value;
    return isWhole && !sum.isConstant() ? std::optional(sum) : std::nullopt;
}

}  // namespace kerf
