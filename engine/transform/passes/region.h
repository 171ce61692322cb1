#pragma once

#include "engine/transform/passes/passes.h"

namespace kerf::passes {

/// The nodes that a pattern covers: they compute one value from one other and constants.
struct Region {
    ValueId input = noValue;
    std::vector<NodeId> nodes{};
};
/// From the value with the slot `input` to the output of `last`. Nothing unless it has several ops, the two values have
/// one type, and nothing outside needs what lies between.
std::optional<Region> regionOf(const Rewriter& rewriter, SlotId input, NodeId last);

}  // namespace kerf::passes
