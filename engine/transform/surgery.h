#pragma once

#include <span>
#include <string>

#include "engine/ir/graph/model.h"
#include "engine/ir/shapes/shape_inference.h"

/// Edits by hand. Each gives a new model, so the old one is the undo; infer shapes again afterwards. An edit that makes
/// no sense is an Error that says why. `shapes` must be those of the model's graph.
namespace kerf {

/// The ops between the tensors, as a net that runs alone. Empty `from` means the net's inputs, and empty `to` its
/// outputs. Inputs of the net that those ops need stay inputs.
Model extractBetween(const Model& model, const Shapes& shapes, std::span<const ValueId> from,
                     std::span<const ValueId> to);
/// The ops, in any order, with the ops that make their constants. Whatever the rest of the net reads is an output.
Model extractOps(const Model& model, const Shapes& shapes, std::span<const NodeId> nodes);

Model markOutput(const Model& model, const Shapes& shapes, ValueId value);
Model unmarkOutput(const Model& model, ValueId value);

Model renameTensor(const Model& model, ValueId value, const std::string& name);
Model renameOp(const Model& model, NodeId node, const std::string& name);

/// Changes or adds an attribute. `text` is a number, a list such as "[1, 2]" or "1, 2", or a word. An attribute that
/// the op already has keeps its kind.
Model setAttribute(const Model& model, NodeId node, const std::string& name, std::string_view text);
Model removeAttribute(const Model& model, NodeId node, const std::string& name);

/// Writes the types into the net's inputs, and makes the stored shapes of its other tensors follow.
Model setInputShapes(const Model& model, const ShapeHints& types);

/// Removes the op. Whatever read its first output reads its first input that is no constant. The net's outputs keep
/// their names. Ops after it move up one position, and those that only fed it go too.
Model bypassOp(const Model& model, NodeId node);

}  // namespace kerf
