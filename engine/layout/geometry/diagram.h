#pragma once

#include "engine/layout/geometry/picture.h"

namespace kerf::layout {

/// The cards, wires and links of a picture, with no positions yet.
Picture diagramOf(ShownNetPtr net, PictureOptions options);

}  // namespace kerf::layout
