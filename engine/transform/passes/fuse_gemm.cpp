// Add(MatMul(a, b), c)  ->  Gemm(a, b, c), or Caffe2's FC. Both a and b must be matrices, and c must not make the
// product larger. A Transpose before the product becomes a flag.

#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

bool fuse(Rewriter& rewriter, NodeId product, NodeId sum, ValueId bias, bool takesTransposes) {
    const Scope& net = rewriter.net();
    const Instruction& step = *net.soleStep(product);
    MatMul op = *step.op.as<MatMul>();
    std::vector<NodeId> matched{product, sum};
    Draft draft(rewriter);
    const auto operand = [&](SlotId slot, bool& isTransposed) {
        const ValueId value = net.inputWith(product, slot);
        if (value == noValue || net.type(value)->rank() != 2) return noValue;
        const Unary<Transpose> transpose = net.unary<Transpose>(net.producer(value));
        if (!takesTransposes || !transpose || net.soleReader(value) != product || step.inputs[0] == step.inputs[1])
            return draft.use(value);
        isTransposed = !isTransposed;
        matched.push_back(net.producer(value));
        return draft.use(transpose.input);
    };
    const ValueId a = operand(step.inputs[0], op.transposeA);
    const ValueId b = operand(step.inputs[1], op.transposeB);
    if (a == noValue || b == noValue) return false;
    const bool isRow = net.type(bias)->shape == Shape{net.type(net.output(sum))->shape[1]};
    draft.replace(net.output(sum), draft.spell().linear(op, a, b, draft.use(bias), isRow));
    return draft.commit(matched, "Fused " + describeNodes(net.graph(), matched) + " into one layer");
}

}  // namespace

void fuseGemm(Rewriter& rewriter) {
    const Scope& net = rewriter.net();
    for (const NodeId id : rewriter.plainNodes()) {
        const Instruction* step = net.soleStep(id);
        if (!step || !step->op.is<MatMul>()) continue;
        const ValueId product = net.output(id);
        const NodeId sum = net.soleReader(product);
        const Instruction* add = net.soleStep(sum);
        if (!add || !add->op.is<Elementwise>() || add->op.as<Elementwise>()->fn != Fn::Add) continue;
        const TensorType& type = *net.type(product);
        const ValueId bias = net.inputWith(sum, add->inputs[add->inputs[0] == net.slot(product) ? 1 : 0]);
        if (bias == noValue || bias == product || type.dtype != DType::Float32 || type != *net.type(net.output(sum)))
            continue;
        // A dynamic dim of the product may be 1 in a run, and Add would then broadcast it up to the bias.
        const auto fits = [](const Dim& own, const Dim& whole) { return own == 1 || own == whole; };
        const Shape& shape = net.type(bias)->shape;
        if (!std::equal(shape.rbegin(), shape.rend(), type.shape.rbegin(), fits)) continue;
        if (!fuse(rewriter, id, sum, bias, true)) fuse(rewriter, id, sum, bias, false);
    }
}

}  // namespace kerf::passes
