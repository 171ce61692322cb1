#pragma once

#include <string>
#include <utility>
#include <vector>

#include "engine/base/files.h"
#include "engine/ir/graph/graph.h"

namespace kerf {

enum class Format { Caffe2, Onnx };

inline std::string_view toString(Format format) { return format == Format::Onnx ? "ONNX" : "Caffe2"; }

/// A net with all that its files held. Copies are cheap; an edit is a copy with another graph.
struct Model {
    Format format = Format::Onnx;
    GraphPtr graph{};
    /// Every file that it was read from, the net first. Empty for a model made in memory.
    std::vector<Path> files{};
    /// Caffe2's net arguments, or ONNX's metadata_props. They are saved.
    std::vector<Attribute> arguments{};
    /// Facts to show: producer, IR version, opsets. They are not saved.
    std::vector<std::pair<std::string, std::string>> properties{};
    /// Oddities that the reader coped with, for the user.
    std::vector<std::string> warnings{};
    RecordPtr record{};
};

}  // namespace kerf
