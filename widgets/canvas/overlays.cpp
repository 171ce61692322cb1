#include "widgets/canvas/overlays.h"

#include <QMouseEvent>
#include <QPainter>

#include "widgets/common/controls.h"
#include "widgets/common/strings.h"

namespace kerf {

using namespace layout;

namespace {

constexpr int mapPadding = 5;
constexpr double largestMapScale = 0.11;
constexpr int mapBreadth = 96;
constexpr int maxMappedCards = 30'000;

}  // namespace

Minimap::Minimap(Canvas& canvas, QWidget* parent) : QWidget(parent), m_canvas(canvas) {
    setAccessibleName("Minimap");
    setCursor(Qt::PointingHandCursor);
    connect(&canvas, &Canvas::cameraMoved, this, qOverload<>(&QWidget::update));
    connect(&canvas, &Canvas::contentChanged, this, [this] {
        m_map = {};
        update();
    });
}

QSize Minimap::sizeWithin(QSize room) const {
    const PicturePtr& picture = m_canvas.picture();
    if (!picture || m_canvas.zoomToFit(picture->bounds) >= m_canvas.camera().zoom * 0.999) return {};
    const Rect all = picture->flowDown(picture->bounds);
    const double breadth = std::clamp(all.width() * largestMapScale, 24.0, double(mapBreadth));
    const double length = std::max(all.height() * std::min(largestMapScale, 2 * breadth / all.width()), 48.0);
    const Point size = picture->flowDown(Point{breadth + 2 * mapPadding, length + 2 * mapPadding});
    return QSize(int(size.x), int(size.y)).boundedTo(room);
}

QTransform Minimap::toMap() const {
    const Rect& bounds = m_canvas.picture()->bounds;
    return {(width() - 2 * mapPadding) / bounds.width(),   0,          0,
            (height() - 2 * mapPadding) / bounds.height(), mapPadding, mapPadding};
}

void Minimap::drawMap() {
    const Picture& picture = *m_canvas.picture();
    const PictureStyle& style = m_canvas.pictureStyle();
    const Emphasis& emphasis = m_canvas.emphasis();
    const Palette& palette = paletteOf(style.theme);
    m_map = QImage(size() * devicePixelRatioF(), QImage::Format_ARGB32_Premultiplied);
    m_map.setDevicePixelRatio(devicePixelRatioF());
    m_map.fill(Qt::transparent);

    QPainter painter(&m_map);
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(toQColor(mixed(palette.border, palette.card, 0.4)));
    painter.setBrush(toQColor(palette.card));
    painter.drawRoundedRect(QRectF(rect()).adjusted(0.5, 0.5, -0.5, -0.5), 6, 6);

    const QTransform transform = toMap();
    const auto mark = [&](const Rect& rect, Color color, double least) {
        const QRectF area = transform.mapRect(toQRect(rect));
        painter.fillRect(QRectF(area.topLeft(), area.size().expandedTo({least, least})), toQColor(color));
    };
    for (const Area& group : style.groups) mark(group.rect, mixed(palette.card, group.color, 0.2), 0);
    const size_t stride = picture.cards.size() / maxMappedCards + 1;
    const bool fades = !emphasis.lit.empty();
    for (size_t card = 0; card < picture.cards.size(); card += stride) {
        if (!picture.cards[card].holdsOps()) continue;
        mark(picture.cards[card].rect, mixed(style.cardColors[card], palette.card, fades ? 0.85 : 0.1), 1.2);
    }
    for (size_t card = 0; card < picture.cards.size(); ++card) {
        if (!picture.cards[card].holdsOps()) continue;
        if (!emphasis.selected.empty() && emphasis.selected[card]) {
            mark(picture.cards[card].rect, palette.accent, 3);
        } else if (fades && emphasis.lit[card]) {
            mark(picture.cards[card].rect, style.cardColors[card], 2);
        }
    }
}

void Minimap::paintEvent(QPaintEvent*) {
    if (!m_canvas.picture()) return;
    if (m_map.size() != size() * devicePixelRatioF()) drawMap();
    QPainter painter(this);
    painter.drawImage(0, 0, m_map);

    const QRectF visible = toMap().mapRect(toQRect(m_canvas.visibleArea()));
    QRectF frame({}, visible.size().expandedTo({6, 6}));
    frame.moveCenter(visible.center());
    const Color accent = paletteOf(m_canvas.pictureStyle().theme).accent;
    painter.setRenderHint(QPainter::Antialiasing);
    painter.setPen(toQColor(accent));
    painter.setBrush(toQColor({accent.rgb, 28}));
    painter.drawRoundedRect(frame & QRectF(rect()).adjusted(1.5, 1.5, -1.5, -1.5), 3, 3);
}

void Minimap::mouseMoveEvent(QMouseEvent* event) {
    if (!m_canvas.picture()) return;
    const QPointF point = toMap().inverted().map(event->position());
    Camera camera{{point.x(), point.y()}, m_canvas.camera().zoom};
    // An axis that is in view from end to end stays put, so dragging along the map does not sway the picture.
    const Rect visible = m_canvas.visibleArea();
    const Rect& bounds = m_canvas.picture()->bounds;
    if (visible.width() >= bounds.width()) camera.center.x = bounds.center().x;
    if (visible.height() >= bounds.height()) camera.center.y = bounds.center().y;
    m_canvas.moveTo(camera);
}

LegendView::LegendView(const Canvas& canvas, QWidget* parent) : QWidget(parent), m_canvas(canvas) {
    setAccessibleName("Legend");
    setAttribute(Qt::WA_TransparentForMouseEvents);
    connect(&canvas, &Canvas::contentChanged, this, [this] {
        QStringList labels;
        for (const Legend::Entry& entry : m_canvas.pictureStyle().legend.entries) labels << shown(entry.label);
        setAccessibleDescription(shown(m_canvas.pictureStyle().legend.title) + ": " + labels.join(", "));
        update();
    });
}

QSize LegendView::sizeHint() const {
    return toQRect(legendRect(m_canvas.pictureStyle().legend)).toAlignedRect().size();
}

void LegendView::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    PainterSurface surface(painter, m_texts);
    drawLegend(surface, m_canvas.pictureStyle().legend, m_canvas.pictureStyle().theme);
}

Breadcrumbs::Breadcrumbs(QWidget* parent) : QLabel(parent) {
    setAccessibleName("Breadcrumbs");
    setRole(this, "popup");
    setMargin(6);
    setTextFormat(Qt::RichText);
    setTextInteractionFlags(Qt::LinksAccessibleByMouse | Qt::LinksAccessibleByKeyboard);
    connect(this, &QLabel::linkActivated, this, [this](const QString& link) { Q_EMIT stepChosen(link.toInt()); });
    hide();
}

void Breadcrumbs::setSteps(const std::vector<std::string>& steps) {
    QStringList parts;
    for (const std::string& step : steps) {
        const QString text = shown(elided(step, nameFont, 200)).toHtmlEscaped();
        parts << (&step == &steps.back()
                      ? "<b>" + text + "</b>"
                      : QString("<a href='%1' style='text-decoration:none'>").arg(parts.size()) + text + "</a>");
    }
    setText(parts.join(" &nbsp;›&nbsp; "));
    setVisible(steps.size() > 1);
}

}  // namespace kerf
