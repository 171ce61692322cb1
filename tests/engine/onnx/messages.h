#pragma once

#include <string>

#include "engine/base/files.h"

/// Small ONNX files, put together from pieces of protobuf's text format.
namespace kerf::test {

/// Inputs and outputs are separated by commas; "-" is an input left out.
std::string onnxNode(std::string_view type, std::string_view inputs, std::string_view outputs,
                     std::string_view fields = {});
/// `field` is "input", "output" or "value_info", and `type` is as in "float32[batch,3]", or empty.
std::string onnxValue(std::string_view field, std::string_view name, std::string_view type = {});
/// An attribute that holds a net.
std::string onnxNested(std::string_view name, std::string_view graph);

/// The bytes of a model with IR version 8 and opset 17, unless `modelFields` gives them.
std::string onnxBytes(std::string_view graph, std::string_view modelFields = {});
/// Writes those bytes, and gives the path.
Path writeOnnx(const Path& path, std::string_view graph, std::string_view modelFields = {});

/// The file's message in text format, unknown fields included.
std::string onnxText(const Path& path);
/// An entry of metadata_props, of a top-level node in the file. Empty if it has none.
std::string onnxMetadata(const Path& path, int node, std::string_view key);
bool holdEqualMessages(const Path& a, const Path& b);

}  // namespace kerf::test
