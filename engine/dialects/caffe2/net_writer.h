#pragma once

#include <string>
#include <vector>

#include "engine/dialects/caffe2/messages.h"

namespace kerf::caffe2 {

struct WrittenNet {
    NetDef net;
    std::vector<std::string> blobs;  ///< By ValueId: the name that each value was written under.
};

enum class Boundary { SourceNames, SsaNames };

/// The graph under its SSA names, but with inputs, weights and outputs under their source names, and each value in the
/// blob that it must overwrite. A Copy op is added wherever that would otherwise destroy a value that is still needed.
/// `settings` gives the net's type, device and the like, and may be null.
WrittenNet writeGraph(const Graph& graph, const NetDef* settings, Boundary boundary = Boundary::SourceNames);

/// The model's net with its arguments. That of an untouched model is the message that was read.
WrittenNet writeNet(const Model& model);

}  // namespace kerf::caffe2
