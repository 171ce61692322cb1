#include "engine/backends/dnnl/epilogue.h"

#include <limits>
#include <set>
#include <utility>

#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/chain.h"

namespace kerf::onednn {
namespace {

using dnnl::algorithm;

struct Eltwise {
    algorithm kind;
    float alpha = 0, beta = 0;
};

Eltwise eltwiseOf(Fn fn, float operand) {
    constexpr float largest = std::numeric_limits<float>::infinity();
    switch (fn) {
    case Fn::Sigmoid: return {algorithm::eltwise_logistic};
    case Fn::Tanh: return {algorithm::eltwise_tanh};
    case Fn::Gelu: return {algorithm::eltwise_gelu_erf};
    case Fn::GeluTanh: return {algorithm::eltwise_gelu_tanh};
    case Fn::Round: return {algorithm::eltwise_round};
    case Fn::Add: return {algorithm::eltwise_linear, 1, operand};
    case Fn::Mul: return {algorithm::eltwise_linear, operand, 0};
    case Fn::Max: return {algorithm::eltwise_clip, operand, largest};
    case Fn::Min: return {algorithm::eltwise_clip, -largest, operand};
    default: return {algorithm::eltwise_relu, operand};  // Relu, and PRelu with its slope.
    }
}

Eltwise eltwiseOf(const Gate& gate) {
    return gate.kind == Gate::Kind::Swish ? Eltwise{algorithm::eltwise_swish, gate.slope}
                                          : Eltwise{algorithm::eltwise_hardswish, 1.F / 6, 0.5F};
}

algorithm binaryOf(Fn fn) {
    return fn == Fn::Add   ? algorithm::binary_add
           : fn == Fn::Mul ? algorithm::binary_mul
           : fn == Fn::Div ? algorithm::binary_div
           : fn == Fn::Max ? algorithm::binary_max
                           : algorithm::binary_min;
}

bool hasExactReciprocal(float value) { return std::isnormal(1 / value) && double(1 / value) * value == 1; }

}  // namespace

Epilogue::Epilogue(Compiler& compiler, const FusionGroup& unit)
    : m_compiler(compiler),
      m_unit(unit),
      m_source(isInteger() ? unit.quantizedInput : head().inputs[0]),
      m_result(compiler.at(unit.instructions.back()).outputs[0]),
      m_sourceType(isInteger()   ? compiler.dtypeOf(m_source)
                   : isWidened() ? DType::Float32
                                 : compiler.storageType),
      m_resultType(isInteger() || unit.feedsFloats || compiler.dtypeOf(m_result) != DType::Float32
                       ? compiler.dtypeOf(m_result)
                       : m_sourceType) {
    const Program& program = compiler.program;
    const auto isConstant = [&](SlotId slot) { return program.slots[slot].constant; };
    const int64_t channels = program.dims(m_result)[channelAxisOf(program, head())];
    if (head().inputs.size() > 2 && isConstant(head().inputs[2]))
        m_bias = program.evaluate(head().inputs[2]).cast(DType::Float32);

    SlotId flowing = head().outputs[0];
    for (const InstructionId id : std::span(unit.instructions).subspan(unit.head + 1)) {
        const Instruction& next = compiler.at(id);
        const SlotId other = otherInput(next, std::exchange(flowing, next.outputs[0]));
        if (unit.gate && id == unit.gate->instructions[0]) {
            m_followers.push_back({.fn = Fn::Sigmoid, .gate = &*unit.gate});
            addScalarFollower(Fn::Mul, unit.gate->factor);
        }
        if (next.op.is<Cast>() || (unit.gate && std::ranges::count(unit.gate->instructions, id) > 0)) continue;
        const Fn fn = next.op.as<Elementwise>()->fn;
        const int64_t size = program.type(other).elements().value();
        if (arity(fn) == 1) {
            m_followers.push_back({fn});
        } else if (fn == Fn::Add && isConstant(other) && size == channels && !m_bias && m_followers.empty()) {
            m_bias = program.evaluate(other).cast(DType::Float32);
        } else if (isConstant(other) && size == 1) {
            addScalarFollower(fn, float(program.evaluate(other).item()));
        } else {
            m_followers.push_back({fn, other});
            if (size > channels) m_residual = other;
        }
    }
}

void Epilogue::addScalarFollower(Fn fn, float scalar) {
    if (fn == Fn::Sub) return addScalarFollower(Fn::Add, -scalar);
    // Factors are not merged, nor a divisor inverted, where that rounds otherwise: a Floor or Round may follow.
    const size_t count = m_followers.size();
    const bool undoesGateFactor = count > 1 && m_followers[count - 2].gate && m_followers.back().fn == Fn::Mul &&
                                  m_followers.back().operand == noSlot &&
                                  m_followers.back().scalar == (fn == Fn::Div ? scalar : 1 / scalar);
    if ((fn == Fn::Mul || fn == Fn::Div) && undoesGateFactor) return m_followers.pop_back();
    if (fn == Fn::Div && hasExactReciprocal(scalar)) return addScalarFollower(Fn::Mul, 1 / scalar);
    if (fn != Fn::Mul || scalar != 1) m_followers.push_back({fn, noSlot, scalar});
}

int Epilogue::threads() const {
    const Program& program = m_compiler.program;
    return threadsFor(double(program.flops(head()).value()) + 8.0 * double(program.type(m_result).elements().value()));
}

bool Epilogue::isSupported() const {
    const Program& program = m_compiler.program;
    if (program.type(m_source).elements() == 0 || program.type(m_result).elements() == 0) return false;
    // The residual starts out in the result's memory, so it must have the result's type.
    if ((head().inputs.size() > 2 && !program.slots[head().inputs[2]].constant) ||
        (m_residual != noSlot && !isFloat(m_resultType)))
        return false;
    const auto isRelu = [](const Follower& follower) { return follower.fn == Fn::Relu || follower.fn == Fn::PRelu; };
    if (std::ranges::count_if(m_followers, isRelu) > 1) return false;  // See attributes().
    // The library passes integer sums through floats, which will do only where the net itself does so next.
    if (isInteger() || isWidened()) return m_resultType != DType::Int32 && (isWidened() || hasExactInt8());
    return m_compiler.dtypeOf(m_source) == DType::Float32;
}

Tensor Epilogue::weight() const {
    if (!m_compiler.program.slots[head().inputs[1]].constant) return {};
    Tensor weight = m_compiler.program.evaluate(head().inputs[1]);
    if (!isInteger()) return weight.cast(DType::Float32);
    const Tensor narrow = weight.cast(DType::Int8);
    return narrow.cast(weight.dtype()) == weight ? narrow : Tensor();
}

bool Epilogue::isPointwise() const {
    return std::ranges::all_of(m_followers, [](const Follower& follower) { return follower.operand == noSlot; });
}

std::optional<bool> Epilogue::asResidualAndRelu() const {
    std::span<const Follower> rest = m_followers;
    if (m_residual != noSlot && rest[0].operand == m_residual) rest = rest.subspan(1);
    return rest.empty() || (rest.size() == 1 && rest[0].fn == Fn::Relu) ? std::optional(!rest.empty()) : std::nullopt;
}

std::span<const Epilogue::Follower> Epilogue::lossyFollowers() const {
    if (isInteger() || isWidened() || !isFloat(m_resultType)) return {};
    const auto losesNaN = [](const Follower& follower) {
        const Fn fn = follower.fn;
        return fn == Fn::Relu || fn == Fn::Max || fn == Fn::Min || (fn == Fn::PRelu && follower.scalar == 0);
    };
    return {std::ranges::find_if(m_followers, losesNaN), m_followers.end()};
}

HostPlan::Operand Epilogue::operandOf(const Follower& follower) {
    if (follower.operand == noSlot) return {m_compiler.plan.hold(Tensor::scalar(follower.scalar)), DType::Float32, {1}};
    const TensorBuffer held = m_compiler.store.fetch(follower.operand, Form::Plain, headId());
    return {held.place, held.dtype, {product(held.layout.dims)}};
}

dnnl::primitive_attr Epilogue::attributes(int rank, int channelAxis) {
    if (const size_t lossy = lossyFollowers().size(); lossy > 0)
        m_keepingNaN = attributesWith(std::span(m_followers).first(m_followers.size() - lossy), rank, channelAxis);
    return attributesWith(m_followers, rank, channelAxis);
}

dnnl::primitive_attr Epilogue::attributesWith(std::span<const Follower> followers, int rank, int channelAxis) {
    m_arguments.clear();
    dnnl::post_ops ops;
    std::set<algorithm> used;
    for (size_t i = 0; i < followers.size(); ++i) {
        const auto& [fn, operand, scalar, gate] = followers[i];
        Eltwise eltwise = gate ? eltwiseOf(*gate) : eltwiseOf(fn, scalar);
        // oneDNN 2 gives all functions of one kind the parameters of the first, so a repeat goes as a binary op.
        if (operand == noSlot && fn != Fn::Div && (used.insert(eltwise.kind).second || arity(fn) == 1)) {
            const bool clampsBothWays = fn == Fn::Max && i + 1 < followers.size() && followers[i + 1].fn == Fn::Min &&
                                        followers[i + 1].scalar >= scalar;
            if (clampsBothWays) eltwise.beta = followers[++i].scalar;
            appendEltwise(ops, eltwise.kind, eltwise.alpha, eltwise.beta);
        } else if (operand != noSlot && operand == m_residual) {
            ops.append_sum();
        } else {
            const auto [place, dtype, length] = operandOf(followers[i]);
            Ints dims(rank, 1);
            dims[channelAxis] = length[0];
            const Desc desc = descOf(Layout::of(Form::Plain, dims), dtype);
            m_arguments.push_back({DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops.len()) | DNNL_ARG_SRC_1, desc, place});
            ops.append_binary(binaryOf(fn), desc);
        }
    }
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(ops);
    if (m_unit.zeroPoint != noSlot) {
        takeSourceZeroPoint(attributes);
        m_arguments.push_back({DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC,
                               descOf(Layout::of(Form::Plain, {1}), DType::Int32),
                               m_compiler.store.fetch(m_unit.zeroPoint, Form::Plain, headId()).place});
    }
    return attributes;
}

