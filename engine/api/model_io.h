#pragma once

#include "engine/base/progress.h"
#include "engine/ir/graph/model.h"

namespace kerf {

struct LoadOptions {
    /// Caffe2's weights. Where empty, they are looked for beside the net.
    Path init{};
    Progress progress{};
};

/// Opens a file, or a folder that holds one net. The format is known by content. Errors name the file and the cause.
Model loadModel(const Path& path, const LoadOptions& options = {});

/// The file that holds the net once the model is saved as `path`. That is F.onnx; F.pb or F.pbtxt, with the weights
/// beside it; or a folder, which gets model.onnx, or predict_net.pb and init_net.pb. The format must be the model's.
Path netPathFor(const Model& model, const Path& path);

/// Saves all the model's files or none, and gives netPathFor(). An untouched model gives a message equal to the one
/// that was read. Refuses a net that would not load, and a save that would change a model that `path` does not name.
Path saveModel(const Model& model, const Path& path, const Progress& progress = {});

}  // namespace kerf
