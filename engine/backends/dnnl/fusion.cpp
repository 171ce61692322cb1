#include "engine/backends/dnnl/fusion.h"

#include <ranges>
#include <unordered_set>

#include "engine/ir/ops/kernels/chain.h"
#include "engine/ir/ops/matmul.h"

namespace kerf::onednn {
namespace {

/// An instruction belongs to the first group that takes it.
class Fuser {
public:
    Fuser(const Program& program, const Segment& segment)
        : m_program(program), m_segment(segment), m_index(program, segment.instructions, segment.outputs) {}

    std::vector<FusionGroup> run() {
        for (const InstructionId id : m_segment.instructions) {
            if (!m_isFree(id)) continue;
            const Op& op = at(id).op;
            if (const auto attention = matchAttention(m_index, id, m_isFree); attention && hasKernel(*attention)) {
                add({attention->instructions, id, *attention});
            } else if (op.is<Conv>() || op.is<ConvTranspose>() || op.is<MatMul>()) {
                const FusedPrimitive primitive{id, matchPostOps(m_index, id, m_isFree), quantizedInputOf(at(id))};
                add({primitive.instructions(), id, primitive});
            } else if (op.is<Normalize>() && dtypeOf(at(id).outputs[0]) == DType::Float32) {
                add(normalizeAt(id));
            }
        }
        for (const InstructionId id : std::views::reverse(m_segment.instructions)) {
            if (!m_isFree(id)) continue;
            add(isChainable(at(id)) ? FusionGroup{treeEndingAt(id), id, ElementwiseTree()}
                                    : FusionGroup{{id}, id, SingleOp()});
        }
        std::ranges::sort(m_groups, {}, [](const FusionGroup& group) { return group.instructions.back(); });
        return std::move(m_groups);
    }

private:
    const Instruction& at(InstructionId id) const { return m_program.instructions[id]; }
    DType dtypeOf(SlotId slot) const { return m_program.type(slot).dtype; }
    const Shape& shapeOf(SlotId slot) const { return m_program.type(slot).shape; }

    void add(FusionGroup group) {
        m_taken.insert(group.instructions.begin(), group.instructions.end());
        m_groups.push_back(std::move(group));
    }

    /// The producer of a slot that has a sole reader, if it is free.
    InstructionId fusableProducer(SlotId slot) const {
        const InstructionId id = m_index.privateProducer(slot);
        return m_isFree(id) ? id : noInstruction;
    }

    bool hasKernel(const AttentionMatch& match) const {
        const Shape& scores = shapeOf(match.scores);
        const Shape& result = shapeOf(match.result);
        const bool maskHasRows =
            match.mask == noSlot || (!shapeOf(match.mask).empty() && shapeOf(match.mask).back() == scores.back());
        return scores.size() > 2 && dtypeOf(match.scores) == DType::Float32 && maskHasRows &&
               std::equal(result.begin(), result.end() - 1, scores.begin(), scores.end() - 1) && product(result) != 0 &&
               product(shapeOf(match.keys.slot)) != 0;
    }

    std::optional<QuantizedInput> quantizedInputOf(const Instruction& head) const {
        if (dtypeOf(head.outputs[0]) != DType::Int32) return std::nullopt;
        QuantizedInput input;
        InstructionId id = fusableProducer(head.inputs[0]);
        if (id != noInstruction && isFn(at(id), Fn::Sub) && product(shapeOf(at(id).inputs[1])) == 1) {
            input.zeroPoint = at(id).inputs[1];
            input.instructions = {id};
            id = fusableProducer(at(id).inputs[0]);
        }
        if (id == noInstruction || !at(id).op.is<Cast>() || !is8Bit(dtypeOf(at(id).inputs[0]))) return std::nullopt;
        input.values = at(id).inputs[0];
        input.instructions.insert(input.instructions.begin(), id);
        return input;
    }

    FusionGroup normalizeAt(InstructionId id) const {
        FusedNormalize match{*at(id).op.as<Normalize>(), at(id).inputs[0], at(id).outputs[0]};
        std::vector<InstructionId> instructions{id};
        const Shape& shape = shapeOf(match.result);
        const Dim rowLength = product(std::span(shape).subspan(match.op.axis));
        for (const Fn fn : {Fn::Mul, Fn::Add}) {
            const InstructionId next = m_index.soleReader(match.result);
            if (!m_isFree(next) || !isFn(at(next), fn) || shapeOf(at(next).outputs[0]) != shape) continue;
            const SlotId other = otherInput(at(next), match.result);
            const Shape& given = shapeOf(other);
            const bool isRow = product(given) == rowLength && std::equal(given.rbegin(), given.rend(), shape.rbegin());
            if (!m_program.slots[other].constant || !isRow) continue;
            (fn == Fn::Mul ? match.scale : match.shift) = other;
            match.result = at(next).outputs[0];
            instructions.push_back(next);
        }
        return {instructions, id, match};
    }

