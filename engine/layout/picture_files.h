#pragma once

#include <string>

#include "engine/layout/look.h"

namespace kerf::layout {

std::string svgOf(const Picture& picture, const Look& look);

/// The cards and links in Graphviz's language, for other tools. They have no positions, and no link is detached.
/// With a cut, each group is a cluster.
std::string dotOf(const Picture& picture, const Look& look, const Cut* cut = nullptr);

}  // namespace kerf::layout
