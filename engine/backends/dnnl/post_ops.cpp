#include "engine/backends/dnnl/post_ops.h"

#include <cmath>
#include <ranges>
#include <utility>

#include "engine/ir/ops/kernels/chain.h"
#include "engine/ir/ops/matmul.h"
#include "engine/ir/patterns/affine.h"

namespace kerf::onednn {
namespace {

using Kind = PostOp::Kind;

/// So many binary ops fit one Chain, which runs them where oneDNN cannot.
constexpr size_t maxInstructions = (Chain::maxRegisters - 1) / 2;

/// For x - s, x / s and the ops that oneDNN has as they are.
PostOp scalarPostOp(Fn fn, float scalar) {
    if (fn == Fn::Sub) return scalarPostOp(Fn::Add, -scalar);
    // A divisor is inverted only where that is exact, since a Floor or Round may follow.
    if (fn == Fn::Div && std::isnormal(1 / scalar) && double(1 / scalar) * scalar == 1)
        return scalarPostOp(Fn::Mul, 1 / scalar);
    return {fn == Fn::Mul && scalar == 1 ? Kind::Implicit : Kind::Scalar, fn, scalar};
}

class PostOpMatcher {
public:
    PostOpMatcher(const UseDef& index, InstructionId head)
        : m_index(index), m_program(index.program()), m_head(m_program.instructions[head]), m_x(m_head.outputs[0]) {}

    std::vector<PostOp> run(const IsFree& isFree) {
        for (size_t count = 0;;) {
            std::optional<PostOp> next = m_index.readers(m_x).size() > 1 ? matchGated() : matchSoleReader();
            if (!next || !std::ranges::all_of(next->instructions, isFree)) break;
            count += next->instructions.size();
            if (count > maxInstructions) break;
            next->input = std::exchange(m_x, m_program.instructions[next->instructions.back()].outputs[0]);
            m_postOps.push_back(std::move(*next));
        }
        return std::move(m_postOps);
    }

private:
    bool has(Kind kind) const { return std::ranges::count(m_postOps, kind, &PostOp::kind) > 0; }

    /// Whether x holds whole numbers, so that oneDNN's rounding to an integer type is a Cast's truncation.
    bool holdsIntegers() const {
        for (const PostOp& op : std::views::reverse(m_postOps)) {
            const bool keepsIntegers = op.kind == Kind::Scalar && op.scalar == std::floor(op.scalar) &&
                                       (op.fn == Fn::Add || op.fn == Fn::Min || op.fn == Fn::Max);
            if (!keepsIntegers) return op.fn == Fn::Round;
        }
        return false;
    }

    std::optional<PostOp> matchSoleReader() const {
        const InstructionId id = m_index.soleReader(m_x);
        std::optional<PostOp> op = id == noInstruction ? std::nullopt : matchInstruction(m_program.instructions[id]);
        if (op) op->instructions = {id};
        return op;
    }

    std::optional<PostOp> matchInstruction(const Instruction& next) const {
        const TensorType& type = m_program.type(m_x);
        if (const auto* cast = next.op.as<Cast>()) {
            const bool fits = type.dtype == DType::Int32
                                  ? cast->to == DType::Float32
                                  : type.dtype == DType::Float32 && is8Bit(cast->to) && holdsIntegers();
            return fits ? std::optional(PostOp{Kind::Implicit}) : std::nullopt;
        }
        const auto* op = next.op.as<Elementwise>();
        if (!op || m_program.type(next.outputs[0]).shape != type.shape) return std::nullopt;
        // Integer sums take only a bias, which a net that quantizes as it runs works out anew each time.
        if (type.dtype != DType::Float32 && (type.dtype != DType::Int32 || op->fn != Fn::Add)) return std::nullopt;
        constexpr std::array unary{Fn::Relu, Fn::Sigmoid, Fn::Tanh, Fn::Gelu, Fn::GeluTanh, Fn::Round};
        if (std::ranges::count(unary, op->fn) > 0) return PostOp{Kind::Unary, op->fn};
        return arity(op->fn) == 2 && next.inputs[0] != next.inputs[1] ? matchBinary(next, op->fn) : std::nullopt;
    }

