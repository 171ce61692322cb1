#pragma once

#include "engine/backends/dnnl/tensor_store.h"

namespace kerf::onednn {

/// Instructions that run on the reference kernels, for data that oneDNN's kernel would get wrong. They read only one
/// tensor, constants and each other's results. It keeps no reference to the program.
class ReferenceKernel {
public:
    /// Whether any of some neighbouring elements calls for the reference kernels.
    using Test = bool (*)(std::span<const float>);

    /// `to` has its channels last.
    ReferenceKernel(const Program& program, std::span<const InstructionId> instructions, TensorBuffer from,
                    TensorBuffer to);

    /// Call it once the plan has its addresses.
    HostPlan::Kernel bind(const HostPlan& plan) const;
    /// Adds a step that tests a dense tensor, `from` or `to`, and computes `to` again if need be.
    void addAsFallback(HostPlan& plan, const TensorBuffer& tested, Test test) const;

private:
    TensorBuffer m_from, m_to;
    InstructionId m_first;
    SlotId m_source;
    DType m_sourceType;
    std::vector<Instruction> m_instructions;
    std::unordered_map<SlotId, Tensor> m_constants;
};

}  // namespace kerf::onednn
