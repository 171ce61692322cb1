// A Slice of a Slice becomes one. A Slice that takes back one part of a Concat goes. Slices that divide a tensor among
// them become one Split.

#include <map>

#include "engine/transform/passes/passes.h"
#include "engine/transform/passes/slices.h"

namespace kerf::passes {
namespace {

void mergePair(Rewriter& rewriter, NodeId id, const Unary<Slice>& outer) {
    const GraphAnalysis& net = rewriter.net();
    const NodeId first = net.producer(outer.input);
    const Unary<Slice> inner = net.unary<Slice>(first);
    if (!inner || net.soleReader(outer.input) != id) return;
    Slice both = *outer.op;
    for (size_t axis = 0; axis < both.steps.size(); ++axis) {
        both.starts[axis] = inner.op->starts[axis] + both.starts[axis] * inner.op->steps[axis];
        both.steps[axis] *= inner.op->steps[axis];
    }
    PatchBuilder builder(rewriter);
    builder.replace(net.output(id),
                    builder.emitter().slice(builder.use(inner.input), net.type(inner.input)->shape, both));
    builder.commit({first, id}, "Merged " + describeNodes(net.graph(), {first, id}));
}

void takeBackPart(Rewriter& rewriter, NodeId id, const Unary<Slice>& slice) {
    const GraphAnalysis& net = rewriter.net();
    const NodeId joiner = net.producer(slice.input);
    const Unary<Concat> concat = net.unary<Concat>(joiner);
    if (!concat || slicedAxis(*slice.op, net.type(slice.input)->shape) != concat.op->axis) return;
    const int axis = concat.op->axis;
    Dim start;
    for (const SlotId slot : net.soleInstruction(joiner)->inputs) {
        const TensorType& type = net.program().type(slot);
        const ValueId part = net.inputWith(joiner, slot);
        if (part != noValue && start == slice.op->starts[axis] && type == *net.type(net.output(id))) {
            if (!rewriter.canForward(net.output(id), part)) return;
            rewriter.forward(id, part,
                             fmt::format("Removed {}, which takes back an input of {}", net.graph().describe(id),
                                         net.graph().describe(joiner)));
            return;
        }
        start = start + type.shape[axis];
    }
}

/// `pieces` are Slices of `whole` along `axis`, by their starts.
void makeSplit(Rewriter& rewriter, ValueId whole, int axis, const std::map<int64_t, NodeId>& pieces) {
    const GraphAnalysis& net = rewriter.net();
    std::vector<NodeId> nodes;
    Ints sizes;
    int64_t end = 0;
    for (auto piece = pieces.find(0); piece != pieces.end(); piece = pieces.find(end)) {
        nodes.push_back(piece->second);
        end += sizes.emplace_back(net.type(net.output(piece->second))->shape[axis].value());
    }
    if (nodes.size() < 2 || net.type(whole)->shape[axis] != end) return;
    PatchBuilder builder(rewriter);
    const std::vector<ValueId> parts = builder.emitter().split(builder.use(whole), axis, sizes);
    for (size_t i = 0; i < nodes.size(); ++i) builder.replace(net.output(nodes[i]), parts[i]);
    builder.commit(nodes, "Merged " + describeNodes(net.graph(), nodes) + " into a Split");
}

}  // namespace

void mergeSlices(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    std::map<std::pair<ValueId, int>, std::map<int64_t, NodeId>> siblings;
    for (const NodeId id : rewriter.rewritableNodes()) {
        const Unary<Slice> slice = net.unary<Slice>(id);
        if (!slice) continue;
        mergePair(rewriter, id, slice);
        takeBackPart(rewriter, id, slice);

        // Older runtimes split only these types.
        const TensorType& whole = *net.type(slice.input);
        const std::optional<int> axis = slicedAxis(*slice.op, whole.shape);
        if (!rewriter.isFree(id) || !axis || (whole.dtype != DType::Float32 && whole.dtype != DType::Int32)) continue;
        const Dim& start = slice.op->starts[*axis];
        const Dim& size = slice.op->sizes[*axis];
        if (start.isConstant() && size.isConstant() && size != 0)
            siblings[{slice.input, *axis}].emplace(start.value(), id);
    }
    for (const auto& [whole, pieces] : siblings) makeSplit(rewriter, whole.first, whole.second, pieces);
}

}  // namespace kerf::passes
