#pragma once

#include <vector>

#include "engine/layout/geometry/picture.h"

namespace kerf::layout {

/// Part of the area around the cards that share a key. Parts of one key may touch; those of different keys never do.
struct Region {
    int key;
    Rect rect;
    bool starts;  ///< No part of the same key leads into it, so it carries a label.
};

/// Covers the cards of each key with a few large rectangles that hold no other card. `keys` is by card, and `none`
/// stands for no region.
std::vector<Region> regionsOf(const Picture& picture, const std::vector<int>& keys, double padding);

}  // namespace kerf::layout
