#pragma once

#include "engine/ir/dialect.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

/// The part of a dialect that reads its files of shapes. They serve as hints for a net of any format.
struct ShapesFile : DialectPart {
    virtual ShapeHints read(const Path& path) const = 0;
};

}  // namespace kerf
