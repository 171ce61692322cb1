#pragma once

#include <functional>

#include "engine/ir/lowering/use_def.h"

namespace kerf {

/// softmax(scale * queries keys + mask) values, over the last two axes. The scale may be applied to the scores, or to
/// the queries and keys as PyTorch does.
struct AttentionMatch {
    struct Operand {
        SlotId slot = noSlot;
        bool transposed = false;  ///< Its product reads it with the last two axes swapped.
    };
    Operand queries{}, keys{}, values{};
    double scale = 1;
    SlotId mask = noSlot;  ///< Optional. It broadcasts to the scores.
    SlotId scores = noSlot;
    SlotId result = noSlot;
    std::vector<InstructionId> instructions{};  ///< In order. Nothing else needs what lies between them.
};

/// Whether an instruction may still become part of a match.
using IsFree = std::function<bool(InstructionId)>;

/// `scoring` is the product of the queries and keys.
std::optional<AttentionMatch> matchAttention(const UseDef& index, InstructionId scoring, const IsFree& isFree);

}  // namespace kerf
