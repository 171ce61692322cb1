#pragma once

#include "engine/base/files.h"
#include "engine/base/progress.h"
#include "engine/layout/drawing/picture_style.h"

namespace kerf {

/// The extension chooses SVG, PNG or PDF. Safe from any thread. Throws an Error.
void savePicture(const layout::Picture& picture, const layout::PictureStyle& style, const Path& path,
                 const Progress& progress);

}  // namespace kerf
