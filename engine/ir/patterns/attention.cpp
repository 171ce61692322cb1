#include "engine/ir/patterns/attention.h"

#include "engine/ir/ops/matmul.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/patterns/matching.h"

namespace kerf {

std::optional<AttentionMatch> matchAttention(const UseDef& index, InstructionId scoring, const IsFree& isFree) {
    const Program& program = index.program();
    const Instruction& first = program.instructions[scoring];
    const MatMul* product = first.op.as<MatMul>();
    if (!product || first.inputs.size() > 2) return std::nullopt;
    AttentionMatch match{.queries = {first.inputs[0], product->transposeA},
                         .keys = {first.inputs[1], product->transposeB},
                         .scores = first.outputs[0]};
    const Shape& shape = program.type(match.scores).shape;

    // Takes an instruction into the match, and gives the one after it, or null.
    const auto take = [&](const Instruction& instruction) -> const Instruction* {
        match.result = instruction.outputs[0];
        match.instructions.push_back(program.slots[match.result].producer);
        const InstructionId id = index.soleReader(match.result);
        const bool follows = id != noInstruction && isFree(id) && !program.instructions[id].outputs.empty();
        return follows ? &program.instructions[id] : nullptr;
    };
    const Instruction* next = take(first);
    if (const auto [scaled, factor] = matchScaling(program, next ? next->outputs[0] : noSlot); scaled != noSlot) {
        match.scale = factor;
        next = take(*next);
    }
    if (isFn(next, Fn::Add) && next->inputs[0] != next->inputs[1] && program.type(next->outputs[0]).shape == shape) {
        match.mask = otherInput(*next, match.result);
        next = take(*next);
    }
    const Softmax* softmax = next ? next->op.as<Softmax>() : nullptr;
    if (!softmax || softmax->log || softmax->axis + 1 != std::ssize(shape)) return std::nullopt;
    next = take(*next);
    const MatMul* mixing = next ? next->op.as<MatMul>() : nullptr;
    if (!mixing || mixing->transposeA || next->inputs.size() > 2 || next->inputs[1] == match.result)
        return std::nullopt;
    match.values = {next->inputs[1], mixing->transposeB};
    take(*next);

    for (SlotId* operand : {&match.queries.slot, &match.keys.slot}) {
        const InstructionId source = index.privateProducer(*operand);
        const auto [scaled, factor] = matchScaling(program, *operand);
        if (source == noInstruction || !isFree(source) || scaled == noSlot) continue;
        *operand = scaled;
        match.scale *= factor;
        if (match.instructions[0] != source) match.instructions.insert(match.instructions.begin(), source);
    }
    std::ranges::sort(match.instructions);
    return match;
}

}  // namespace kerf
