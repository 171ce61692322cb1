#pragma once

#include <span>
#include <string_view>

#include "engine/layout/drawing/palette.h"
#include "engine/layout/geometry/geometry.h"
#include "engine/layout/geometry/text_metrics.h"

namespace kerf::layout {

struct Stroke {
    Color color = noColor;
    double width = 1;
};

struct Corners {
    double top = 0;
    double bottom = 0;
};

/// What a picture is drawn on: an SVG file, or a QPainter.
class Surface {
public:
    virtual ~Surface() = default;

    virtual void box(const Rect& rect, Corners radii, Color fill, Stroke outline) = 0;
    /// Cubic Bézier curves: a start, then three points for each. One whose first control is its start is a line.
    virtual void curve(std::span<const Point> points, Stroke stroke) = 0;
    virtual void triangle(Point a, Point b, Point c, Color fill) = 0;
    /// `anchor` is on the baseline, and `alignment` of the text's width lies before it: 0, 0.5 or 1.
    virtual void text(Point anchor, double alignment, std::string_view text, Font font, Color color) = 0;
};

}  // namespace kerf::layout
