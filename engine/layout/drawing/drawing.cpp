#include "engine/layout/drawing/drawing.h"

#include <utility>

#include "engine/layout/geometry/cards.h"
#include "engine/layout/geometry/layout.h"

namespace kerf::layout {
namespace {

/// The zooms below which small text, titles, and then edges are left out.
constexpr double detailZoom = 0.5;
constexpr double titleZoom = 0.22;
constexpr double edgeZoom = 0.012;

constexpr double cardRadius = 6;
constexpr double areaRadius = 11;
constexpr double fading = 0.8;
/// How far badges, rings, labels and stacked cards reach past what the indexes hold.
constexpr double overhang = 48;
constexpr int maxWholeLinks = 64;
constexpr double legendRowHeight = 17;
constexpr double legendPadding = 10;

Corners rounded(double radius) { return {radius, radius}; }

double radiusOf(const Card& card) { return card.holdsOps() ? cardRadius : std::min(card.rect.height() / 2, 12.0); }

/// Text whose capitals are centred on `middle`.
void drawText(Surface& surface, Point middle, double alignment, std::string_view text, Font font, Color color) {
    if (!text.empty())
        surface.text({middle.x, middle.y + std::round(font.size * 0.73) / 2}, alignment, text, font, color);
}

void drawArrowhead(Surface& surface, const Picture& picture, Point tip, Point direction, Color color) {
    const Point along = picture.flowDown(direction);
    const Point base{tip.x - along.x * arrowLength, tip.y - along.y * arrowLength};
    const double half = arrowLength * 0.58;
    surface.triangle(tip, {base.x - along.y * half, base.y - along.x * half},
                     {base.x + along.y * half, base.y + along.x * half}, color);
}

class Drawing {
public:
    Drawing(Surface& surface, const Picture& picture, const PictureStyle& style, const Emphasis& emphasis,
            const Rect& area, double zoom)
        : m_surface(surface),
          m_picture(picture),
          m_style(style),
          m_emphasis(emphasis),
          m_palette(paletteOf(style.theme)),
          m_area(area.grown(overhang + 4 / zoom)),
          m_zoom(zoom),
          m_pixel(1 / zoom) {}

    void draw() {
        const double tint = m_style.theme == Theme::Dark ? 0.13 : 0.085;
        drawAreas(m_style.groups, 0.6, m_zoom < titleZoom ? 2.5 * tint : tint);
        drawFrames();
        const std::vector<int> links = m_zoom < edgeZoom ? std::vector<int>() : m_picture.linkIndex.find(m_area);
        for (const Weight weight : {Weight::Faded, Weight::Plain, Weight::Selected}) {
            for (const int link : links) {
                if (weightOf(m_picture.links[link]) == weight) drawLink(m_picture.links[link], weight);
            }
        }
        drawDetachedLinks();
        if (m_zoom >= titleZoom) drawWireLabels(links);
        const std::vector<int> cards = m_picture.cardIndex.find(m_area);
        for (const int card : cards) drawCard(card);
        for (const int card : cards) {
            if (isSelected(card) && !m_picture.cards[card].isConnector()) drawRing(m_picture.cards[card]);
        }
        if (m_zoom >= detailZoom) drawAreaLabels();
    }

private:
    enum class Weight { Faded, Plain, Selected };

    bool isLit(int card) const { return m_emphasis.lit.empty() || m_emphasis.lit[card]; }
    bool isSelectedValue(ValueId value) const { return value != noValue && value == m_emphasis.value; }
    bool isSelected(int index) const {
        const Card& card = m_picture.cards[index];
        return isSelectedValue(card.value) || (!m_emphasis.selected.empty() && m_emphasis.selected[index]);
    }
    Color shaded(Color color, bool lit) const { return lit ? color : mixed(color, m_palette.canvas, fading); }

