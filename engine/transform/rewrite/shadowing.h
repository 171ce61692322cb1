#pragma once

#include "engine/ir/graph/names.h"

namespace kerf {

/// Renames each tensor of a nested ONNX net that has the name of a tensor in a net around it. Nested nets capture by
/// name, so a rewrite that moved or renamed the outer tensor would otherwise lose it behind the inner one.
/// Gives `graph` itself where no name is shadowed.
GraphPtr withoutShadowedNames(const GraphPtr& graph, Names& names);

}  // namespace kerf
