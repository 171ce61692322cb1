#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "engine/dialects/caffe2/records.h"

namespace kerf::caffe2 {

using BlobTest = std::function<bool(const std::string& blob)>;

/// What a net's surroundings have to say about its blobs.
struct Surroundings {
    /// Whether the blob holds something before the net runs.
    BlobTest holds;
    /// Whether the blob is needed after the net has run.
    BlobTest needs;
};

/// The net in SSA form, with Caffe2's names: writes of x are x_0, x_1 and so on, while inputs and the last versions of
/// outputs keep their names. Where Caffe2 writes one name twice, the later values are x_0.1, x_0.2 and so on.
/// Graph::inputs gets every blob that is read before it is written, and Graph::outputs every needed one that is
/// written.
Graph rewriteToSsa(const SourcePtr& source, const NetDef& net, const Surroundings& surroundings);

/// Whether the op's nested nets run in the op's own workspace.
bool sharesWorkspace(std::string_view opType);

}  // namespace kerf::caffe2
