// An op whose results follow from weights and fixed shapes becomes weights. GraphAnalysis::isConstant() keeps out
// random and quantization ops, weights that callers may replace, results much larger than what they are made from, and
// those such as Floor(Log(c)) that turn on a runtime's last bit.

#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

/// Most nets need an op to make each output, so there is no gain in folding the last one.
bool mustRemain(const GraphAnalysis& net, const Node& node) {
    if (!net.targetOpset().dialect->traits().hasInitNet && !net.isNested()) return false;
    const auto isOutput = [&](ValueId value) { return value != noValue && net.readers().isOutput(value); };
    const auto isComputed = [&](ValueId value) { return value != noValue && net.producer(value) != noNode; };
    return std::ranges::any_of(node.outputs, isOutput) && std::ranges::none_of(node.inputs, isComputed);
}

}  // namespace

void foldConstants(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    const Graph& graph = net.graph();
    // Backwards, so that the ops that only feed a folded one go with it.
    for (int index = int(graph.nodes.size()) - 1; index >= 0; --index) {
        const auto id = NodeId(index);
        const Node& node = graph.nodes[id];
        const auto isConstant = [&](ValueId value) { return net.isConstant(value); };
        if (!rewriter.isFree(id) || std::ranges::none_of(node.outputs, isConstant) || mustRemain(net, node)) continue;
        PatchBuilder builder(rewriter);
        for (const ValueId output : node.outputs) {
            if (!net.isUsed(output)) continue;
            const WeightPtr weight = net.constant(output);
            builder.replace(output, weight ? builder.patch().body.addValue({.weight = weight}) : noValue);
        }
        builder.commit({id}, "Folded " + graph.describe(id) + " into a weight");
    }
}

}  // namespace kerf::passes
