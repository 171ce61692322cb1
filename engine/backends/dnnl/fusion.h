#pragma once

#include <vector>

#include "engine/backends/dnnl/gate.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/ir/patterns/matching.h"
#include "engine/runtime/instruction_device.h"

namespace kerf::onednn {

/// Instructions that become one step.
struct FusionGroup {
    enum class Kind {
        Single,
        Chain,      ///< A tree of elementwise ops, whose root comes last.
        Primitive,  ///< A convolution or product, and the elementwise ops after it.
        Normalize,  ///< With its scale and shift.
        Attention,  ///< A product, perhaps a scale and then a mask, a softmax and a product.
    };
    Kind kind;
    std::vector<InstructionId> instructions;  ///< In an order in which they can run.
    /// Where the convolution or first product is. The instructions before it widen or scale its inputs.
    size_t head = 0;
    /// The 8-bit input of an integer primitive, and its zero point if it has one.
    SlotId quantizedInput = noSlot;
    SlotId zeroPoint = noSlot;
    /// Among the ops after a primitive.
    std::optional<Gate> gate{};
    /// An integer primitive that no 8-bit kernel takes. It sums in Float32, which is exact up to 2^24.
    bool isWidened = false;
    /// A tensor that a primitive adds to its result, and that nothing reads afterwards. The result may take its memory.
    SlotId spentResidual = noSlot;
    /// Its result goes to a kernel that reads Float32, so storing it in 16 bits would only add a conversion.
    bool feedsFloats = false;
};

/// Groups a segment's instructions into units, in an order in which those can run.
std::vector<FusionGroup> fuse(const Program& program, const Segment& segment);

/// The input of a two-input op that is not `flowing`.
SlotId otherInput(const Instruction& instruction, SlotId flowing);
/// Ungrouped, 3 by 3 and with strides of 1, as Winograd's kernel needs.
bool hasWinogradWindow(const Conv& conv);
/// The axis along which a convolution or product makes its channels.
int channelAxisOf(const Program& program, const Instruction& primitive);

}  // namespace kerf::onednn
