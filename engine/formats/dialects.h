#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "engine/lowering/dialect.h"

/// The ops that Kerf knows. A lookup gives null for any other.
namespace kerf {

namespace caffe2 {
const DialectRow* findRow(std::string_view type);
/// Sorted by type.
std::vector<const DialectRow*> allRows();
}  // namespace caffe2

namespace onnx {
const DialectRow* findRow(std::string_view domain, std::string_view type);
/// With their domains, sorted by domain and type.
std::vector<std::pair<std::string_view, const DialectRow*>> allRows();
}  // namespace onnx

}  // namespace kerf
