#include "engine/runtime/simplify.h"

#include <utility>

#include "engine/ir/lowering/builder.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/ir/lowering/use_def.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/patterns/affine.h"
#include "engine/ir/patterns/matching.h"
#include "engine/ir/patterns/movement.h"
#include "engine/ir/patterns/normalization.h"
#include "engine/ir/patterns/step_reach.h"

namespace kerf {
namespace {

/// Applies the patterns that the passes use, in place. No rewrite gives a slot with a sole reader a second one, so the
/// use-def index of the program as it was stays good for that question.
class Simplifier {
public:
    Simplifier(Program& program, std::span<const InstructionId> live, std::span<const SlotId> results,
               const MayFuse& mayFuse, bool isSubgraph)
        : m_program(program),
          m_mayFuse(mayFuse),
          m_index(program, live, results),
          m_stepReach(stepReachOfSlots(program, live, isSubgraph ? results : std::span<const SlotId>())) {}

    void rewrite(Instruction& instruction) {
        if (instruction.outputs.empty()) return;
        if (instruction.op.is<Conv>()) foldPad(instruction);
        if (instruction.op.is<Conv>() || instruction.op.is<ConvTranspose>()) foldScales(instruction);
        if (instruction.op.is<Transpose>()) mergeTransposes(instruction);
        replaceSquare(instruction);
        fuseNormalization(instruction);
        mergeScales(instruction);
    }

private:
    /// Scales and shifts that each alone read the one before.
    struct AffineChain {
        Affine map;
        std::vector<Instruction*> links{};
    };

    /// The producer of the first input, if nothing else needs that.
    const Instruction* fusableProducer(const Instruction& reader) const {
        if (m_index.privateProducer(reader.inputs[0]) == noInstruction) return nullptr;
        const Instruction* producer = m_program.producer(reader.inputs[0]);
        return m_mayFuse(*producer, reader) ? producer : nullptr;
    }

    /// `start` and then the ops after `head`, as far as each has at least `minConstants` numbers.
    AffineChain chainAfter(const Instruction& head, Affine start, size_t minConstants) {
        constexpr size_t maxLinks = 64;  // Keeps the time linear.
        AffineChain chain{std::move(start)};
        for (SlotId slot = head.outputs[0]; chain.links.size() < maxLinks; slot = chain.links.back()->outputs[0]) {
            const InstructionId id = m_index.soleReader(slot);
            if (id == noInstruction || !m_mayFuse(head, m_program.instructions[id])) break;
            const std::optional<AffineMatch> link = matchAffine(m_program, m_program.instructions[id]);
            std::optional<Affine> both = link ? chain.map.then(link->map) : std::nullopt;
            if (!both || link->map.factor.size() < minConstants) break;
            chain.map = std::move(*both);
            chain.links.push_back(&m_program.instructions[id]);
        }
        return chain;
    }

    /// Empties the instructions after `keeper`, which from now on makes the result of their last.
    void absorb(Instruction& keeper, std::span<Instruction* const> absorbed) {
        m_program.slots[absorbed.back()->outputs[0]].producer = m_program.slots[keeper.outputs[0]].producer;
        keeper.outputs = absorbed.back()->outputs;
        for (Instruction* instruction : absorbed) {
            instruction->inputs.clear();
            instruction->outputs.clear();
        }
    }

    /// Folding changes the rounding. Before another layer that is no loss, since devices sum in different orders
    /// anyway.
    void foldScales(Instruction& conv) {
        const TensorType& type = m_program.type(conv.outputs[0]);
        const auto isConstant = [&](SlotId slot) { return m_program.slots[slot].constant; };
        if (type.dtype != DType::Float32 || m_stepReach[conv.outputs[0]] == StepReach::Direct ||
            !std::ranges::all_of(std::span(conv.inputs).subspan(1), isConstant))
            return;
        const AffineChain chain = chainAfter(conv, {.axis = 1}, 1);
        if (chain.links.empty()) return;
        if (conv.inputs.size() > 2 || chain.map.shifts()) {
            const Ints dims{type.shape[1].value()};
            const Tensor bias =
                conv.inputs.size() > 2 ? m_program.evaluate(conv.inputs[2]) : Tensor::zeros(type.dtype, dims);
            conv.inputs.resize(3);
            conv.inputs[2] = m_program.addConstant(Tensor::of(dims, chain.map.foldIntoBias(bias)).cast(type.dtype));
        }
        if (chain.map.scales()) conv.inputs[1] = foldedWeight(conv, chain.map);
        absorb(conv, chain.links);
    }

    /// Worked out only when a device asks, so that all the folded weights are never in memory beside its own.
    SlotId foldedWeight(const Instruction& conv, const Affine& map) {
        const SlotId slot = conv.inputs[1];
        WeightPtr weight = m_program.slots[slot].weight;
        if (!weight) weight = std::make_shared<Weight>(m_program.evaluate(slot));
        m_program.setValue(slot, {});
        const auto* transposed = conv.op.as<ConvTranspose>();
        const auto fold = [weight, map, axis = transposed ? 1 : 0, groups = transposed ? transposed->groups : 1] {
            return map.foldIntoWeight(weight->load(), axis, groups);
        };
        const TensorType& type = m_program.type(slot);
        return m_program.addSlot({.type = type, .weight = std::make_shared<Weight>(type, fold)});
    }

