#pragma once

#include "engine/ir/graph/model.h"
#include "engine/ir/graph/names.h"

namespace kerf {

/// An op of the model's format, for exports that add some.
Node newNode(const Model& model, std::string type, std::vector<ValueId> inputs, ValueId output,
             std::vector<Attribute> attributes = {});

/// Adds a value with no producer yet, named `wanted` or, where that name is taken, something like it.
ValueId addFreshValue(Graph& graph, Names& names, const std::string& wanted, WeightPtr weight = {});

}  // namespace kerf
