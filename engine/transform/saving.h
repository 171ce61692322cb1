#pragma once

#include "engine/ir/dialect.h"

namespace kerf {

class SaveGate;

/// The file that holds the net once the model is saved as `path`: that, if it has an extension of the model's format,
/// and otherwise a file in the folder of that name. The extension of another format is an Error.
Path netPathFor(const Model& model, const Path& path);

/// Saves all the model's files or none, and gives netPathFor(). An untouched model gives a message equal to the one
/// that was read. Refuses a net that would not load, and a save that would change a model that `path` does not name.
Path saveModel(const Model& model, const Path& path, const Progress& progress = {});

/// Adds the model's files to `files`, as saveModel() would save them, and gives netPathFor().
Path writeModel(const Model& model, const Path& path, SaveGate& gate, ModelTransaction& files,
                const Progress& progress = {});

}  // namespace kerf
