#pragma once

#include <string>
#include <string_view>

#include "engine/ir/graph/model.h"

namespace kerf::test {

/// A NetDef in text format, from statements separated by semicolons or lines:
///
///     in x w; y, mask = Dropout(x) <arg { name: "is_test" i: 1 }>; out y
///
/// What stands between < and > goes into the op as it is.
std::string netDefText(std::string_view statements);
/// `arg { name: NAME n { ... } }` for a nested net.
std::string netArgument(std::string_view name, std::string_view statements);

/// One record of a checkpoint; `blob` is a serialized BlobProto.
std::string minidbRecord(const std::string& key, const std::string& blob);

/// Saves the nets in a folder that lasts only for the call, and opens them.
Model openCaffe2(std::string_view net, std::string_view init = {}, std::string_view valueInfo = {});
/// The model after saving it to a folder and opening that. The graph is copied first, so it counts as edited.
Model rewritten(const Model& model);

/// "y_0 = Relu(x); y = Tanh(y_0)", under SSA names or under the names in the file.
std::string listing(const Graph& graph, std::string Value::* name = &Value::name);

}  // namespace kerf::test
