// Add(MatMul(a, b), c)  ->  Gemm(a, b, c), or Caffe2's FC. Both a and b must be matrices, and c must not make the
// product larger. A Transpose before a product that has a flag for it becomes that flag.

#include <array>

#include "engine/ir/lowering/compose.h"
#include "engine/ir/patterns/matching.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

bool fuseAdd(Rewriter& rewriter, NodeId id) {
    const GraphAnalysis& net = rewriter.net();
    const Instruction* instruction = net.soleInstruction(id);
    if (!instruction || !instruction->op.is<MatMul>()) return false;
    const ValueId product = net.output(id);
    const NodeId sum = net.soleReader(product);
    const Instruction* add = net.soleInstruction(sum);
    if (!isFn(add, Fn::Add)) return false;
    const ValueId a = net.inputWith(id, instruction->inputs[0]);
    const ValueId b = net.inputWith(id, instruction->inputs[1]);
    const ValueId bias = net.inputWith(sum, otherInput(*add, net.slot(product)));
    const TensorType& type = *net.type(product);
    if (a == noValue || b == noValue || bias == noValue || bias == product || type.rank() != 2 ||
        type.dtype != DType::Float32 || type != *net.type(net.output(sum)))
        return false;
    // A dynamic dim of the product may be 1 in a run, and Add would then broadcast it up to the bias.
    const auto fits = [](const Dim& own, const Dim& whole) { return own == 1 || own == whole; };
    const Shape& shape = net.type(bias)->shape;
    if (!std::equal(shape.rbegin(), shape.rend(), type.shape.rbegin(), fits)) return false;

    PatchBuilder builder(rewriter);
    builder.changesRounding();
    const std::array operands{builder.use(a), builder.use(b), builder.use(bias)};
    const bool isRow = shape == Shape{type.shape[1]};
    builder.replace(net.output(sum), builder.emitter().linear(*instruction->op.as<MatMul>(), operands[0], operands[1],
                                                              operands[2], isRow));
    return builder.commit({id, sum}, "Fused " + describeNodes(net.graph(), {id, sum}) + " into one layer");
}

void foldTranspose(Rewriter& rewriter, NodeId id) {
    const GraphAnalysis& net = rewriter.net();
    const Unary<Transpose> transpose = net.unary<Transpose>(id);
    const NodeId product = transpose ? net.soleReader(net.output(id)) : noNode;
    if (!net.isRewritable(product)) return;
    const int rank = net.type(transpose.input)->rank();
    Ints swapped = axisRange(0, rank - 2);
    swapped.insert(swapped.end(), {rank - 1, rank - 2});
    const std::vector<ValueId>& inputs = net.graph().nodes[product].inputs;
    if (transpose.op->perm != swapped || std::ranges::count(inputs, net.output(id)) != 1) return;

    Node node = net.graph().nodes[product];
    PatchBuilder builder(rewriter);
    if (!builder.emitter().flipOperand(node, int(std::ranges::find(inputs, net.output(id)) - inputs.begin()), rank))
        return;
    builder.replace(net.output(product), builder.repeat(node, net.output(id), builder.use(transpose.input)));
    builder.commit({id, product},
                   fmt::format("Folded {} into {}", net.graph().describe(id), net.graph().describe(product)));
}

}  // namespace

void fuseGemm(Rewriter& rewriter) {
    const std::vector<NodeId> nodes = rewriter.rewritableNodes();
    for (const NodeId id : std::views::reverse(nodes)) {
        if (!fuseAdd(rewriter, id)) foldTranspose(rewriter, id);
    }
}

}  // namespace kerf::passes
