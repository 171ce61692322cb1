#pragma once

#include "engine/ir/dialect.h"

namespace kerf {
class ProfileImporter;
}

namespace kerf::caffe2 {

const Dialect& dialect();
const ProfileImporter& profileImporter();

/// `path` is a net in any of Caffe2's forms.
Model read(const Path& path, const LoadOptions& options);
/// `net` is F.pb or F.pbtxt. A net that has a folder to itself gets an init net even if it has no weights.
void write(const Model& model, const Path& net, bool hasOwnFolder, ModelTransaction& files, const Progress& progress);
/// Whether a file's name marks it as holding weights rather than a net.
bool isNamedAsInit(const Path& path);
/// Throws an Error for a file in none of Caffe2's forms.
bool holdsOpsOrWeights(const Path& path);

const DialectPart* rewriteRules();
const DialectPart* cutFormat();

}  // namespace kerf::caffe2
