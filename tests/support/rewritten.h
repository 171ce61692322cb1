#pragma once

#include <string>

#include "engine/ir/graph/model.h"

namespace kerf::test {

/// The types of a net's ops in order, those of nested nets in braces: "Conv Relu If{Neg}{Abs}".
std::string opTypes(const Graph& graph);

/// Empty if the nets give the same outputs on drawn inputs, at two sizes where dims are dynamic.
std::string mismatchOf(const Model& before, const Model& after);

/// The model as a reader finds it after it has been saved.
Model savedAndLoaded(const Model& model);

/// Gives the op that makes `output` a nested net, in parseNet()'s text. Its inputs that `model` has a name for become
/// captures.
Model withNestedNet(const Model& model, const std::string& output, const std::string& attribute, std::string_view text);

}  // namespace kerf::test
