#pragma once

#include "engine/ir/lowering/program.h"
#include "engine/ir/ops/normalize.h"

namespace kerf {

/// d / sqrt(mean(d^2) + epsilon) over the last axes, without a scale or bias. In LayerNorm d is x - mean(x), and in
/// RMSNorm it is x.
struct NormalizationMatch {
    SlotId input;
    Normalize op;
    std::vector<InstructionId> instructions{};  ///< In order. Others may read what lies between them.
};

/// `result` is the output of the Div, or of a Mul by the root's reciprocal.
std::optional<NormalizationMatch> matchNormalization(const Program& program, SlotId result);

}  // namespace kerf