    std::optional<PostOp> matchBinary(const Instruction& next, Fn fn) const {
        const TensorType& type = m_program.type(m_x);
        const SlotId other = otherInput(next, m_x);
        const Slot& operand = m_program.slots[other];
        const int channelAxis = m_head.op.is<MatMul>() ? type.rank() - 1 : 1;
        const std::optional<int> axis = varyingAxis(operand.type.shape, type.rank());
        const bool commutes = fn == Fn::Add || fn == Fn::Mul;
        if (axis != channelAxis && axis != Affine::noAxis) {
            const bool isResidual = fn == Fn::Add && !operand.constant && operand.type.shape == type.shape &&
                                    type.dtype == DType::Float32 && !has(Kind::Residual);
            return isResidual ? std::optional(PostOp{.kind = Kind::Residual, .operand = other}) : std::nullopt;
        }
        const auto isImplicit = [](const PostOp& op) { return op.kind == Kind::Implicit; };
        if (fn == Fn::Add && operand.constant && operand.type.elements() == type.shape[channelAxis] &&
            m_head.inputs.size() < 3 && std::ranges::all_of(m_postOps, isImplicit))
            return PostOp{.kind = Kind::Bias, .operand = other};
        if (!operand.constant || axis == channelAxis)
            return commutes ? std::optional(PostOp{.kind = Kind::PerChannel, .fn = fn, .operand = other})
                            : std::nullopt;

        const auto scalar = float(m_program.evaluate(other).item());
        const bool takesSecond = fn == Fn::Sub || fn == Fn::PRelu || (fn == Fn::Div && scalar != 0);
        const bool fits = commutes || fn == Fn::Min || fn == Fn::Max || (takesSecond && next.inputs[1] == other);
        return fits ? std::optional(scalarPostOp(fn, scalar)) : std::nullopt;
    }

    /// An activation of x that is spelled out, and takes in all the readers of x.
    std::optional<PostOp> matchGated() const {
        // Winograd's kernel takes none, and saves more. oneDNN 2 would give a second one the slope of the first.
        const Conv* conv = m_head.op.as<Conv>();
        if ((conv && hasWinogradWindow(*conv)) || has(Kind::Activation) ||
            m_program.type(m_head.outputs[0]).dtype != DType::Float32 || m_program.type(m_x).dtype != DType::Float32)
            return std::nullopt;
        // It ends at the last reader of x or a little after. The first match will do unless a later one has no factor.
        std::optional<ActivationMatch> best;
        InstructionId id = m_index.readers(m_x).back();
        for (size_t tried = 0; tried < maxInstructions && id != noInstruction && (!best || best->factor != 1);
             ++tried) {
            if (!m_program.instructions[id].op.is<Elementwise>()) break;
            const SlotId result = m_program.instructions[id].outputs[0];
            std::optional<ActivationMatch> match = matchActivation(m_program, result);
            if (match && isPrivate(*match) && (!best || match->factor == 1)) best = std::move(match);
            id = m_index.soleReader(result);
        }
        // oneDNN's GELU by tanh is slower than the same ops as a Chain.
        if (!best || best->kind == ActivationMatch::Kind::GeluTanh) return std::nullopt;
        return PostOp{.kind = Kind::Activation, .activation = *best, .instructions = best->instructions};
    }

    /// Whether it is an activation of x, and nothing else needs x or what lies between x and its result.
    bool isPrivate(const ActivationMatch& match) const {
        const std::span<const InstructionId> all = match.instructions;
        const auto staysInside = [&](InstructionId id) {
            return m_index.isPrivateTo(m_program.instructions[id].outputs[0], all);
        };
        return match.input == m_x && m_index.isPrivateTo(m_x, all) &&
               std::ranges::all_of(all.first(all.size() - 1), staysInside);
    }

    const UseDef& m_index;
    const Program& m_program;
    const Instruction& m_head;
    SlotId m_x;  ///< The result so far.
    std::vector<PostOp> m_postOps;
};

}  // namespace

std::vector<PostOp> matchPostOps(const UseDef& index, InstructionId head, const IsFree& isFree) {
    return PostOpMatcher(index, head).run(isFree);
}

bool hasWinogradWindow(const Conv& conv) {
    return conv.groups == 1 && conv.window.kernel == Ints{3, 3} && conv.window.strides == Ints{1, 1};
}

}  // namespace kerf::onednn