    Weight weightOf(const Link& link) const {
        const auto holds = [&](int card) { return !m_emphasis.selected.empty() && m_emphasis.selected[card]; };
        if (holds(link.from) || holds(link.to) || isSelectedValue(m_picture.wires[link.wire].value))
            return Weight::Selected;
        return isLit(link.from) && isLit(link.to) ? Weight::Plain : Weight::Faded;
    }

    /// All outlines go under all fills, so parts that touch merge into one shape.
    void drawAreas(const std::vector<Area>& areas, double outlineShare, double fillShare) {
        for (const bool isOutline : {true, false}) {
            const double growth = isOutline ? std::max(1.25, m_pixel) : 0;
            for (const Area& area : areas) {
                if (!area.rect.touches(m_area)) continue;
                m_surface.box(area.rect.grown(growth).clipped(m_area.grown(overhang)),
                              rounded(m_zoom < titleZoom ? 0 : areaRadius + growth),
                              mixed(m_palette.canvas, area.color, isOutline ? outlineShare : fillShare), {});
            }
        }
    }

    void drawFrames() {
        if (m_style.groups.empty()) return drawAreas(m_style.frames, 1, 0.3);
        for (const Area& area : m_style.frames) {
            if (!area.rect.touches(m_area)) continue;
            m_surface.box(area.rect.clipped(m_area.grown(overhang)), rounded(8), noColor, {m_palette.border, m_pixel});
        }
    }

    void drawAreaLabels() {
        for (const auto* areas : {&m_style.groups, &m_style.frames}) {
            for (const Area& area : *areas) {
                if (area.label.empty() || !area.labelRect.touches(m_area)) continue;
                m_surface.box(area.labelRect, rounded(4), area.color, {});
                drawText(m_surface, area.labelRect.center(), 0.5, area.label, tagFont, textOn(area.color));
            }
        }
    }

    void drawLink(const Link& link, Weight weight) {
        if (link.detached) return;
        const bool selected = weight == Weight::Selected;
        const Color plain = m_zoom < titleZoom ? mixed(m_palette.edge, m_palette.canvas, 0.35) : m_palette.edge;
        const Color color = selected ? m_palette.accent : shaded(plain, weight == Weight::Plain);
        const double width = selected || link.values > 1 ? 2 : 1.1;
        drawRoute(m_surface, m_picture, link, {color, std::max(width, m_pixel)}, m_area, m_zoom);
        if (m_zoom >= detailZoom) drawArrowhead(m_surface, m_picture, link.route.back(), {0, 1}, color);
    }

    /// A selection shows where its connectors lead.
    void drawDetachedLinks() {
        if (m_emphasis.selected.empty() && m_emphasis.value == noValue) return;
        int drawn = 0;
        for (const Link& link : m_picture.links) {
            if (!link.detached || weightOf(link) != Weight::Selected) continue;
            if (++drawn > maxWholeLinks) return;
            const Rect from = m_picture.flowDown(m_picture.cards[link.outConnector].rect);
            const Rect to = m_picture.flowDown(m_picture.cards[link.inConnector].rect);
            const Point start{from.center().x, from.bottom};
            const Point end{to.center().x, to.top};
            const double bulge = std::min(std::abs(end.y - start.y) / 4, 260.0) + 40;
            std::array<Point, 4> points{start, {start.x + bulge, start.y + bulge}, {end.x + bulge, end.y - bulge}, end};
            for (Point& point : points) point = m_picture.flowDown(point);
            m_surface.curve(points, {{m_palette.accent.rgb, 130}, std::max(1.6, m_pixel)});
        }
    }

    void drawWireLabels(const std::vector<int>& links) {
        std::vector<std::pair<int, Weight>> wires;
        for (const int index : links) {
            const Link& link = m_picture.links[index];
            if (!link.detached && m_picture.wires[link.wire].labelRect.touches(m_area))
                wires.emplace_back(link.wire, weightOf(link));
        }
        std::ranges::sort(wires);
        for (int i = 0; i < wires.size(); ++i) {
            if (i + 1 == wires.size() || wires[i + 1].first != wires[i].first)
                drawWireLabel(wires[i].first, wires[i].second);
        }
    }

