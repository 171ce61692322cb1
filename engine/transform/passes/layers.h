#pragma once

#include "engine/transform/rewrite/graph_analysis.h"

namespace kerf::passes {

/// A rewritable node that is one canonical op on an image, which it may take and give with the channels last.
struct ImageOp {
    const Instruction* instruction = nullptr;  ///< Sees the channels first.
    bool channelsLast = false;

    explicit operator bool() const { return instruction != nullptr; }
};

/// The instruction's first input is the node's first input.
ImageOp imageOpOf(const GraphAnalysis& net, NodeId node);
/// Whether `slot` is the value, with its channels moved first if the op has them last.
bool isImageInput(const GraphAnalysis& net, const ImageOp& op, SlotId slot, ValueId value);

}  // namespace kerf::passes
