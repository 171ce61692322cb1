#include "engine/backends/dnnl/fusion.h"

#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/kernels/chain.h"
#include "engine/ir/ops/matmul.h"
#include "engine/ir/ops/normalize.h"

namespace kerf::onednn {
namespace {

bool is8Bit(DType dtype) { return dtype == DType::UInt8 || dtype == DType::Int8; }

class Fuser {
public:
    Fuser(const Program& program, const Segment& segment) : m_program(program), m_segment(segment) {
        for (const InstructionId id : segment.instructions) {
            m_inSegment.insert(id);
            for (const SlotId input : at(id).inputs) {
                std::vector<InstructionId>& readers = m_readers[input];
                if (readers.empty() || readers.back() != id) readers.push_back(id);
            }
        }
        for (const SlotId output : segment.outputs) m_readers[output].clear();
    }

    std::vector<FusionGroup> run() {
        for (const InstructionId id : m_segment.instructions) {
            const Op& op = at(id).op;
            if (op.is<MatMul>() && !m_claimed.contains(id)) findAttentionAt(id);
            if (m_claimed.contains(id)) continue;
            if (op.is<Conv>() || op.is<ConvTranspose>() || op.is<MatMul>()) add(primitiveAt(id));
            if (op.is<Normalize>() && dtypeOf(at(id).outputs[0]) == DType::Float32) add(normalizeAt(id));
        }
        for (auto id = m_segment.instructions.rbegin(); id != m_segment.instructions.rend(); ++id) {
            if (!m_claimed.contains(*id))
                add(isChainable(at(*id)) ? chainEndingAt(*id) : FusionGroup{FusionGroup::Kind::Single, {*id}});
        }
        std::ranges::sort(m_units, {}, [](const FusionGroup& unit) { return unit.instructions.back(); });
        markSpentResiduals();
        markFloatFeeders();
        return std::move(m_units);
    }

private:
    const Instruction& at(InstructionId id) const { return m_program.instructions[id]; }
    DType dtypeOf(SlotId slot) const { return m_program.type(slot).dtype; }
    const Shape& shapeOf(SlotId slot) const { return m_program.type(slot).shape; }
    bool isConstant(SlotId slot) const { return m_program.slots[slot].constant; }
    bool isScalar(SlotId slot) const { return m_program.type(slot).elements() == 1; }

    void markSpentResiduals() {
        // These ops let their result share memory with their input.
        std::unordered_set<SlotId> needed(m_segment.outputs.begin(), m_segment.outputs.end());
        for (const InstructionId id : m_segment.instructions) {
            if (at(id).op.traits().movesInputs == 0) continue;
            needed.insert(at(id).inputs.begin(), at(id).inputs.end());
            needed.insert(at(id).outputs[0]);
        }
        for (auto unit = m_units.rbegin(); unit != m_units.rend(); ++unit) {
            for (const InstructionId id : unit->instructions) {
                for (const SlotId input : at(id).inputs) {
                    const InstructionId maker = m_program.slots[input].producer;
                    const bool isLastUse = needed.insert(input).second && !isConstant(input) &&
                                           std::ranges::count(unit->instructions, maker) == 0;
                    if (isLastUse && isFn(at(id), Fn::Add) && shapeOf(input) == shapeOf(at(id).outputs[0]))
                        unit->spentResidual = input;
                }
            }
        }
    }

    void markFloatFeeders() {
        std::unordered_set<SlotId> readAsFloats;
        for (auto unit = m_units.rbegin(); unit != m_units.rend(); ++unit) {
            const Instruction& last = at(unit->instructions.back());
            unit->feedsFloats = !last.outputs.empty() && readAsFloats.contains(last.outputs[0]);
            const bool passesOn = unit->feedsFloats && last.op.traits().movesInputs == 1;
            if (!passesOn && unit->kind != FusionGroup::Kind::Attention && unit->kind != FusionGroup::Kind::Normalize)
                continue;
            for (const InstructionId id : unit->instructions)
                readAsFloats.insert(at(id).inputs.begin(), at(id).inputs.end());
        }
    }

    void add(FusionGroup unit) {
        m_claimed.insert(unit.instructions.begin(), unit.instructions.end());
        m_units.push_back(std::move(unit));
    }

