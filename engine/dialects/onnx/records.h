#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/ir/graph/model.h"
#include "engine/ir/graph/nested.h"

/// What ONNX files hold beyond the neutral graph, for code that includes no protobuf.
namespace kerf::onnx {

/// The opset of a model made in memory whose nodes name none.
constexpr int defaultOpset = 17;

/// DType::Unknown for a number that Kerf does not know.
DType dtypeNumbered(int64_t number);

/// The version of `domain` that the model imports, or else that its nodes use. It is 0 for a domain that it lacks,
/// and never for the standard one.
int opsetOf(const Model& model, std::string_view domain = {});

/// Sets an entry of the node's metadata_props.
void setMetadata(Node& node, const std::string& key, const std::string& value);
/// Gives each top-level node its entry of `values`, unless that is empty.
Model withNodeMetadata(const Model& model, const std::string& key, const std::vector<std::string>& values);

/// The model in protobuf's text format, without the elements of any but the smallest tensors.
std::string netText(const Model& model);

/// Reads a file that holds one TensorProto, as ONNX's test data does.
Tensor loadTensorFile(const Path& path);

/// A call of a model-local function has this row, and the function's body as the nested net `bodyAttribute`. The body
/// has the call's attributes filled in, and an input for each one that the call gives. A body that was made or changed
/// in memory is saved as a new function.
const OpDefinition& functionCallRow();

}  // namespace kerf::onnx
