#pragma once

#include <string>

#include "engine/ir/graph/model.h"
#include "engine/layout/drawing/picture_style.h"

namespace kerf::test {

layout::ShownNetPtr shownNet(const Model& model);
layout::PicturePtr pictureOf(const layout::ShownNetPtr& net, layout::PictureOptions options = {});
/// Options that close folds as the window would at first.
layout::PictureOptions collapsed(const layout::ShownNet& net, Collapse collapse, const Cut* cut = nullptr);

/// The first thing wrong with a picture: cards or labels that overlap, a route that misses its ends or passes through a
/// card, or an op or an edge of the net that is not there. Empty if there is none.
std::string flawIn(const layout::Picture& picture);
/// The same for the areas of a cut: each card must lie in its own group's, and touch no other.
std::string flawInGroups(const layout::Picture& picture, const Cut& cut);

}  // namespace kerf::test