TensorBuffer Epilogue::makeResult(Form form) {
    TensorStore& store = m_compiler.store;
    if (m_residual == noSlot) return store.make(m_result, form, m_resultType);
    const TensorBuffer residual = store.fetch(m_residual, form, m_resultType, headId());
    if (m_residual == m_unit.spentResidual) {
        store.define(m_result, residual);
    } else {
        store.copy(
            residual, store.make(m_result, form, m_resultType),
            {Step::Kind::Copy, "residual", {headId()}, product(residual.layout.dims) * elementSize(m_resultType)});
    }
    return store.find(m_result);
}

/// The kernel without the lossy followers, and then those in a chain of our own. A result's channels lie innermost.
Remedy Epilogue::remedyFor(const std::vector<Library::Argument>& arguments, const Redescribe& redescribe) {
    const Library::Argument& result = *std::ranges::find(arguments, DNNL_ARG_DST, &Library::Argument::id);
    const auto size = int64_t(result.desc.get_size()) / elementSize(m_resultType);
    std::vector<std::pair<Fn, std::optional<HostPlan::Operand>>> steps;
    for (const Follower& follower : lossyFollowers()) {
        auto& operand = steps.emplace_back(follower.fn, std::nullopt).second;
        if (arity(follower.fn) == 1) continue;
        const bool isResidual = follower.operand != noSlot && follower.operand == m_residual;
        operand = isResidual ? HostPlan::Operand{result.place, m_resultType, {size}} : operandOf(follower);
    }
    return [=, &plan = m_compiler.plan, attributes = m_keepingNaN, type = m_resultType]() -> HostPlan::Kernel {
        const dnnl::primitive_desc primitive = redescribe(attributes);
        require(bool(primitive), "oneDNN has no kernel for it that keeps NaN; run it on cpu");
        const Tensor scratch(DType::UInt8, {int64_t(primitive.scratchpad_desc().get_size())});
        BoundPrimitive bound(dnnl::primitive(primitive), primitive.get_engine(), threadCount());
        for (const auto& [id, desc, place] : arguments) bound.bind(id, desc, plan.address(place));
        bound.bind(DNNL_ARG_SCRATCHPAD, primitive.scratchpad_desc(), scratch.raw());

        const Tensor output = viewAt(plan.address(result.place), type, {size});
        Tensor residual;  // It starts out in the result's memory, which the kernel overwrites.
        Chain chain(size, DType::Float32);
        std::vector<const std::byte*> addresses{output.raw()};
        Chain::Register flowing = chain.addOperand({{size}, {1}}, type);
        for (const auto& [fn, operand] : steps) {
            std::vector<Chain::Register> registers{flowing};
            if (operand) {
                const int64_t length = operand->dims[0];
                const bool isResidual = operand->place == result.place;
                if (isResidual) residual = output.clone();
                addresses.push_back(isResidual ? residual.raw() : plan.address(operand->place));
                registers.push_back(chain.addOperand({{size / length, length}, {0, 1}}, operand->dtype));
            }
            flowing = chain.addStep(fn, registers);
        }
        return [bound, scratch, output, residual, chain, addresses] {
            if (residual) residual.assign(output);
            bound();
            chain.run(addresses, output.raw(), output.dtype());
        };
    };
}

void Epilogue::addStep(const dnnl::primitive_desc& primitive, std::vector<Library::Argument> arguments,
                       const Redescribe& redescribe) {
    arguments.insert(arguments.end(), m_arguments.begin(), m_arguments.end());
    Remedy remedy = lossyFollowers().empty() ? Remedy() : remedyFor(arguments, redescribe);
    m_compiler.library.addStep(m_compiler.stepFor(m_unit.instructions), head().origin, primitive, std::move(arguments),
                               std::move(remedy));
}

}  // namespace kerf::onednn
