#pragma once

#include <QColor>
#include <QGlyphRun>
#include <QList>
#include <QRectF>

#include <string>
#include <unordered_map>

#include "engine/layout/drawing/surface.h"

class QPainter;

namespace kerf {

inline QColor toQColor(layout::Color color) { return QColor::fromRgba(color.rgb | uint32_t{color.alpha} << 24); }
inline QRectF toQRect(const layout::Rect& rect) { return {rect.left, rect.top, rect.width(), rect.height()}; }

/// Text that has been shaped once and can be drawn at any zoom. For one thread.
class ShapedTexts {
public:
    struct Text {
        QList<QGlyphRun> runs;
        double width = 0;
    };
    /// With the start of its baseline at the origin.
    const Text& get(std::string_view text, layout::Font font);

private:
    std::unordered_map<std::string, Text> m_texts;
};

/// Draws with `origin` at the painter's own origin. A long net has coordinates too large for Qt's fixed-point glyph
/// positions, so they are shifted here and not by the painter's transform.
class PainterSurface final : public layout::Surface {
public:
    PainterSurface(QPainter& painter, ShapedTexts& texts, layout::Point origin = {}, double zoom = 1);
    ~PainterSurface() override;

    void box(const layout::Rect& rect, layout::Corners radii, layout::Color fill, layout::Stroke outline) override;
    void curve(std::span<const layout::Point> points, layout::Stroke stroke) override;
    void triangle(layout::Point a, layout::Point b, layout::Point c, layout::Color fill) override;
    void text(layout::Point anchor, double alignment, std::string_view text, layout::Font font,
              layout::Color color) override;

private:
    QPointF shifted(layout::Point point) const { return {point.x - m_origin.x, point.y - m_origin.y}; }
    void use(layout::Stroke stroke);

    QPainter& m_painter;
    ShapedTexts& m_texts;
    layout::Point m_origin;
    layout::Stroke m_stroke;
    double m_pixel;
};

}  // namespace kerf