    /// Chains compute in floats, which hold bools and 8-bit integers exactly.
    bool isChainable(const Instruction& instruction) const {
        const DType from = instruction.inputs.empty() ? DType::Unknown : dtypeOf(instruction.inputs.back());
        if (const auto* cast = instruction.op.as<Cast>()) {
            if (cast->to != DType::Float32) return from == DType::Float32 && is8Bit(cast->to);
            return from == DType::Float32 || from == DType::Int32 || from == DType::Bool || is8Bit(from);
        }
        return instruction.op.is<Elementwise>() && from == DType::Float32;
    }

    std::vector<InstructionId> treeEndingAt(InstructionId root) const {
        std::vector<InstructionId> tree{root};
        size_t registers = 1 + at(root).inputs.size();
        for (size_t next = 0; next < tree.size(); ++next) {
            for (const SlotId input : at(tree[next]).inputs) {
                const InstructionId id = fusableProducer(input);
                // A chain narrows only as it stores its result, so nothing inside it may have 8 bits.
                if (id == noInstruction || !isChainable(at(id)) || shapeOf(input) != shapeOf(at(root).outputs[0]) ||
                    is8Bit(dtypeOf(input)) || std::ranges::count(tree, id) > 0)
                    continue;
                registers += at(id).inputs.size();
                if (registers <= Chain::maxRegisters) tree.push_back(id);
            }
        }
        std::ranges::sort(tree);
        return tree;
    }

    const Program& m_program;
    const Segment& m_segment;
    const UseDef m_index;
    std::unordered_set<InstructionId> m_taken;
    const IsFree m_isFree = [this](InstructionId id) { return id != noInstruction && !m_taken.contains(id); };
    std::vector<FusionGroup> m_groups;
};

void findOverwritableResiduals(const Program& program, const Segment& segment, std::vector<FusionGroup>& groups) {
    std::unordered_set<SlotId> needed(segment.outputs.begin(), segment.outputs.end());
    for (const InstructionId id : segment.instructions) {
        // A view shares its memory with its input.
        const Instruction& view = program.instructions[id];
        if (view.op.traits().movesInputs == 0) continue;
        needed.insert(view.inputs.begin(), view.inputs.end());
        needed.insert(view.outputs[0]);
    }
    for (FusionGroup& group : std::views::reverse(groups)) {
        if (auto* primitive = std::get_if<FusedPrimitive>(&group.match)) {
            const SlotId residual = primitive->operandOf(PostOp::Kind::Residual);
            primitive->mayOverwriteResidual =
                !needed.contains(residual) &&
                std::ranges::count(program.instructions[group.head].inputs, residual) == 0;
        }
        for (const InstructionId id : group.instructions)
            needed.insert(program.instructions[id].inputs.begin(), program.instructions[id].inputs.end());
    }
}

void findFloatFeeders(const Program& program, std::vector<FusionGroup>& groups) {
    std::unordered_set<SlotId> readAsFloats;
    for (FusionGroup& group : std::views::reverse(groups)) {
        const Instruction& last = program.instructions[group.instructions.back()];
        const bool feedsFloats = !last.outputs.empty() && readAsFloats.contains(last.outputs[0]);
        if (auto* primitive = std::get_if<FusedPrimitive>(&group.match)) primitive->feedsFloats = feedsFloats;
        const bool readsFloats =
            std::holds_alternative<AttentionMatch>(group.match) || std::holds_alternative<FusedNormalize>(group.match);
        if (!readsFloats && !(feedsFloats && last.op.traits().movesInputs == 1)) continue;
        for (const InstructionId id : group.instructions)
            readAsFloats.insert(program.instructions[id].inputs.begin(), program.instructions[id].inputs.end());
    }
}

}  // namespace

std::vector<InstructionId> FusedPrimitive::instructions() const {
    std::vector<InstructionId> all = quantizedInput ? quantizedInput->instructions : std::vector<InstructionId>();
    all.push_back(head);
    for (const PostOp& op : postOps) all.insert(all.end(), op.instructions.begin(), op.instructions.end());
    return all;
}

SlotId FusedPrimitive::operandOf(PostOp::Kind kind) const {
    const auto found = std::ranges::find(postOps, kind, &PostOp::kind);
    return found == postOps.end() ? noSlot : found->operand;
}

std::vector<FusionGroup> fuse(const Program& program, const Segment& segment) {
    std::vector<FusionGroup> groups = Fuser(program, segment).run();
    findOverwritableResiduals(program, segment, groups);
    findFloatFeeders(program, groups);
    return groups;
}

}  // namespace kerf::onednn
