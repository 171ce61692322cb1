#pragma once

#include <string>

#include "engine/layout/drawing/picture_style.h"

/// What lies where in a picture, for the pointer and the arrow keys.
namespace kerf::layout {

struct Hit {
    int card = none;
    int row = none;
    int link = none;
    int frame = noFold;       ///< The open fold whose label it is.
    ValueId value = noValue;  ///< Of the link, the row or a card that holds no ops.

    bool operator==(const Hit&) const = default;
};

/// Cards come before links, which count within `reach`.
Hit hitAt(const Picture& picture, const PictureStyle& style, Point point, double reach);

/// Plain lines that say more than the picture has room for. Empty where nothing was hit.
std::string describe(const Picture& picture, const Hit& hit, const StyleOptions& options);

/// The ops that these cards show or hide, in order. A card's constants are not among them.
std::vector<NodeId> nodesOn(const Picture& picture, std::span<const int> cards);

/// The connector at the other end of a connector.
int partnerOf(const Picture& picture, int connector);

enum class Step { Back, Ahead, Left, Right };

/// The nearest card with ops in that direction, along a link or within the rank; `none` if there is none.
int neighbourOf(const Picture& picture, int card, Step step);

}  // namespace kerf::layout