    void drawWireLabel(int index, Weight weight) {
        const Wire& wire = m_picture.wires[index];
        const bool lit = weight != Weight::Faded;
        Color ink = weight == Weight::Selected ? m_palette.accent : m_palette.muted;
        if (isSelectedValue(wire.value) || m_style.isBoundary[index]) {
            const Color fill = isSelectedValue(wire.value) ? m_palette.accent : m_palette.boundary;
            m_surface.box(wire.labelRect, rounded(labelHeight / 2), shaded(fill, lit), {});
            ink = textOn(fill);
        }
        if (m_zoom >= detailZoom)
            drawText(m_surface, wire.labelRect.center(), 0.5, wire.label, smallFont, shaded(ink, lit));
    }

    void drawRing(const Card& card) {
        drawCardOutline(m_surface, card, {m_palette.accent, std::max(2.0, (m_zoom < titleZoom ? 1 : 2) * m_pixel)});
    }

    void drawCard(int index) {
        const Card& card = m_picture.cards[index];
        const bool lit = isLit(index) || isSelected(index);
        if (!card.holdsOps()) return drawValueCard(card, lit, isSelected(index));
        const Color color = m_style.cardColors[index];
        if (m_zoom < titleZoom) {
            const Rect atLeastPixel = Rect::around(card.rect.center(), m_pixel, m_pixel);
            m_surface.box(card.rect.united(atLeastPixel), {}, shaded(color, lit), {});
        } else if (m_zoom < detailZoom) {
            // Too small to read whole, so the title takes all the room that there is.
            m_surface.box(card.rect, rounded(cardRadius), shaded(color, lit), {});
            const double fitting = (card.rect.width() - 8) / textWidth(card.title, {1, true});
            const Font font{std::floor(std::min(fitting, 21.0) / 3) * 3, true};
            drawText(m_surface, card.rect.center(), 0.5, card.title, font, shaded(textOn(color), lit));
        } else {
            drawWholeCard(card, color, lit);
            if (!m_style.badges.empty() && !m_style.badges[index].empty()) drawBadge(card, m_style.badges[index], lit);
        }
    }

    void drawWholeCard(const Card& card, Color color, bool lit) {
        const bool isFold = card.role == Card::Role::Fold;
        const Color paper = shaded(m_palette.card, lit);
        const Color rim = shaded(isFold ? mixed(color, m_palette.text, 0.3) : mixed(color, m_palette.border, 0.4), lit);
        if (isFold && m_picture.options.outline->folds[card.fold].repeats > 1) {
            for (const double step : {2.0, 1.0})
                m_surface.box(card.rect.moved(3 * step, 2 * step).grown(-0.5), rounded(cardRadius), paper, {rim});
        }
        Rect header = card.rect;
        if (!card.rows.empty()) header.bottom = header.top + headerHeight;
        if (!card.rows.empty() || isFold) m_surface.box(card.rect.grown(-0.5), rounded(cardRadius - 0.5), paper, {rim});
        m_surface.box(isFold ? header.grown(-1) : header, {cardRadius - isFold, card.rows.empty() ? cardRadius : 0},
                      shaded(color, lit), {});

        const Color ink = shaded(textOn(color), lit);
        const double middle = header.center().y;
        const double left = header.left + cardPadding;
        if (isFold) drawText(m_surface, {left, middle - 0.5}, 0, "+", titleFont, ink);
        if (card.detail.empty() && !isFold) {
            drawText(m_surface, header.center(), 0.5, card.title, titleFont, ink);
        } else {
            drawText(m_surface, {left + (isFold ? foldSignWidth : 0), middle}, 0, card.title, titleFont, ink);
            drawText(m_surface, {header.right - cardPadding, middle + 1}, 1, card.detail, smallFont,
                     shaded(mixed(textOn(color), color, 0.15), lit));
        }
        for (int i = 0; i < card.rows.size(); ++i) drawRow(card.rows[i], rowRect(card, i), lit);
    }

