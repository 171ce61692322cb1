#pragma once

#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/workspace.h"

/// Checks of the inputs and shapes that a user gives, which need no run.
namespace kerf {

/// Whether the types have the ranks and the fixed sizes that the net declares.
bool hasDeclaredSizes(const Graph& graph, const ShapeHints& types);

/// An Error unless the net can take inputs of these types: their element types and ranks must be the declared ones, and
/// every op must fit them. So must the fixed sizes, unless `replacesSizes`.
void requireFittingTypes(const GraphPtr& graph, const ShapeHints& types, bool replacesSizes,
                         const Progress& progress = {});

/// The same for each sample, which must also hold every input that has no default.
void requireFittingSamples(const GraphPtr& graph, std::span<const NamedTensors> samples, bool replacesSizes,
                           const Progress& progress = {});

/// Whether Kerf's own limits, and not the inputs, stop an op that `results` need. The inputs must be fitting ones.
bool hasUnsupportedOp(const Shapes& shapes, std::span<const ValueId> results);

}  // namespace kerf
