#pragma once

#include <span>

#include "engine/ir/shapes/shape_inference.h"

/// Keeps the shapes that an ONNX net stores true, in its nested nets too, since runtimes trust them.
namespace kerf::onnx {

/// The net after an edit that may have changed what `ops` give. The shapes after them are inferred anew, and dropped
/// where that fails. `keepsRanks` says that the edit has left ranks and element types as they were.
Graph withShapesFollowing(Graph edited, const Shapes& before, std::span<const NodeId> ops, bool keepsRanks);

/// The graph of `shapes`, with the same ids, whose inputs declare the types that they have there.
Graph withInputTypesStored(const Shapes& shapes, std::span<const ValueId> inputs);
/// The graph of `shapes`, with the same ids, to take parts from. Its stored shapes follow any hints that overrule the
/// file. It also stores the lengths of lists of sizes, which onnx.checker cannot infer once a cut hides their
/// constants.
GraphPtr graphForParts(const Shapes& shapes);

/// The graph of `shapes` without the stored shapes that those contradict, and with no dim name on two different dims.
Graph withoutWrongShapes(const Shapes& shapes);

}  // namespace kerf::onnx
