#pragma once

#include "engine/ir/lowering/program.h"

namespace kerf {

/// An activation that is spelled out as x times a gate, which is a function of x.
struct ActivationMatch {
    enum class Kind {
        Gelu,       ///< x * 0.5 * (1 + erf(x / sqrt(2)))
        GeluTanh,   ///< x * 0.5 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))
        HardSwish,  ///< x * clip(x / 6 + 0.5, 0, 1), also as x * clip(x + 3, 0, 6) / 6
        Swish,      ///< x * sigmoid(slope * x)
    };
    Kind kind = Kind::Swish;
    SlotId input = noSlot;
    double slope = 1;
    /// The result is the activation times this, as where a HardSwish has yet to be divided by 6.
    double factor = 1;
    std::vector<InstructionId> instructions{};  ///< In order. Others may read what lies between them.
};

/// `result` is the output of the last Mul or Div. The factors may come in any order and grouping.
std::optional<ActivationMatch> matchActivation(const Program& program, SlotId result);

}  // namespace kerf
