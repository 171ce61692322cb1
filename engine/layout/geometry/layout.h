#pragma once

#include "engine/layout/geometry/graphviz.h"
#include "engine/layout/geometry/picture.h"

namespace kerf::layout {

/// The straight end of every route, which holds its arrowhead.
constexpr double arrowLength = 6;

/// Lays out a net. Cards do not overlap, no route passes through a card, and the same input gives the same picture.
PicturePtr layOut(ShownNetPtr net, PictureOptions options, Graphviz& graphviz, const Progress& progress = {});

}  // namespace kerf::layout