    void drawRow(const Row& row, const Rect& rect, bool lit) {
        const bool isLink =
            row.nested != none || std::ranges::any_of(row.values, [&](ValueId v) { return isSelectedValue(v); });
        const double middle = rect.center().y;
        drawText(m_surface, {rect.left + cardPadding, middle}, 0, row.label, smallFont,
                 shaded(isLink ? m_palette.accent : m_palette.muted, lit));
        drawText(m_surface, {rect.right - cardPadding, middle}, 1, row.text, smallFont,
                 shaded(isLink ? m_palette.accent : m_palette.text, lit));
    }

    void drawBadge(const Card& card, const std::string& text, bool lit) {
        const double width = std::ceil(textWidth(text, tagFont)) + 2 * labelPadding;
        const double left = std::max(card.rect.right + 8 - width, card.rect.center().x + 6);
        const Rect rect = Rect::sized({left, card.rect.top - labelHeight + 4}, width, labelHeight);
        m_surface.box(rect, rounded(labelHeight / 2), shaded(m_palette.card, lit), {shaded(m_palette.border, lit)});
        drawText(m_surface, rect.center(), 0.5, text, tagFont, shaded(m_palette.text, lit));
    }

    void drawValueCard(const Card& card, bool lit, bool selected) {
        const bool isEnd = card.role == Card::Role::Input || card.role == Card::Role::Output;
        if (m_zoom < titleZoom) {
            if (m_zoom >= edgeZoom)
                m_surface.box(card.rect, {}, shaded(isEnd ? m_palette.edge : m_palette.neutral, lit), {});
            return;
        }
        const Color rim = selected ? m_palette.accent : isEnd ? m_palette.muted : m_palette.border;
        m_surface.box(card.rect.grown(-0.5), rounded(radiusOf(card) - 0.5),
                      shaded(card.isConnector() ? m_palette.canvas : m_palette.card, lit),
                      {shaded(rim, lit), isEnd ? 1.25 : 1});
        if (m_zoom < detailZoom) return;
        const Color ink = shaded(selected ? m_palette.accent : isEnd ? m_palette.text : m_palette.muted, lit);
        const Point middle = card.rect.center();
        if (!card.isConnector()) return drawText(m_surface, middle, 0.5, card.title, nameFont, ink);

        // The arrowhead points to where the other end is: ahead for a value that leaves, and back for one that arrives.
        const double way = card.role == Card::Role::OutConnector ? 1 : -1;
        const Point offset = m_picture.flowDown(Point{0, way * arrowLength / 2});
        drawArrowhead(m_surface, m_picture, {card.rect.left + 11 + offset.x, middle.y + offset.y}, {0, way}, ink);
        drawText(m_surface, {middle.x + 5, middle.y}, 0.5, card.title, smallFont, ink);
    }

