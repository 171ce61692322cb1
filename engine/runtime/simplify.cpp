#include "engine/runtime/simplify.h"

#include <ranges>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/ir/lowering/builder.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/ir/ops/matmul.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/ops/reduce.h"
#include "engine/ir/patterns/matching.h"

namespace kerf {
namespace {

Tensor combine(Fn fn, const Tensor& a, const Tensor& b) { return Op(Elementwise{fn}).evaluate(Tensors{a, b})[0]; }

/// Whether the last bit of an input can move the result by a whole step.
bool isDiscontinuous(const Instruction& instruction) {
    if (const auto* cast = instruction.op.as<Cast>()) return !isFloat(cast->to);
    constexpr std::array steps{Fn::Floor, Fn::Ceil,  Fn::Round, Fn::Sign,       Fn::Mod,
                               Fn::Fmod,  Fn::Equal, Fn::Less,  Fn::LessOrEqual};
    return std::ranges::any_of(steps, [&](Fn fn) { return isFn(instruction, fn); });
}

/// How a float gets to a discontinuous op. A layer is a convolution or a matrix product.
enum class StepReach { Never, PastLayer, Directly };

std::vector<StepReach> stepReachOfSlots(const Program& program, std::span<const InstructionId> live) {
    std::vector<StepReach> reaches(program.slots.size());
    for (const InstructionId id : std::views::reverse(live)) {
        const Instruction& instruction = program.instructions[id];
        StepReach reach = isDiscontinuous(instruction) ? StepReach::Directly : StepReach::Never;
        for (const SlotId output : instruction.outputs) reach = std::max(reach, reaches[output]);
        if (instruction.op.is<Conv>() || instruction.op.is<ConvTranspose>() || instruction.op.is<MatMul>())
            reach = std::min(reach, StepReach::PastLayer);
        for (const SlotId input : instruction.inputs) {
            if (isFloat(program.type(input).dtype)) reaches[input] = std::max(reaches[input], reach);
        }
    }
    return reaches;
}

/// Huge constants are masks or rounding tricks, which hold only in the order in which they were written. A huge factor
/// could also overflow what it is folded into.
bool isModerate(Fn fn, const Tensor& constant) {
    const float limit = fn == Fn::Mul ? 1e9F : 1e5F;
    return std::ranges::all_of(constant.span<float>(), [&](float value) { return std::abs(value) < limit; });
}

/// Whether the product of two moderate factors may underflow.
bool hasTinyElement(const Tensor& factor) {
    return std::ranges::any_of(factor.span<float>(),
                               [](float value) { return value != 0 && std::abs(value) < 1e-18F; });
}

class Simplifier {
public:
    Simplifier(Program& program, const MayFuse& mayFuse) : m_program(program), m_mayFuse(mayFuse) {}

    void run(std::span<const SlotId> results, const std::function<void()>& poll) {
        const std::vector<InstructionId> live = liveInstructions(m_program, results);
        for (const SlotId result : results) ++m_readers[result];
        for (const InstructionId id : live) {
            for (const SlotId input : m_program.instructions[id].inputs) ++m_readers[input];
        }
        const std::vector<StepReach> reaches = stepReachOfSlots(m_program, live);
        for (const InstructionId id : live) {
            poll();
            Instruction& instruction = m_program.instructions[id];
            blaming(instruction.origin, [&] {
                putConstantSecond(instruction);
                if (isScaleOrShift(instruction)) foldScaleOrShift(instruction, reaches[instruction.outputs[0]]);
                if (isFn(instruction, Fn::Pow)) replaceSquare(instruction);
                if (isFn(instruction, Fn::Div)) recognizeNormalize(instruction);
                if (instruction.op.is<Conv>()) absorbPad(instruction);
                if (instruction.op.is<Transpose>()) mergeTransposes(instruction);
            });
        }
    }

private:
    bool isConstant(SlotId slot) const { return m_program.slots[slot].constant; }

    /// The maker of the instruction's first input, if nothing else reads that.
    Instruction* soleSource(const Instruction& reader) {
        const InstructionId id = m_program.slots[reader.inputs[0]].producer;
        if (id == noInstruction || isConstant(reader.inputs[0]) || m_readers[reader.inputs[0]] != 1) return nullptr;
        return m_mayFuse(m_program.instructions[id], reader) ? &m_program.instructions[id] : nullptr;
    }

    void putConstantSecond(Instruction& instruction) const {
        const bool commutes = isFn(instruction, Fn::Mul) || isFn(instruction, Fn::Add);
        if (commutes && isConstant(instruction.inputs[0])) std::swap(instruction.inputs[0], instruction.inputs[1]);
    }

