#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "engine/ir/lowering/op_definition.h"

/// The ops that Kerf knows. A lookup gives null for any other.
namespace kerf {

namespace caffe2 {
const OpDefinition* findRow(std::string_view type);
/// Sorted by type.
std::vector<const OpDefinition*> allRows();
}  // namespace caffe2

namespace onnx {
const OpDefinition* findRow(std::string_view domain, std::string_view type);
/// With their domains, sorted by domain and type.
std::vector<std::pair<std::string_view, const OpDefinition*>> allRows();
}  // namespace onnx

}  // namespace kerf
