// A Concat takes in the inputs of those before it that join along the same axis, and loses its empty inputs. One that
// puts the pieces of a tensor back together goes.

#include "engine/transform/passes/passes.h"
#include "engine/transform/passes/slices.h"

namespace kerf::passes {
namespace {

/// The axis of a node that joins exactly its inputs.
std::optional<int> joinedAxis(const GraphAnalysis& net, NodeId node) {
    const Unary<Concat> concat = net.unary<Concat>(node);
    if (!concat) return std::nullopt;
    const auto hasSlot = [&](ValueId input, SlotId slot) { return input != noValue && net.slot(input) == slot; };
    const bool joinsInputs =
        std::ranges::equal(net.graph().nodes[node].inputs, net.soleInstruction(node)->inputs, hasSlot);
    return joinsInputs ? std::optional(concat.op->axis) : std::nullopt;
}

/// The tensor of which the parts are all the pieces, in order. Else noValue.
ValueId wholeOf(const GraphAnalysis& net, const std::vector<ValueId>& parts, int axis) {
    ValueId whole = noValue;
    Dim end;
    for (const ValueId part : parts) {
        const NodeId cutter = net.producer(part);
        const Instruction* step =
            cutter != noNode && net.isUnderstood(cutter) ? net.instructionMaking(cutter, net.slot(part)) : nullptr;
        const Slice* slice = step ? step->op.as<Slice>() : nullptr;
        const ValueId source = slice ? net.inputWith(cutter, step->inputs[0]) : noValue;
        if (source == noValue || (whole != noValue && source != whole)) return noValue;
        if (slicedAxis(*slice, net.type(source)->shape) != axis || slice->starts[axis] != end) return noValue;
        whole = source;
        end = end + slice->sizes[axis];
    }
    return net.type(whole)->shape[axis] == end ? whole : noValue;
}

void flatten(Rewriter& rewriter, NodeId id, int axis) {
    const GraphAnalysis& net = rewriter.net();
    const std::vector<ValueId>& inputs = net.graph().nodes[id].inputs;
    std::vector<NodeId> matched{id};
    std::vector<ValueId> parts;
    for (std::vector<ValueId> pending(inputs.rbegin(), inputs.rend()); !pending.empty();) {
        const ValueId part = pending.back();
        pending.pop_back();
        const NodeId inner = net.producer(part);
        const NodeId reader = net.soleReader(part);
        if (rewriter.isFree(inner) && reader != noNode && joinedAxis(net, inner) == axis &&
            std::ranges::count(net.graph().nodes[reader].inputs, part) == 1) {
            matched.push_back(inner);
            pending.insert(pending.end(), net.graph().nodes[inner].inputs.rbegin(),
                           net.graph().nodes[inner].inputs.rend());
        } else if (net.type(part)->shape[axis] != 0) {
            parts.push_back(part);
        }
    }
    if (parts.empty() || parts == inputs) return;
    PatchBuilder builder(rewriter);
    for (ValueId& part : parts) part = builder.use(part);
    builder.replace(net.output(id), builder.emitter().concat(parts, axis));
    const std::string ops = describeNodes(net.graph(), matched);
    builder.commit(matched, matched.size() > 1 ? "Merged " + ops : "Removed the empty inputs of " + ops);
}

}  // namespace

void mergeConcats(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    const std::vector<NodeId> nodes = rewriter.rewritableNodes();
    for (const NodeId id : std::views::reverse(nodes)) {
        const std::optional<int> axis = rewriter.isFree(id) ? joinedAxis(net, id) : std::nullopt;
        if (!axis) continue;
        const ValueId whole = wholeOf(net, net.graph().nodes[id].inputs, *axis);
        if (whole != noValue && rewriter.canForward(net.output(id), whole)) {
            rewriter.forward(id, whole, "Removed " + net.graph().describe(id) + ", which joins what was just divided");
        } else {
            flatten(rewriter, id, *axis);
        }
    }
}

}  // namespace kerf::passes
