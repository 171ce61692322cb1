// Add(Expand(x), y)  ->  Add(x, y), for any elementwise op whose own broadcasting gives the same shape.

#include "engine/transform/passes/passes.h"

namespace kerf::passes {

void removeExpands(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    for (const NodeId id : rewriter.rewritableNodes()) {
        const Unary<Expand> expand = net.unary<Expand>(id);
        const NodeId reader = expand ? net.soleReader(net.output(id)) : noNode;
        const Instruction* step = net.soleInstruction(reader);
        if (!step || !step->op.is<Elementwise>()) continue;
        const Node& node = net.graph().nodes[reader];
        if (!net.targetOpset().rules->broadcastsInputs(node, net.targetOpset().version)) continue;
        Shape shape;
        for (const ValueId input : node.reads())
            shape = broadcastShapes(shape, net.type(input == net.output(id) ? expand.input : input)->shape);
        if (shape != net.type(net.output(reader))->shape) continue;
        PatchBuilder builder(rewriter);
        builder.replace(net.output(reader), builder.repeat(node, net.output(id), builder.use(expand.input)));
        builder.commit({id, reader}, fmt::format("Removed {}, since {} broadcasts", net.graph().describe(id),
                                                 net.graph().describe(reader)));
    }
}

}  // namespace kerf::passes
