#pragma once

#include "engine/ir/dialect.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/transform/saving.h"

namespace kerf {

/// Opens a file, or a folder that holds one net. The format is known by content. Errors name the file and the cause.
Model loadModel(const Path& path, const LoadOptions& options = {});
/// A file that gives shapes, and the bounds of those that are dynamic.
ShapeHints loadShapes(const Path& path);

}  // namespace kerf
