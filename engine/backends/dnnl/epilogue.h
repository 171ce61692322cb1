#pragma once

#include "engine/backends/dnnl/compiler.h"

namespace kerf::onednn {

/// What convolutions and products share: their element types, and the elementwise ops that follow them in a unit.
class Epilogue {
public:
    /// Gives the kernel with other attributes, and the same layouts. It must keep no reference to the compiler.
    using Redescribe = std::function<dnnl::primitive_desc(const dnnl::primitive_attr&)>;

    Epilogue(Compiler& compiler, const FusionGroup& unit);

    InstructionId headId() const { return m_unit.instructions[m_unit.head]; }
    const Instruction& head() const { return m_compiler.at(headId()); }
    SlotId source() const { return m_source; }
    SlotId result() const { return m_result; }
    DType sourceType() const { return m_sourceType; }
    DType weightType() const { return isInteger() ? DType::Int8 : m_sourceType; }
    DType resultType() const { return m_resultType; }
    bool isInteger() const { return m_unit.quantizedInput != noSlot; }
    bool isWidened() const { return m_unit.isWidened; }
    /// Threads worth using, for a ThreadLimit.
    int threads() const;

    /// False for types that the library does not compute exactly, and for empty tensors.
    bool isSupported() const;
    /// The constant second input, as Int8 for an integer unit. No tensor where it is not constant or does not fit.
    Tensor weight() const;
    /// Float32 [channels], from the head's own bias or a constant that is added first. No tensor where there is none.
    const Tensor& bias() const { return m_bias; }

    /// The tensor of the result's shape that is added, if any.
    SlotId residual() const { return m_residual; }
    /// Whether all that follows is a function of one element.
    bool isPointwise() const;
    /// Whether nothing follows but the residual and then a Relu, each optional. It says whether the Relu is there.
    std::optional<bool> asResidualAndRelu() const;

    /// For a kernel whose result has `rank` axes, with channels along `channelAxis`.
    dnnl::primitive_attr attributes(int rank, int channelAxis);
    /// Gives the result its memory, which holds the residual if there is one.
    TensorBuffer makeResult(Form form);
    /// Adds the step, with the arguments that the last attributes() call needs.
    void addStep(const dnnl::primitive_desc& primitive, std::vector<Library::Argument> arguments,
                 const Redescribe& redescribe);

private:
    struct Follower {
        Fn fn;
        SlotId operand = noSlot;  ///< One for each channel, or the residual.
        float scalar = 0;
        const Gate* gate = nullptr;  ///< Where set, it stands in for `fn`.
    };

    void addScalarFollower(Fn fn, float scalar);
    dnnl::primitive_attr attributesWith(std::span<const Follower> followers, int rank, int channelAxis);
    /// The follower's tensor, or else its scalar, as a vector.
    HostPlan::Operand operandOf(const Follower& follower);
    /// The followers from the first that loses NaN; none if none does.
    std::span<const Follower> lossyFollowers() const;
    Remedy remedyFor(const std::vector<Library::Argument>& arguments, const Redescribe& redescribe);

    Compiler& m_compiler;
    const FusionGroup& m_unit;
    SlotId m_source, m_result;
    SlotId m_residual = noSlot;
    DType m_sourceType, m_resultType;
    Tensor m_bias;
    std::vector<Follower> m_followers;
    std::vector<Library::Argument> m_arguments;
    dnnl::primitive_attr m_keepingNaN;  ///< The last attributes(), less the lossy followers.
};

}  // namespace kerf::onednn