    /// A Mul or Add of floats by a constant that varies along the channels alone.
    bool isScaleOrShift(const Instruction& instruction) const {
        if (!isFn(instruction, Fn::Mul) && !isFn(instruction, Fn::Add)) return false;
        const TensorType& x = m_program.type(instruction.inputs[0]);
        const TensorType& constant = m_program.type(instruction.inputs[1]);
        if (!isConstant(instruction.inputs[1]) || x.dtype != DType::Float32 || x.rank() < 2 ||
            x.shape != m_program.type(instruction.outputs[0]).shape) {
            return false;
        }
        const int channelAxis = 1 - (x.rank() - constant.rank());
        return constant.elements() == (channelAxis < 0 ? Dim(1) : constant.shape[channelAxis]);
    }

    /// Folding changes the rounding. Between two layers that is no loss, since devices sum in different orders anyway.
    void foldScaleOrShift(Instruction& later, StepReach reach) {
        Instruction* earlier = soleSource(later);
        if (!earlier || reach == StepReach::Directly) return;
        const Tensor constant = m_program.evaluate(later.inputs[1]);
        const Fn fn = later.op.as<Elementwise>()->fn;
        if (!isModerate(fn, constant)) return;
        if (earlier->op.is<Conv>() || earlier->op.is<ConvTranspose>()) {
            if (!std::ranges::all_of(std::span(earlier->inputs).subspan(1),
                                     [&](SlotId slot) { return isConstant(slot); }))
                return;
            foldIntoConvolution(*earlier, fn, constant);
        } else if (reach != StepReach::Never || !mergeConstants(*earlier, fn, constant)) {
            return;
        }
        m_program.slots[later.outputs[0]].producer = m_program.slots[earlier->outputs[0]].producer;
        earlier->outputs = std::exchange(later.outputs, {});
        later.inputs.clear();
    }

    /// Whether it is a scale or shift whose constant can take in another without overflow or underflow.
    bool isMergeable(const Instruction& instruction) const {
        if (!isScaleOrShift(instruction)) return false;
        const Fn fn = instruction.op.as<Elementwise>()->fn;
        const Tensor constant = m_program.evaluate(instruction.inputs[1]);
        return isModerate(fn, constant) && (fn == Fn::Add || !hasTinyElement(constant));
    }

    bool mergeConstants(Instruction& earlier, Fn fn, const Tensor& constant) {
        // Adding and taking away a large scalar is how some nets round, so scalars do not merge.
        if (constant.size() == 1 || !isMergeable(earlier) || (fn == Fn::Mul && hasTinyElement(constant))) return false;
        if (!isFn(earlier, fn)) {
            // (x*a + b)*c is x*(a*c) + b*c.
            Instruction* scale = fn == Fn::Mul ? soleSource(earlier) : nullptr;
            if (!scale || !isFn(*scale, Fn::Mul) || !isMergeable(*scale)) return false;
            update(scale->inputs[1], fn, constant);
        }
        update(earlier.inputs[1], fn, constant);
        return true;
    }

    void foldIntoConvolution(Instruction& conv, Fn fn, const Tensor& constant) {
        const int64_t channels = m_program.dims(conv.outputs[0])[1];
        if (conv.inputs.size() < 3)
            conv.inputs.push_back(m_program.addConstant(Tensor::zeros(DType::Float32, {channels})));
        conv.inputs[2] = m_program.addConstant(
            combine(fn, m_program.evaluate(conv.inputs[2]).reshaped({channels}), constant.reshaped({constant.size()})));
        if (fn != Fn::Mul || channels == 0) return;

        const TensorType type = m_program.type(conv.inputs[1]);
        const Ints dims = toInts(type.shape);
        // As [groups, inputs, outputs, taps]. A plain convolution keeps its inputs among the taps.
        const auto* transposed = conv.op.as<ConvTranspose>();
        const int64_t groups = transposed ? transposed->groups : 1;
        const int64_t inputs = transposed ? dims[0] / groups : 1;
        const Ints grouped{groups, inputs, channels / groups, product(dims) / std::max<int64_t>(inputs * channels, 1)};
        const Tensor factors = constant.reshaped(constant.size() == 1 ? Ints{} : Ints{groups, 1, channels / groups, 1});
        // Worked out only when a device asks, so that all the folded weights are never in memory beside its own.
        WeightPtr weight = m_program.slots[conv.inputs[1]].weight;
        if (!weight || m_folded.contains(conv.inputs[1]))
            weight = std::make_shared<Weight>(m_program.evaluate(conv.inputs[1]));
        m_program.setValue(conv.inputs[1], {});
        const auto fold = [=] { return combine(fn, weight->load().reshaped(grouped), factors).reshaped(dims); };
        conv.inputs[1] = m_program.addSlot({.type = type, .weight = std::make_shared<Weight>(type, fold)});
        m_folded.insert(conv.inputs[1]);
    }