    /// None for a slot that is needed after the segment, since nothing can fuse across that.
    std::span<const InstructionId> readersOf(SlotId slot) const {
        const auto found = m_readers.find(slot);
        return found == m_readers.end() ? std::span<const InstructionId>() : found->second;
    }

    /// The only reader of the slot, if that is still free.
    InstructionId readerOf(SlotId slot) const {
        const std::span<const InstructionId> readers = readersOf(slot);
        return readers.size() == 1 && !m_claimed.contains(readers[0]) ? readers[0] : noInstruction;
    }

    /// The maker of the slot, if that is still free and nothing but `reader` needs it.
    InstructionId sourceOf(SlotId slot, InstructionId reader) const {
        const InstructionId id = m_program.slots[slot].producer;
        const bool isPrivate = readersOf(slot).size() == 1 && readersOf(slot)[0] == reader;
        return m_inSegment.contains(id) && !m_claimed.contains(id) && isPrivate ? id : noInstruction;
    }

    /// Whether `operand` varies along no axis of `result` but `axis`.
    bool variesOnlyAlong(SlotId operand, SlotId result, int axis) const {
        const Shape& shape = shapeOf(operand);
        const int own = axis - int(shapeOf(result).size() - shape.size());
        return product(shape) == (own < 0 ? Dim(1) : shape[own]);
    }

    FusionGroup primitiveAt(InstructionId id) const {
        FusionGroup unit{FusionGroup::Kind::Primitive, {id}};
        if (dtypeOf(at(id).outputs[0]) == DType::Int32) findQuantizedInput(unit);
        bool hasResidual = false;
        addFollowers(unit, hasResidual);
        unit.gate = gateAfter(unit);
        if (!unit.gate) return unit;
        std::ranges::copy(unit.gate->instructions, std::back_inserter(unit.instructions));
        addFollowers(unit, hasResidual);
        return unit;
    }

    std::optional<Gate> gateAfter(const FusionGroup& unit) const {
        const Instruction& head = at(unit.instructions[unit.head]);
        const Conv* conv = head.op.as<Conv>();
        // Winograd's kernel takes no gate, and saves more.
        const bool suitsWinograd = conv && hasWinogradWindow(*conv);
        // The remedy for an op that loses NaN repeats all that follow it, and knows no gate.
        const auto keepsNaN = [&](InstructionId id) { return isFn(at(id), Fn::Add) || isFn(at(id), Fn::Mul); };
        const SlotId x = at(unit.instructions.back()).outputs[0];
        const std::span<const InstructionId> readers = readersOf(x);
        if (suitsWinograd || dtypeOf(head.outputs[0]) != DType::Float32 || readers.size() != 2 ||
            m_claimed.contains(readers[0]) || !std::ranges::all_of(std::span(unit.instructions).subspan(1), keepsNaN)) {
            return std::nullopt;
        }
        return gateOn(m_program, x, readers[0], readers[1], [&](SlotId slot) { return readerOf(slot); });
    }

    void addFollowers(FusionGroup& unit, bool& hasResidual) const {
        constexpr size_t maxFollowers = 12;
        const InstructionId id = unit.instructions[unit.head];
        SlotId flowing = at(unit.instructions.back()).outputs[0];
        bool isWhole = false;
        for (InstructionId next = readerOf(flowing); next != noInstruction && unit.instructions.size() < maxFollowers;
             next = readerOf(flowing)) {
            if (shapeOf(at(next).outputs.empty() ? flowing : at(next).outputs[0]) != shapeOf(flowing)) break;
            if (!canFollow(at(next), flowing, channelAxisOf(m_program, at(id)), isWhole, hasResidual)) break;
            unit.instructions.push_back(next);
            flowing = at(next).outputs[0];
        }
    }