    void mergeScales(Instruction& first) {
        const TensorType& type = m_program.type(first.outputs[0]);
        if (type.dtype != DType::Float32 || m_stepReach[first.outputs[0]] != StepReach::None) return;
        const std::optional<AffineMatch> start = matchAffine(m_program, first);
        if (!start) return;
        // Single numbers cost a device next to nothing, and adding and taking one away is how some nets round.
        AffineChain chain = chainAfter(first, start->map, 2);
        chain.links.insert(chain.links.begin(), &first);
        if (!chain.map.shortens(chain.links.size(), type.dtype)) return;
        size_t kept = 0;
        for (SlotId x = start->input; const auto& [fn, constant] : chain.map.operations(type)) {
            Instruction& link = *chain.links[kept++];
            link.op = Elementwise{fn};
            link.inputs = {std::exchange(x, link.outputs[0]), m_program.addConstant(constant)};
        }
        absorb(*chain.links[kept - 1], std::span(chain.links).subspan(kept));
    }

    void replaceSquare(Instruction& power) {
        const auto [base, exponent] = matchWithNumber(m_program, power.outputs[0], Fn::Pow);
        if (exponent != 2 || m_program.type(base) != m_program.type(power.outputs[0])) return;
        power.op = Elementwise{Fn::Mul};
        power.inputs = {base, base};
    }

    /// Also before a step function: as with a layer, each device adds up the mean in an order of its own.
    void fuseNormalization(Instruction& last) {
        const std::optional<NormalizationMatch> match = matchNormalization(m_program, last.outputs[0]);
        const auto mayFuse = [&](InstructionId id) { return m_mayFuse(m_program.instructions[id], last); };
        if (!match || m_program.type(match->input).dtype != DType::Float32 ||
            !std::ranges::all_of(match->instructions, mayFuse))
            return;
        last.op = match->op;
        last.inputs = {match->input};
    }

    void foldPad(Instruction& instruction) {
        const Instruction* pad = fusableProducer(instruction);
        Conv conv = *instruction.op.as<Conv>();
        const std::optional<PaddingMatch> match = pad ? matchPadding(m_program, *pad, conv.window) : std::nullopt;
        if (!match || match->fill != 0) return;
        const auto ends = match->pads.begin() + conv.window.rank();
        conv.window.padsBefore.assign(match->pads.begin(), ends);
        conv.window.padsAfter.assign(ends, match->pads.end());
        instruction.op = conv;
        instruction.inputs[0] = pad->inputs[0];
    }

    void mergeTransposes(Instruction& second) {
        const Instruction* first = fusableProducer(second);
        if (!first || !first->op.is<Transpose>()) return;
        const Transpose both = composeTransposes(*first->op.as<Transpose>(), *second.op.as<Transpose>());
        second.op = std::ranges::is_sorted(both.perm) ? Op(Reshape{m_program.type(second.outputs[0]).shape}) : Op(both);
        second.inputs[0] = first->inputs[0];
    }

    Program& m_program;
    const MayFuse& m_mayFuse;
    const UseDef m_index;
    const std::vector<StepReach> m_stepReach;
};

}  // namespace

std::vector<InstructionId> liveInstructions(const Program& program, std::span<const SlotId> results) {
    std::vector<bool> needed(program.slots.size());
    for (const SlotId result : results) needed[result] = true;
    std::vector<InstructionId> live;
    for (int id = int(program.instructions.size()) - 1; id >= 0; --id) {
        const Instruction& instruction = program.instructions[id];
        const auto isNeeded = [&](SlotId slot) { return needed[slot] && !program.slots[slot].constant; };
        // Later shapes rest on those of a dynamic op even where nothing reads its elements.
        const bool fixesShapes = instruction.op.isDynamic() && !instruction.outputs.empty() &&
                                 !program.slots[instruction.outputs[0]].constant;
        if (!instruction.op.is<Guard>() && !fixesShapes && std::ranges::none_of(instruction.outputs, isNeeded))
            continue;
        live.push_back(InstructionId(id));
        for (const SlotId input : instruction.inputs) needed[input] = true;
    }
    std::ranges::reverse(live);
    return live;
}

void simplify(Program& program, std::span<const SlotId> results, const MayFuse& mayFuse,
              const std::function<void()>& poll, bool isSubgraph) {
    const std::vector<InstructionId> live = liveInstructions(program, results);
    Simplifier simplifier(program, live, results, mayFuse, isSubgraph);
    for (const InstructionId id : live) {
        poll();
        blaming(program.instructions[id].origin, [&] { simplifier.rewrite(program.instructions[id]); });
    }
}

}  // namespace kerf
