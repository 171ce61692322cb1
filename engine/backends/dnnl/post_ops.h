#pragma once

#include "engine/ir/ops/conv.h"
#include "engine/ir/patterns/activation.h"
#include "engine/ir/patterns/attention.h"
#include "engine/ir/patterns/matching.h"

namespace kerf::onednn {

/// Elementwise work that oneDNN does on the result of a convolution or product before it stores that.
struct PostOp {
    enum class Kind {
        Implicit,    ///< A Cast, which the result's type does, or a product by 1.
        Bias,        ///< Adds the constant `operand` before any other post-op.
        Unary,       ///< fn(x)
        Scalar,      ///< fn(x, scalar)
        PerChannel,  ///< fn(x, operand), with one number for each channel or one for all.
        Residual,    ///< Adds `operand`, which has the result's shape.
        Activation,
    };
    Kind kind;
    Fn fn = Fn::Add;
    float scalar = 0;
    SlotId operand = noSlot;
    ActivationMatch activation{};
    SlotId input = noSlot;  ///< x
    std::vector<InstructionId> instructions{};
};

/// The ops after the convolution or product `head` that can be its post-ops. So can any leading part of the list.
std::vector<PostOp> matchPostOps(const UseDef& index, InstructionId head, const IsFree& isFree);

/// Ungrouped, 3 by 3 and with strides of 1, as Winograd's kernel needs.
bool hasWinogradWindow(const Conv& conv);

inline bool is8Bit(DType dtype) { return dtype == DType::UInt8 || dtype == DType::Int8; }

}  // namespace kerf::onednn
