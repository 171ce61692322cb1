#include "engine/transform/passes/layers.h"

namespace kerf::passes {

ImageOp imageOpOf(const GraphAnalysis& net, NodeId node) {
    if (!net.isRewritable(node) || !net.graph().nodes[node].domain.empty()) return {};
    ImageOp op{net.instructionMaking(node, net.slot(net.output(node)))};
    if (op.instruction && op.instruction->op.is<Transpose>())
        op = {net.instructionMaking(node, op.instruction->inputs[0]), true};
    const std::vector<ValueId>& inputs = net.graph().nodes[node].inputs;
    const bool fits = op.instruction && !op.instruction->inputs.empty() && !inputs.empty() &&
                      isImageInput(net, op, op.instruction->inputs[0], inputs[0]);
    return fits ? op : ImageOp();
}

bool isImageInput(const GraphAnalysis& net, const ImageOp& op, SlotId slot, ValueId value) {
    if (value == noValue) return false;
    if (!op.channelsLast) return slot == net.slot(value);
    const Instruction* move = net.program().producer(slot);
    return move && move->op.is<Transpose>() && move->inputs[0] == net.slot(value);
}

}  // namespace kerf::passes
