#pragma once

#include <variant>

#include "engine/backends/dnnl/post_ops.h"
#include "engine/ir/ops/normalize.h"
#include "engine/runtime/instruction_device.h"

namespace kerf::onednn {

struct SingleOp {};

/// A tree of elementwise ops, whose root comes last.
struct ElementwiseTree {};

/// `cast(values) - zeroPoint` before an integer convolution or product, which can read the 8-bit values itself.
struct QuantizedInput {
    SlotId values = noSlot;
    SlotId zeroPoint = noSlot;  ///< Optional.
    std::vector<InstructionId> instructions{};
};

/// A convolution or product with its post-ops.
struct FusedPrimitive {
    InstructionId head;
    std::vector<PostOp> postOps;
    std::optional<QuantizedInput> quantizedInput{};
    /// An integer primitive that no 8-bit kernel takes. It sums in Float32, which is exact up to 2^24.
    bool isWidened = false;
    /// Nothing reads the residual afterwards, so the result may take its memory.
    bool mayOverwriteResidual = false;
    /// Its result goes to a kernel that reads Float32, so storing it in 16 bits would only add a conversion.
    bool feedsFloats = false;

    std::vector<InstructionId> instructions() const;
    /// That of the bias or the residual; noSlot if there is none.
    SlotId operandOf(PostOp::Kind kind) const;
};

/// A Normalize with the constant scale and shift after it, each optional.
struct FusedNormalize {
    Normalize op;
    SlotId input, result;
    SlotId scale = noSlot, shift = noSlot;
};

/// Instructions that become one step.
struct FusionGroup {
    std::vector<InstructionId> instructions;  ///< In an order in which they can run.
    InstructionId head;                       ///< The one that errors and changes of layout are put down to.
    std::variant<SingleOp, ElementwiseTree, FusedPrimitive, FusedNormalize, AttentionMatch> match;
};

/// Divides a segment's instructions into groups, in an order in which those can run.
std::vector<FusionGroup> fuse(const Program& program, const Segment& segment);

}  // namespace kerf::onednn
