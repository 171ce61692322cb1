#pragma once

#include <unordered_set>

#include "engine/backends/dnnl/fusion.h"
#include "engine/backends/dnnl/library.h"
#include "engine/backends/dnnl/tensor_store.h"

namespace kerf::onednn {

/// What the parts of the device share while they turn a segment into steps.
struct Compiler {
    const Program& program;
    NanCheckedSegment& segment;
    /// The type that convolutions and products read and write for Float32: itself, or BFloat16.
    DType storageType;
    HostPlan& plan = segment.plan();
    Library library{segment};
    TensorStore store{program, plan};
    /// From a slot to the result of the first Concat that adds channels after it.
    std::unordered_map<SlotId, SlotId> extendedBy{};
    /// Results of Concat that lie in memory with room for what extends them.
    std::unordered_set<SlotId> withRoom{};

    const Instruction& at(InstructionId id) const { return program.instructions[id]; }
    DType dtypeOf(SlotId slot) const { return program.type(slot).dtype; }
    Step stepFor(std::vector<InstructionId> instructions) const { return stepOf(program, std::move(instructions)); }
};

/// Each of these adds the steps for a group or an instruction. One that gives false has added none that matters.
bool addConvolution(Compiler& compiler, const FusedPrimitive& fused);
bool addProduct(Compiler& compiler, const FusedPrimitive& fused);
bool addPoolOrLrn(Compiler& compiler, InstructionId id);
void addChain(Compiler& compiler, const std::vector<InstructionId>& instructions);
void addAttention(Compiler& compiler, const FusionGroup& group, const AttentionMatch& match);
void addNormalize(Compiler& compiler, const FusionGroup& group, const FusedNormalize& match);
/// Reshape, Transpose, Slice and Expand, which mostly need no step.
bool addView(Compiler& compiler, InstructionId id);
bool addConcat(Compiler& compiler, InstructionId id);
/// Any op, in the layout that its input has where the op allows.
void addReference(Compiler& compiler, InstructionId id);

}  // namespace kerf::onednn
