#pragma once

#include "engine/ir/lowering/program.h"
#include "engine/ir/ops/elementwise.h"

namespace kerf {

inline bool isFn(const Instruction& instruction, Fn fn) {
    const auto* op = instruction.op.as<Elementwise>();
    return op && op->fn == fn;
}

/// False for null, as when a slot has no producer.
inline bool isFn(const Instruction* instruction, Fn fn) { return instruction && isFn(*instruction, fn); }

}  // namespace kerf
