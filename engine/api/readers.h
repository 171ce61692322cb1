#pragma once

#include "engine/api/model_io.h"
#include "engine/ir/files/model_transaction.h"
#include "engine/transform/save_gate.h"

/// What each format gives to loadModel() and saveModel(), which choose between them.
namespace kerf {

/// By content. Throws an Error for a file that is known to be something else.
Format formatOf(const Path& path);

/// Adds the model's files to `files`, as saveModel() would save them, and gives netPathFor().
Path writeModel(const Model& model, const Path& path, SaveGate& gate, ModelTransaction& files,
                const Progress& progress = {});

namespace caffe2 {
/// `path` is a net in any of Caffe2's forms.
Model read(const Path& path, const LoadOptions& options);
/// `net` is F.pb or F.pbtxt. A net that has a folder to itself gets an init net even if it has no weights.
void write(const Model& model, const Path& net, bool hasOwnFolder, ModelTransaction& files, const Progress& progress);
/// Whether a file's name marks it as holding weights rather than a net.
bool isNamedAsInit(const Path& path);
/// Throws an Error for a file in none of Caffe2's forms.
bool holdsOpsOrWeights(const Path& path);
}  // namespace caffe2

namespace onnx {
Model read(const Path& path, const LoadOptions& options);
/// Whether the model's net is the one that was read.
bool isAsRead(const Model& model);
/// The net as it was read, before any edit. Null for a model made in memory.
GraphPtr originalGraphOf(const Model& model, const Progress& progress);
/// Weights go to a file beside `path` if they cannot stay in the message or in the files that held them.
void write(const Model& model, const Path& path, ModelTransaction& files, const Progress& progress);
/// The external data that the model in `path` names. Throws an Error for a file that is no model.
std::vector<Path> dataFilesOf(const Path& path);
/// F.onnx.data, or a numbered name where that is not free.
Path freeDataPath(const Path& model, ModelTransaction& files);
}  // namespace onnx

}  // namespace kerf
