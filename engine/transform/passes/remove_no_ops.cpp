// Ops that give their input unchanged go: Identity, Dropout in testing, a Reshape, Cast, Slice or Pad that changes
// nothing, x + 0, x * 1, Relu after Relu. So do first states of zeros, which a recurrent op assumes anyway.

#include <unordered_set>
#include <utility>

#include "engine/ir/ops/pool.h"
#include "engine/ir/patterns/matching.h"
#include "engine/transform/passes/passes.h"

namespace kerf::passes {
namespace {

/// The operand that an elementwise op leaves as it is, or noSlot.
SlotId unchangedOperand(const GraphAnalysis& net, Fn fn, std::span<const SlotId> operands) {
    const auto besides = [&](double neutral, bool commutes) {
        if (net.number(operands[1]) == neutral) return operands[0];
        return commutes && net.number(operands[0]) == neutral ? operands[1] : noSlot;
    };
    if (fn == Fn::Add || fn == Fn::Sub) return besides(0, fn == Fn::Add);
    if (fn == Fn::Mul || fn == Fn::Div || fn == Fn::Pow) return besides(1, fn == Fn::Mul);
    if (fn == Fn::And || fn == Fn::Or) return besides(fn == Fn::And ? 1 : 0, true);
    if (fn == Fn::Where) {
        const std::optional<double> condition = net.number(operands[0]);
        return condition ? operands[*condition != 0 ? 1 : 2] : noSlot;
    }
    const Instruction* before = net.program().producer(operands[0]);
    const bool repeats = isFn(before, fn);
    return repeats && (fn == Fn::Relu || fn == Fn::Abs) ? operands[0] : noSlot;
}

bool takesEachElement(const Pool& pool) {
    const Window& window = pool.window;
    const Shape none(window.rank(), 0);
    return pool.kind != Pool::Kind::ArgMax && window.volume() == 1 && product(window.strides) == 1 &&
           window.padsBefore == none && window.padsAfter == none;
}

ValueId passedOn(const GraphAnalysis& net, NodeId id) {
    const Node& node = net.graph().nodes[id];
    if (net.hasEffects(id) || !net.isUsed(node.outputs[0])) return noValue;
    if (net.targetOpset().isCopy(node)) return node.inputs[0];
    const auto isUsed = [&](ValueId value) { return net.isUsed(value); };
    if (!net.isUnderstood(id) || std::ranges::any_of(node.outputs | std::views::drop(1), isUsed)) return noValue;

    SlotId slot = net.slot(node.outputs[0]);
    if (const Instruction* instruction = net.soleInstruction(id)) {
        if (const auto* op = instruction->op.as<Elementwise>())
            slot = unchangedOperand(net, op->fn, instruction->inputs);
        if (instruction->op.is<Pool>() && takesEachElement(*instruction->op.as<Pool>())) slot = instruction->inputs[0];
    }
    const ValueId input = slot == noSlot ? noValue : net.inputWith(id, slot);
    return input != noValue && *net.type(input) == *net.type(node.outputs[0]) ? input : noValue;
}

void dropZeroStates(Rewriter& rewriter, NodeId id) {
    const GraphAnalysis& net = rewriter.net();
    const Node& node = net.graph().nodes[id];
    std::vector<size_t> zeros = net.targetOpset().rules->inputsZeroByDefault(node);
    std::erase_if(zeros, [&](size_t index) { return net.number(net.slot(node.inputs[index])) != 0.0; });
    if (zeros.empty()) return;
    PatchBuilder builder(rewriter);
    Node lean = node;
    for (const size_t index : zeros) lean.inputs[index] = noValue;
    while (lean.inputs.back() == noValue) lean.inputs.pop_back();
    for (ValueId& input : lean.inputs) input = builder.use(input);
    for (ValueId& output : lean.outputs) {
        if (output == noValue) continue;
        const ValueId fresh = builder.patch().body.addValue({});
        builder.replace(std::exchange(output, fresh), fresh);
    }
    builder.patch().body.addNode(std::move(lean));
    builder.commit({id}, "Removed the zero states that " + net.graph().describe(id) + " starts from");
}

}  // namespace

void removeNoOps(Rewriter& rewriter) {
    const GraphAnalysis& net = rewriter.net();
    std::unordered_set<ValueId> renamed;
    for (size_t index = 0; index < net.graph().nodes.size(); ++index) {
        const auto id = NodeId(index);
        if (!rewriter.isFree(id)) continue;
        const ValueId input = passedOn(net, id);
        if (input == noValue) {
            if (net.isUnderstood(id)) dropZeroStates(rewriter, id);
            continue;
        }
        // A value can take the name of one output only. If its own op goes in this round, the next one decides.
        const bool namesOutput = net.readers().isOutput(net.output(id));
        if (!rewriter.canForward(net.output(id), input)) continue;
        if (namesOutput && (!rewriter.isFree(net.producer(input)) || !renamed.insert(input).second)) continue;
        rewriter.forward(id, input, "Removed " + net.graph().describe(id) + ", which changes nothing");
    }
}

}  // namespace kerf::passes
