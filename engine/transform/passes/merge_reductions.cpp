// A reduction takes in the op after it that only puts the reduced axes back as dims of 1, or only drops them.

#include "engine/ir/ops/reduce.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {

void mergeReductions(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    for (const NodeId id : rewriter.rewritableNodes()) {
        if (!net.graph().nodes[id].type.starts_with("Reduce")) continue;
        const NodeId reader = net.soleReader(net.output(id));
        const auto steps = net.instructionsOf(id);
        const auto step = std::ranges::find_if(steps, [](const Instruction& other) { return other.op.is<Reduce>(); });
        if (step == steps.end() || net.unary<Reshape>(reader).input != net.output(id)) continue;

        const Shape& kept = net.program().type(step->outputs[0]).shape;
        Shape dropped = kept;
        for (const int64_t axis : std::views::reverse(step->op.as<Reduce>()->axes))
            dropped.erase(dropped.begin() + axis);
        const Shape& wanted = net.type(net.output(reader))->shape;
        if (wanted != kept && wanted != dropped) continue;
        Node node = net.graph().nodes[id];
        putAttribute(node, "keepdims", int64_t{wanted == kept ? 1 : 0});
        PatchBuilder builder(rewriter);
        builder.replace(net.output(reader), builder.repeat(node, node.inputs[0], builder.use(node.inputs[0])));
        builder.commit({id, reader}, "Merged " + describeNodes(net.graph(), {id, reader}));
    }
}

}  // namespace kerf::passes
