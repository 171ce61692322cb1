#pragma once

#include "engine/backends/dnnl/compiler.h"

namespace kerf::onednn {

/// What the kernels for convolutions and products share: their element types, and their post-ops in oneDNN's terms.
class Epilogue {
public:
    /// Gives the kernel with other attributes, and the same layouts. It must keep no reference to the compiler.
    using Redescribe = std::function<dnnl::primitive_desc(const dnnl::primitive_attr&)>;

    Epilogue(Compiler& compiler, const FusedPrimitive& fused);

    const FusedPrimitive& fused() const { return m_fused; }
    InstructionId headId() const { return m_fused.head; }
    const Instruction& head() const { return m_compiler.at(headId()); }
    SlotId source() const { return m_source; }
    SlotId result() const { return m_result; }
    DType sourceType() const { return m_sourceType; }
    DType weightType() const { return isInteger() ? DType::Int8 : m_sourceType; }
    DType resultType() const { return m_resultType; }
    bool isInteger() const { return m_fused.quantizedInput.has_value(); }
    /// Threads worth using, for a ThreadLimit.
    int threads() const;

    /// False for types that the library does not compute exactly, and for empty tensors.
    bool isSupported() const;
    /// The constant second input, as Int8 for an integer kernel. No tensor where it is not constant or does not fit.
    Tensor weight() const;
    /// Float32 [channels], from the head's own bias or the first post-op. No tensor where there is none.
    const Tensor& bias() const { return m_bias; }
    SlotId residual() const { return m_fused.operandOf(PostOp::Kind::Residual); }

    /// For a kernel whose result has `rank` axes, with channels along `channelAxis`.
    dnnl::primitive_attr attributes(int rank, int channelAxis);
    /// Gives the result its memory, which holds the residual if there is one.
    TensorBuffer makeResult(Form form);
    /// Adds the step, with the arguments that the last attributes() call needs.
    void addStep(const dnnl::primitive_desc& primitive, std::vector<Library::Argument> arguments,
                 const Redescribe& redescribe);

private:
    dnnl::primitive_attr attributesWith(std::span<const PostOp> postOps, int rank, int channelAxis);

    Compiler& m_compiler;
    const FusedPrimitive& m_fused;
    SlotId m_source, m_result;
    DType m_sourceType, m_resultType;
    Tensor m_bias;
    std::span<const PostOp> m_losingNan;  ///< The last post-ops, which the NaN-safe kernel runs apart.
    dnnl::primitive_attr m_nanSafeAttributes;
    std::vector<Library::Argument> m_arguments;
};

}  // namespace kerf::onednn
