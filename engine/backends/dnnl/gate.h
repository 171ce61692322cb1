#pragma once

#include <functional>
#include <optional>

#include "engine/ir/lowering/program.h"

namespace kerf::onednn {

/// A tensor times a function of itself, which oneDNN has as one activation.
struct Gate {
    enum class Kind {
        Swish,      ///< x * sigmoid(slope * x)
        HardSwish,  ///< x * clip(x / 6 + 1 / 2, 0, 1)
    };
    Kind kind;
    float slope = 1;
    float factor = 1;  ///< Of the whole, for a net that clips to 6 and divides afterwards.
    std::vector<InstructionId> instructions{};
};

/// The gate that leads from `first` to `product`, which are the only readers of `x`. `soleReaderOf` gives noInstruction
/// for a tensor that has other readers.
std::optional<Gate> gateOn(const Program& program, SlotId x, InstructionId first, InstructionId product,
                           const std::function<InstructionId(SlotId)>& soleReaderOf);

}  // namespace kerf::onednn