    void update(SlotId& constant, Fn fn, const Tensor& operand) {
        constant = m_program.addConstant(combine(fn, m_program.evaluate(constant), operand));
    }

    std::optional<double> scalarIn(SlotId slot) const {
        return isConstant(slot) && m_program.type(slot).elements() == 1 ? std::optional(m_program.evaluate(slot).item())
                                                                        : std::nullopt;
    }

    void replaceSquare(Instruction& power) {
        if (scalarIn(power.inputs[1]) != 2 || m_program.type(power.inputs[0]) != m_program.type(power.outputs[0]))
            return;
        power.op = Elementwise{Fn::Mul};
        power.inputs[1] = power.inputs[0];
        ++m_readers[power.inputs[0]];
    }

    /// Finds d / sqrt(mean(d * d) + epsilon) over the last axes, where d is x or x - mean(x).
    void recognizeNormalize(Instruction& division) {
        const auto maker = [&](SlotId slot, Fn fn) {
            const Instruction* found = m_program.producer(slot);
            return found && !isConstant(slot) && isFn(*found, fn) && m_mayFuse(*found, division) ? found : nullptr;
        };
        const auto meanOf = [&](SlotId slot) {
            const Instruction* found = m_program.producer(slot);
            const Reduce* reduce = found && m_mayFuse(*found, division) ? found->op.as<Reduce>() : nullptr;
            const bool isMean = reduce && reduce->kind == Reduce::Kind::Mean && !reduce->axes.empty() &&
                                reduce->axes[0] + reduce->axes.size() == m_program.type(slot).rank();
            return isMean ? found : nullptr;
        };
        const SlotId deviation = division.inputs[0];
        const Instruction* root = maker(division.inputs[1], Fn::Sqrt);
        const Instruction* sum = root ? maker(root->inputs[0], Fn::Add) : nullptr;
        const std::optional<double> epsilon = sum ? scalarIn(sum->inputs[1]) : std::nullopt;
        const Instruction* variance = epsilon ? meanOf(sum->inputs[0]) : nullptr;
        const Instruction* square = variance ? maker(variance->inputs[0], Fn::Mul) : nullptr;
        const TensorType& type = m_program.type(division.outputs[0]);
        if (!square || square->inputs != std::vector{deviation, deviation} || type != m_program.type(deviation) ||
            type.dtype != DType::Float32)
            return;

        const Ints& axes = variance->op.as<Reduce>()->axes;
        const Instruction* difference = maker(deviation, Fn::Sub);
        const Instruction* mean = difference ? meanOf(difference->inputs[1]) : nullptr;
        const bool centered = mean && mean->inputs[0] == difference->inputs[0] && mean->op.as<Reduce>()->axes == axes;
        division.inputs = {centered ? difference->inputs[0] : deviation};
        division.op = Normalize{int(axes[0]), float(*epsilon), centered};
    }

    void absorbPad(Instruction& instruction) {
        const Instruction* source = soleSource(instruction);
        const Pad* pad = source ? source->op.as<Pad>() : nullptr;
        if (!pad || pad->mode != Pad::Mode::Constant || !isConstant(source->inputs[1]) ||
            m_program.evaluate(source->inputs[1]).item() != 0)
            return;
        Conv conv = *instruction.op.as<Conv>();
        for (int axis = 0; axis < conv.window.rank() + 2; ++axis) {
            const int64_t before = pad->before[axis].value();
            const int64_t after = pad->after[axis].value();
            if (before < 0 || after < 0 || (axis < 2 && before + after > 0)) return;
            if (axis < 2) continue;
            conv.window.padsBefore[axis - 2] = conv.window.padsBefore[axis - 2] + before;
            conv.window.padsAfter[axis - 2] = conv.window.padsAfter[axis - 2] + after;
        }
        instruction.op = conv;
        instruction.inputs[0] = source->inputs[0];
    }

    void mergeTransposes(Instruction& outer) {
        const Instruction* inner = soleSource(outer);
        if (!inner || !inner->op.is<Transpose>()) return;
        Ints perm = outer.op.as<Transpose>()->perm;
        for (int64_t& axis : perm) axis = inner->op.as<Transpose>()->perm[axis];
        outer.op =
            std::ranges::is_sorted(perm) ? Op(Reshape{m_program.type(outer.outputs[0]).shape}) : Op(Transpose{perm});
        outer.inputs[0] = inner->inputs[0];
    }

    Program& m_program;
    const MayFuse& m_mayFuse;
    std::unordered_map<SlotId, int> m_readers;
    std::unordered_set<SlotId> m_folded;  ///< Folding into one of these again must not nest without end.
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
              const std::function<void()>& poll) {
    Simplifier(program, mayFuse).run(results, poll);
}

}  // namespace kerf