    Surface& m_surface;
    const Picture& m_picture;
    const PictureStyle& m_style;
    const Emphasis& m_emphasis;
    const Palette& m_palette;
    Rect m_area;
    double m_zoom;
    double m_pixel;  ///< The size of a screen pixel in the picture.
};

}  // namespace

std::vector<bool> cardsShowing(const Picture& picture, std::span<const NodeId> nodes) {
    if (nodes.empty()) return {};
    std::vector<bool> cards(picture.cards.size());
    for (const NodeId node : nodes) {
        if (picture.cardOf[node] != none) cards[picture.cardOf[node]] = true;
    }
    for (int card = 0; card < cards.size(); ++card) {
        if (picture.cards[card].isConnector()) cards[card] = cards[picture.cards[card].host];
    }
    return cards;
}

void drawPicture(Surface& surface, const Picture& picture, const PictureStyle& style, const Emphasis& emphasis,
                 const Rect& area, double zoom) {
    Drawing(surface, picture, style, emphasis, area, zoom).draw();
}

void drawCardOutline(Surface& surface, const Card& card, Stroke stroke) {
    const double distance = 2 + stroke.width / 2;
    surface.box(card.rect.grown(distance), rounded(radiusOf(card) + distance), noColor, stroke);
}

std::array<Point, 4> curveBetween(const Picture& picture, Point from, Point to) {
    const Point a = picture.flowDown(from);
    const Point b = picture.flowDown(to);
    if (a.x == b.x) return {from, from, to, to};
    const double pull = (b.y - a.y) * 0.7;
    return {from, picture.flowDown(Point{a.x, a.y + pull}), picture.flowDown(Point{b.x, b.y - pull}), to};
}

void drawRoute(Surface& surface, const Picture& picture, const Link& link, Stroke stroke, const Rect& area,
               double zoom) {
    Point from = link.route.front();
    if (const Wire& wire = picture.wires[link.wire]; zoom >= detailZoom && !wire.label.empty()) {
        // The line breaks off for its label.
        const Rect label = picture.flowDown(wire.labelRect);
        surface.curve(curveBetween(picture, from, picture.flowDown(Point{label.center().x, label.top})), stroke);
        from = picture.flowDown(Point{label.center().x, label.bottom});
    }
    std::vector<Point> points;
    for (int i = 1; i < link.route.size(); ++i) {
        Point to = link.route[i];
        // The line stops inside the arrowhead, whose tip is narrower than it.
        if (i + 1 == link.route.size()) to = {(to.x + from.x) / 2, (to.y + from.y) / 2};
        const std::array<Point, 4> curve = curveBetween(picture, std::exchange(from, to), to);
        if (Rect::around(curve[0]).united(Rect::around(curve[3])).touches(area)) {
            points.insert(points.end(), curve.begin() + !points.empty(), curve.end());
        } else if (!points.empty()) {
            surface.curve(std::exchange(points, {}), stroke);
        }
    }
    if (!points.empty()) surface.curve(points, stroke);
}

Rect legendRect(const Legend& legend, Point corner) {
    double width = std::max(textWidth(legend.title, tagFont), textWidth(legend.note, smallFont));
    for (const Legend::Entry& entry : legend.entries) {
        width = std::max(width, legendRowHeight + textWidth(entry.label, smallFont));
    }
    return Rect::sized(
        corner, std::ceil(width) + 2 * legendPadding,
        legendRowHeight * double(legend.entries.size() + (legend.note.empty() ? 1 : 2)) + legendPadding + 2);
}

void drawLegend(Surface& surface, const Legend& legend, Theme theme, Point corner) {
    const Palette& palette = paletteOf(theme);
    surface.box(legendRect(legend, corner).grown(-0.5), rounded(cardRadius), palette.card,
                {mixed(palette.border, palette.card, 0.4)});
    Point at{corner.x + legendPadding, corner.y + legendPadding + 4.5};
    drawText(surface, at, 0, legend.title, tagFont, palette.text);
    for (const Legend::Entry& entry : legend.entries) {
        at.y += legendRowHeight;
        surface.box(Rect::around({at.x + 5.5, at.y}, 11, 11), rounded(3), entry.color, {});
        drawText(surface, {at.x + legendRowHeight, at.y}, 0, entry.label, smallFont, palette.muted);
    }
    drawText(surface, {at.x, at.y + legendRowHeight}, 0, legend.note, smallFont, palette.muted);
}

Rect pageOf(const Picture& picture, const PictureStyle& style) {
    const Rect legend = legendRect(style.legend, {picture.bounds.right, 2 * legendPadding});
    const Rect page = picture.bounds.united(legend.grown(2 * legendPadding));
    return {0, 0, std::ceil(page.right), std::ceil(page.bottom)};
}

void drawPage(Surface& surface, const Picture& picture, const PictureStyle& style, const Rect& area, double zoom) {
    surface.box(area, {}, paletteOf(style.theme).canvas, {});
    drawPicture(surface, picture, style, {}, area, zoom);
    drawLegend(surface, style.legend, style.theme, {picture.bounds.right, 2 * legendPadding});
}

}  // namespace kerf::layout