    /// `isWhole` says that the values are integers, so that oneDNN's rounding is a cast's truncation.
    bool canFollow(const Instruction& next, SlotId flowing, int channelAxis, bool& isWhole, bool& hasResidual) const {
        const DType dtype = dtypeOf(flowing);
        if (const auto* cast = next.op.as<Cast>()) {
            return dtype == DType::Int32 ? cast->to == DType::Float32
                                         : dtype == DType::Float32 && is8Bit(cast->to) && isWhole;
        }
        if (!next.op.is<Elementwise>() || (dtype != DType::Float32 && dtype != DType::Int32)) return false;
        const Fn fn = next.op.as<Elementwise>()->fn;
        if (arity(fn) == 1) {
            isWhole = fn == Fn::Round;
            return dtype == DType::Float32 && (fn == Fn::Relu || fn == Fn::Sigmoid || fn == Fn::Tanh ||
                                               fn == Fn::Gelu || fn == Fn::GeluTanh || fn == Fn::Round);
        }
        const SlotId other = otherInput(next, flowing);
        if (arity(fn) > 2 || other == flowing) return false;
        // A bias, which a net that quantizes as it runs works out anew each time.
        if (dtype == DType::Int32) return fn == Fn::Add && variesOnlyAlong(other, flowing, channelAxis);
        const bool commutes = fn == Fn::Add || fn == Fn::Mul;
        if (isConstant(other) && isScalar(other)) {
            const double value = m_program.evaluate(other).item();
            const bool clamps = fn == Fn::Min || fn == Fn::Max;
            isWhole = isWhole && (clamps || fn == Fn::Add) && value == std::floor(value);
            return commutes || clamps ||
                   (next.inputs[0] == flowing && (fn == Fn::Sub || fn == Fn::PRelu || (fn == Fn::Div && value != 0)));
        }
        isWhole = false;
        if (variesOnlyAlong(other, flowing, channelAxis)) return commutes;
        return fn == Fn::Add && !isConstant(other) && shapeOf(other) == shapeOf(flowing) &&
               !std::exchange(hasResidual, true);
    }

    /// Looks back through `cast(q) - zeroPoint`.
    void findQuantizedInput(FusionGroup& unit) const {
        std::vector<InstructionId> before;
        SlotId zeroPoint = noSlot;
        InstructionId source = sourceOf(at(unit.instructions[0]).inputs[0], unit.instructions[0]);
        if (source != noInstruction && isFn(at(source), Fn::Sub) && isScalar(at(source).inputs[1])) {
            zeroPoint = at(source).inputs[1];
            before.push_back(source);
            source = sourceOf(at(source).inputs[0], source);
        }
        if (source == noInstruction || !at(source).op.is<Cast>() || !is8Bit(dtypeOf(at(source).inputs[0]))) return;
        before.push_back(source);
        unit.instructions.insert(unit.instructions.begin(), before.rbegin(), before.rend());
        unit.head = before.size();
        unit.quantizedInput = at(source).inputs[0];
        unit.zeroPoint = zeroPoint;
    }

    void findAttentionAt(InstructionId id) {
        FusionGroup unit{FusionGroup::Kind::Attention, {id}};
        SlotId flowing = at(id).outputs[0];
        const Shape& scores = shapeOf(flowing);
        const auto take = [&](const auto& fits) {
            const InstructionId next = readerOf(flowing);
            if (next == noInstruction || at(next).outputs.empty() || !fits(at(next), otherInput(at(next), flowing)))
                return false;
            unit.instructions.push_back(next);
            flowing = at(next).outputs[0];
            return true;
        };
        take([&](const Instruction& next, SlotId other) {
            return (isFn(next, Fn::Mul) || (isFn(next, Fn::Div) && next.inputs[0] == flowing)) && isConstant(other) &&
                   isScalar(other) && shapeOf(next.outputs[0]) == scores;
        });
        take([&](const Instruction& next, SlotId other) {
            return isFn(next, Fn::Add) && other != flowing && shapeOf(next.outputs[0]) == scores &&
                   !shapeOf(other).empty() && shapeOf(other).back() == scores.back();
        });
        const auto isSoftmax = [&](const Instruction& next, SlotId) {
            const auto* softmax = next.op.as<Softmax>();
            return softmax && !softmax->log && softmax->axis + 1 == scores.size();
        };
        const auto isMixing = [&](const Instruction& next, SlotId other) {
            if (!next.op.is<MatMul>() || next.op.as<MatMul>()->transposeA || next.inputs[0] != flowing ||
                other == flowing)
                return false;
            const Shape& result = shapeOf(next.outputs[0]);
            return std::equal(result.begin(), result.end() - 1, scores.begin(), scores.end() - 1) &&
                   product(result) != 0;
        };
        const bool isBatched =
            scores.size() > 2 && dtypeOf(flowing) == DType::Float32 && product(shapeOf(at(id).inputs[1])) != 0;
        if (!isBatched || !take(isSoftmax) || !take(isMixing)) return;
        // PyTorch scales the queries and the keys instead of the scores.
        for (const SlotId input : at(id).inputs) {
            const InstructionId source = sourceOf(input, id);
            if (source == noInstruction || source == unit.instructions[0] || !isFn(at(source), Fn::Mul)) continue;
            const SlotId factor = at(source).inputs[1];
            if (!isConstant(factor) || !isScalar(factor) || shapeOf(at(source).inputs[0]) != shapeOf(input)) continue;
            unit.instructions.insert(unit.instructions.begin(), source);
            ++unit.head;
        }
        add(std::move(unit));
    }

