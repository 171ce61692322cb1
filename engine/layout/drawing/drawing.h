#pragma once

#include <array>
#include <vector>

#include "engine/layout/drawing/picture_style.h"
#include "engine/layout/drawing/surface.h"

/// Draws a picture, for the window and for files alike.
namespace kerf::layout {

struct Emphasis {
    std::vector<bool> selected{};  ///< By card; empty for none.
    std::vector<bool> lit{};       ///< By card; the others fade. Empty fades none.
    ValueId value = noValue;
};

/// By card, whether it shows any of these ops, or is a connector of one that does. Empty for no ops.
std::vector<bool> cardsShowing(const Picture& picture, std::span<const NodeId> nodes);

/// Draws what lies in `area`, without the canvas behind it, and with less detail at a small `zoom`.
void drawPicture(Surface& surface, const Picture& picture, const PictureStyle& style, const Emphasis& emphasis,
                 const Rect& area, double zoom = 1);

/// The marks for what is under the pointer.
void drawCardOutline(Surface& surface, const Card& card, Stroke stroke);
void drawRoute(Surface& surface, const Picture& picture, const Link& link, Stroke stroke, const Rect& area,
               double zoom);
/// The Bézier curve of one step of a route.
std::array<Point, 4> curveBetween(const Picture& picture, Point from, Point to);

Rect legendRect(const Legend& legend, Point corner = {});
void drawLegend(Surface& surface, const Legend& legend, Theme theme, Point corner = {});

/// A whole picture as it goes into a file: on its canvas, with the legend beside it.
Rect pageOf(const Picture& picture, const PictureStyle& style);
void drawPage(Surface& surface, const Picture& picture, const PictureStyle& style, const Rect& area, double zoom = 1);

}  // namespace kerf::layout
