#pragma once

#include "engine/formats/model_io.h"

/// What each format gives to loadModel() and writeModel(), which choose between them.
namespace kerf {

/// Adds the model's files to `files`, as saveModel() would save them.
Path writeModel(const Model& model, const Path& path, FileTransaction& files, const Progress& progress = {});

namespace caffe2 {
/// `path` is a net in any of Caffe2's forms.
Model read(const Path& path, const LoadOptions& options);
/// `path` is F.pb, F.pbtxt or a folder.
void write(const Model& model, const Path& path, FileTransaction& files, const Progress& progress);
/// Whether a file's name marks it as holding weights rather than a net.
bool isNamedAsInit(const Path& path);
}  // namespace caffe2

namespace onnx {
Model read(const Path& path, const LoadOptions& options);
/// Weights go to `dataPath`, which lies beside `path`, if they cannot stay in the message or in the files that held
/// them.
void write(const Model& model, const Path& path, const Path& dataPath, FileTransaction& files,
           const Progress& progress);
inline Path usualDataPath(const Path& model) { return model.string() + ".data"; }
/// The usual path, or a numbered one where a file there belongs to anything but the model that is being replaced.
Path freeDataPath(const Path& model);
}  // namespace onnx

}  // namespace kerf