    FusionGroup normalizeAt(InstructionId id) const {
        FusionGroup unit{FusionGroup::Kind::Normalize, {id}};
        const Shape& shape = shapeOf(at(id).outputs[0]);
        const Dim rowLength = product(std::span(shape).subspan(at(id).op.as<Normalize>()->axis));
        for (const Fn fn : {Fn::Mul, Fn::Add}) {
            const SlotId flowing = at(unit.instructions.back()).outputs[0];
            const InstructionId next = readerOf(flowing);
            if (next == noInstruction || !isFn(at(next), fn) || shapeOf(at(next).outputs[0]) != shape) continue;
            const SlotId other = otherInput(at(next), flowing);
            const Shape& given = shapeOf(other);
            const bool isRow = product(given) == rowLength && std::equal(given.rbegin(), given.rend(), shape.rbegin());
            if (isConstant(other) && isRow) unit.instructions.push_back(next);
        }
        return unit;
    }

    /// Chains compute in floats, which hold all of these exactly.
    static bool fitsFloat(DType dtype) { return dtype == DType::Float32 || dtype == DType::Bool || is8Bit(dtype); }

    bool isChainable(const Instruction& instruction) const {
        const DType from = instruction.inputs.empty() ? DType::Unknown : dtypeOf(instruction.inputs.back());
        if (const auto* cast = instruction.op.as<Cast>()) {
            return cast->to == DType::Float32 ? fitsFloat(from) || from == DType::Int32
                                              : from == DType::Float32 && is8Bit(cast->to);
        }
        return instruction.op.is<Elementwise>() && from == DType::Float32;
    }

    FusionGroup chainEndingAt(InstructionId root) const {
        FusionGroup unit{FusionGroup::Kind::Chain, {root}};
        size_t registers = 1 + at(root).inputs.size();
        for (size_t next = 0; next < unit.instructions.size(); ++next) {
            const InstructionId reader = unit.instructions[next];
            for (const SlotId input : at(reader).inputs) {
                const InstructionId source = sourceOf(input, reader);
                if (source == noInstruction || !isChainable(at(source)) ||
                    shapeOf(input) != shapeOf(at(root).outputs[0]))
                    continue;
                // Narrowing happens only as a chain stores its result.
                if (is8Bit(dtypeOf(input)) || std::ranges::count(unit.instructions, source) > 0) continue;
                if (registers + at(source).inputs.size() > Chain::maxRegisters) return sorted(std::move(unit));
                registers += at(source).inputs.size();
                unit.instructions.push_back(source);
            }
        }
        return sorted(std::move(unit));
    }

    static FusionGroup sorted(FusionGroup unit) {
        std::ranges::sort(unit.instructions);
        return unit;
    }

    const Program& m_program;
    const Segment& m_segment;
    std::unordered_set<InstructionId> m_inSegment, m_claimed;
    std::unordered_map<SlotId, std::vector<InstructionId>> m_readers;
    std::vector<FusionGroup> m_units;
};

}  // namespace

std::vector<FusionGroup> fuse(const Program& program, const Segment& segment) { return Fuser(program, segment).run(); }

SlotId otherInput(const Instruction& instruction, SlotId flowing) {
    return instruction.inputs[0] == flowing ? instruction.inputs.back() : instruction.inputs[0];
}

bool hasWinogradWindow(const Conv& conv) {
    return conv.groups == 1 && conv.window.kernel == Ints{3, 3} && conv.window.strides == Ints{1, 1};
}

int channelAxisOf(const Program& program, const Instruction& primitive) {
    return primitive.op.is<MatMul>() ? program.type(primitive.outputs[0]).rank() - 1 : 1;
}

}  // namespace kerf::onednn
