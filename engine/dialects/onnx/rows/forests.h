#pragma once

#include "engine/ir/lowering/node_reader.h"
#include "engine/ir/ops/trees.h"

/// The two ways in which ONNX spells out decision trees in attributes.
namespace kerf::onnx {

/// TreeEnsembleRegressor and TreeEnsembleClassifier. `votes` is "target" or "class", which their attributes start with.
Forest readNumberedForest(const AttributeReader& op, const std::string& votes, int64_t targets);
/// TreeEnsemble.
Forest readIndexedForest(const AttributeReader& op);

/// An attribute given as floats, as a tensor, or as the tensor NAME_as_tensor.
std::vector<double> numbersOf(const AttributeReader& op, const std::string& name);

}  // namespace kerf::onnx
