#pragma once

#include <string>

#include "engine/layout/drawing/picture_style.h"

namespace kerf::layout {

std::string svgOf(const Picture& picture, const PictureStyle& style);

/// The cards and links in Graphviz's language, for other tools. They have no positions, and no link is detached.
/// With a cut, each group is a cluster.
std::string dotOf(const Picture& picture, const PictureStyle& style, const Cut* cut = nullptr);

}  // namespace kerf::layout
