#include "widgets/canvas/painter_surface.h"

#include <QPainter>
#include <QPainterPath>
#include <QTextLayout>

namespace kerf {
namespace {

constexpr size_t maxTexts = 20'000;

QFont toQFont(layout::Font font) {
    QFont result(QString::fromUtf8(layout::fontFamily.data(), layout::fontFamily.size()));
    result.setPixelSize(int(font.size));
    result.setWeight(font.bold ? QFont::DemiBold : QFont::Normal);
    // Hinted text does not keep its width as the zoom changes.
    result.setHintingPreference(QFont::PreferNoHinting);
    result.setStyleStrategy(QFont::NoSubpixelAntialias);
    return result;
}

QPainterPath roundedPath(const QRectF& rect, layout::Corners radii) {
    const double most = std::min(rect.width(), rect.height());
    const double top = std::min(2 * radii.top, most);
    const double bottom = std::min(2 * radii.bottom, most);
    QPainterPath path({rect.left(), rect.top() + top / 2});
    const auto corner = [&](double x, double y, double size, double angle) {
        size > 0 ? path.arcTo(x, y, size, size, angle, -90) : path.lineTo(x, y);
    };
    corner(rect.left(), rect.top(), top, 180);
    corner(rect.right() - top, rect.top(), top, 90);
    corner(rect.right() - bottom, rect.bottom() - bottom, bottom, 0);
    corner(rect.left(), rect.bottom() - bottom, bottom, 270);
    path.closeSubpath();
    return path;
}

}  // namespace

const ShapedTexts::Text& ShapedTexts::get(std::string_view text, layout::Font font) {
    if (m_texts.size() > maxTexts) m_texts.clear();
    const auto [entry, isNew] = m_texts.try_emplace(std::string(text) + char(2 * font.size + font.bold));
    if (isNew) {
        QTextLayout shaper(QString::fromUtf8(text.data(), qsizetype(text.size())), toQFont(font));
        shaper.beginLayout();
        QTextLine line = shaper.createLine();
        shaper.endLayout();
        line.setPosition({0, -line.ascent()});
        entry->second = {line.glyphRuns(), line.horizontalAdvance()};
    }
    return entry->second;
}

PainterSurface::PainterSurface(QPainter& painter, ShapedTexts& texts, layout::Point origin, double zoom)
    : m_painter(painter), m_texts(texts), m_origin(origin), m_pixel(1 / zoom) {
    m_painter.save();
    m_painter.setRenderHint(QPainter::Antialiasing);
    m_painter.scale(zoom, zoom);
    m_painter.setPen(Qt::NoPen);
    m_painter.setBrush(Qt::NoBrush);
}

PainterSurface::~PainterSurface() { m_painter.restore(); }

void PainterSurface::use(layout::Stroke stroke) {
    if (stroke.color == m_stroke.color && stroke.width == m_stroke.width) return;
    m_stroke = stroke;
    QPen pen(toQColor(stroke.color), stroke.width, Qt::SolidLine, Qt::FlatCap);
    // Qt draws hairlines many times faster than any other line.
    if (m_pixel > 1 && stroke.width <= m_pixel) pen.setWidth(0);
    m_painter.setPen(pen);
}

void PainterSurface::box(const layout::Rect& rect, layout::Corners radii, layout::Color fill, layout::Stroke outline) {
    const QRectF area = toQRect(rect.moved(-m_origin.x, -m_origin.y));
    if (radii.top == 0 && outline.color.alpha == 0) return m_painter.fillRect(area, toQColor(fill));
    const QPainterPath path = roundedPath(area, radii);
    if (fill.alpha > 0) m_painter.fillPath(path, toQColor(fill));
    if (outline.color.alpha == 0) return;
    use(outline);
    m_painter.drawPath(path);
}

void PainterSurface::curve(std::span<const layout::Point> points, layout::Stroke stroke) {
    QPainterPath path(shifted(points[0]));
    for (size_t i = 1; i < points.size(); i += 3) {
        const layout::Point end = points[i + 2];
        const bool looksStraight =
            std::min(std::abs(end.x - points[i - 1].x), std::abs(end.y - points[i - 1].y)) < 4 * m_pixel;
        if (points[i] == points[i - 1] || (m_pixel > 4 && looksStraight)) {
            path.lineTo(shifted(end));
        } else {
            path.cubicTo(shifted(points[i]), shifted(points[i + 1]), shifted(end));
        }
    }
    use(stroke);
    m_painter.drawPath(path);
}

void PainterSurface::triangle(layout::Point a, layout::Point b, layout::Point c, layout::Color fill) {
    QPainterPath path(shifted(a));
    path.lineTo(shifted(b));
    path.lineTo(shifted(c));
    m_painter.fillPath(path, toQColor(fill));
}

void PainterSurface::text(layout::Point anchor, double alignment, std::string_view text, layout::Font font,
                          layout::Color color) {
    const ShapedTexts::Text& shaped = m_texts.get(text, font);
    use({color});
    for (const QGlyphRun& run : shaped.runs)
        m_painter.drawGlyphRun(shifted({anchor.x - alignment * shaped.width, anchor.y}), run);
}

}  // namespace kerf
