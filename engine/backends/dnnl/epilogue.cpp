#include "engine/backends/dnnl/epilogue.h"

#include <limits>
#include <set>

#include "engine/backends/dnnl/nan_safe_kernel.h"

namespace kerf::onednn {
namespace {

using dnnl::algorithm;
using Kind = PostOp::Kind;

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

Eltwise eltwiseOf(const ActivationMatch& activation) {
    switch (activation.kind) {
    case ActivationMatch::Kind::Gelu: return eltwiseOf(Fn::Gelu, 0);
    case ActivationMatch::Kind::GeluTanh: return eltwiseOf(Fn::GeluTanh, 0);
    case ActivationMatch::Kind::HardSwish: return {algorithm::eltwise_hardswish, 1.F / 6, 0.5F};
    default: return {algorithm::eltwise_swish, float(activation.slope)};
    }
}

algorithm binaryOf(Fn fn) {
    return fn == Fn::Add   ? algorithm::binary_add
           : fn == Fn::Mul ? algorithm::binary_mul
           : fn == Fn::Div ? algorithm::binary_div
           : fn == Fn::Max ? algorithm::binary_max
                           : algorithm::binary_min;
}

}  // namespace

Epilogue::Epilogue(Compiler& compiler, const FusedPrimitive& fused)
    : m_compiler(compiler),
      m_fused(fused),
      m_source(isInteger() ? fused.quantizedInput->values : head().inputs[0]),
      m_result(compiler.at(fused.instructions().back()).outputs[0]),
      m_sourceType(isInteger()       ? compiler.dtypeOf(m_source)
                   : fused.isWidened ? DType::Float32
                                     : compiler.storageType),
      m_resultType(isInteger() || fused.feedsFloats || compiler.dtypeOf(m_result) != DType::Float32
                       ? compiler.dtypeOf(m_result)
                       : m_sourceType) {
    const SlotId bias = head().inputs.size() > 2 ? head().inputs[2] : fused.operandOf(Kind::Bias);
    if (bias != noSlot && compiler.program.slots[bias].constant)
        m_bias = compiler.program.evaluate(bias).cast(DType::Float32);
    if (!isInteger() && !fused.isWidened && isFloat(m_resultType)) m_losingNan = postOpsLosingNan(fused.postOps);
}

int Epilogue::threads() const {
    const Program& program = m_compiler.program;
    return threadsFor(double(program.flops(head()).value()) + 8.0 * double(program.type(m_result).elements().value()));
}

bool Epilogue::isSupported() const {
    const Program& program = m_compiler.program;
    if (program.type(m_source).elements() == 0 || program.type(m_result).elements() == 0) return false;
    if (head().inputs.size() > 2 && !m_bias) return false;
    // The residual starts out in the result's memory, so it must have the result's type.
    if (residual() != noSlot && !isFloat(m_resultType)) return false;
    // oneDNN 2 would give the second the slope of the first.
    const auto isRelu = [](const PostOp& op) { return op.fn == Fn::Relu || op.fn == Fn::PRelu; };
    if (std::ranges::count_if(m_fused.postOps, isRelu) > 1) return false;
    // The library passes integer sums through floats, which will do only where the net itself does so next.
    if (isInteger() || m_fused.isWidened) return m_resultType != DType::Int32 && (m_fused.isWidened || hasExactInt8());
    return m_compiler.dtypeOf(m_source) == DType::Float32;
}

Tensor Epilogue::weight() const {
    if (!m_compiler.program.slots[head().inputs[1]].constant) return {};
    Tensor weight = m_compiler.program.evaluate(head().inputs[1]);
    if (!isInteger()) return weight.cast(DType::Float32);
    const Tensor narrow = weight.cast(DType::Int8);
    return narrow.cast(weight.dtype()) == weight ? narrow : Tensor();
}

dnnl::primitive_attr Epilogue::attributes(int rank, int channelAxis) {
    const std::span<const PostOp> all = m_fused.postOps;
    if (!m_losingNan.empty())
        m_nanSafeAttributes = attributesWith(all.first(all.size() - m_losingNan.size()), rank, channelAxis);
    return attributesWith(all, rank, channelAxis);
}

dnnl::primitive_attr Epilogue::attributesWith(std::span<const PostOp> postOps, int rank, int channelAxis) {
    m_arguments.clear();
    dnnl::post_ops ops;
    std::set<algorithm> used;
    const auto append = [&](const Eltwise& eltwise) {
        used.insert(eltwise.kind);
        appendEltwise(ops, eltwise.kind, eltwise.alpha, eltwise.beta);
    };
    const auto appendBinary = [&](Fn fn, HostPlan::Place place, DType dtype, int64_t length) {
        Ints dims(rank, 1);
        dims[channelAxis] = length;
        const Desc desc = descOf(Layout::of(Form::Plain, dims), dtype);
        m_arguments.push_back({DNNL_ARG_ATTR_MULTIPLE_POST_OP(ops.len()) | DNNL_ARG_SRC_1, desc, place});
        ops.append_binary(binaryOf(fn), desc);
    };
    // oneDNN 2 gives all functions of one kind the parameters of the first, so a repeat goes as a binary op.
    const auto appendScalar = [&](Fn fn, float scalar) {
        if (fn != Fn::Div && !used.contains(eltwiseOf(fn, scalar).kind)) return append(eltwiseOf(fn, scalar));
        appendBinary(fn, m_compiler.plan.hold(Tensor::scalar(scalar)), DType::Float32, 1);
    };
    for (size_t i = 0; i < postOps.size(); ++i) {
        const PostOp& op = postOps[i];
        const bool startsClip = op.fn == Fn::Max && i + 1 < postOps.size() && postOps[i + 1].fn == Fn::Min &&
                                postOps[i + 1].scalar >= op.scalar && !used.contains(algorithm::eltwise_clip);
        if (startsClip) {
            append({algorithm::eltwise_clip, op.scalar, postOps[++i].scalar});
        } else if (op.kind == Kind::Unary) {
            append(eltwiseOf(op.fn, 0));
        } else if (op.kind == Kind::Scalar) {
            appendScalar(op.fn, op.scalar);
        } else if (op.kind == Kind::PerChannel) {
            const TensorBuffer operand = m_compiler.store.fetch(op.operand, Form::Plain, headId());
            appendBinary(op.fn, operand.place, operand.dtype, product(operand.layout.dims));
        } else if (op.kind == Kind::Residual) {
            ops.append_sum();
        } else if (op.kind == Kind::Activation) {
            append(eltwiseOf(op.activation));
            if (op.activation.factor != 1) appendScalar(Fn::Mul, float(op.activation.factor));
        }
    }
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(ops);
    if (isInteger() && m_fused.quantizedInput->zeroPoint != noSlot) {
        takeSourceZeroPoint(attributes);
        m_arguments.push_back({DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_SRC,
                               descOf(Layout::of(Form::Plain, {1}), DType::Int32),
                               m_compiler.store.fetch(m_fused.quantizedInput->zeroPoint, Form::Plain, headId()).place});
    }
    return attributes;
}

TensorBuffer Epilogue::makeResult(Form form) {
    TensorStore& store = m_compiler.store;
    if (residual() == noSlot) return store.make(m_result, form, m_resultType);
    const TensorBuffer addend = store.fetch(residual(), form, m_resultType, headId());
    if (m_fused.mayOverwriteResidual) {
        store.define(m_result, addend);
    } else {
        store.copy(addend, store.make(m_result, form, m_resultType),
                   {Step::Kind::Copy, "residual", {headId()}, product(addend.layout.dims) * elementSize(m_resultType)});
    }
    return store.find(m_result);
}

void Epilogue::addStep(const dnnl::primitive_desc& primitive, std::vector<Library::Argument> arguments,
                       const Redescribe& redescribe) {
    arguments.insert(arguments.end(), m_arguments.begin(), m_arguments.end());
    NanSafeKernelFactory nanSafe;
    if (!m_losingNan.empty())
        nanSafe = nanSafeKernel(m_compiler, m_losingNan, arguments, m_resultType,
                                std::bind_front(redescribe, m_nanSafeAttributes));
    m_compiler.library.addStep(m_compiler.stepFor(m_fused.instructions()), head().origin, primitive,
                               std::move(arguments), std::move(nanSafe));
}

}  // namespace kerf::onednn
