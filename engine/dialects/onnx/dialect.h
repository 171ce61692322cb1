#pragma once

#include "engine/ir/dialect.h"

namespace kerf {
class ProfileImporter;
}

namespace kerf::onnx {

const Dialect& dialect();
const ProfileImporter& profileImporter();

Model read(const Path& path, const LoadOptions& options);
bool isAsRead(const Model& model);
GraphPtr originalGraphOf(const Model& model, const Progress& progress);
/// Weights go to a file beside `path` if they cannot stay in the message or in the files that held them.
void write(const Model& model, const Path& path, ModelTransaction& files, const Progress& progress);
/// The external data that the model in `path` names. Throws an Error for a file that is no model.
std::vector<Path> dataFilesOf(const Path& path);
/// F.onnx.data, or a numbered name where that is not free.
Path freeDataPath(const Path& model, ModelTransaction& files);

const DialectPart* rewriteRules();
const DialectPart* storedTypes();
const DialectPart* cutFormat();
const DialectPart* converter();

}  // namespace kerf::onnx
