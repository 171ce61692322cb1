#include "widgets/canvas/canvas.h"

#include <QApplication>
#include <QPainter>
#include <QToolTip>
#include <QWheelEvent>

#include <utility>

#include "engine/base/stopwatch.h"

namespace kerf {

using namespace layout;

namespace {

constexpr double closestZoom = 4;
constexpr double hitReach = 6;
constexpr double viewMargin = 40;
constexpr double minimapRoom = 100;
/// From the side of the view to the middle of a card that the legend does not cover.
constexpr double legendRoom = 240;
constexpr double wheelNotch = 120;
constexpr Milliseconds frameBudget{10};

}  // namespace

Canvas::Canvas(QWidget* parent) : QWidget(parent) {
    setAttribute(Qt::WA_OpaquePaintEvent);
    setFocusPolicy(Qt::StrongFocus);
    setMouseTracking(true);
    setAccessibleName("Graph");

    m_glide.setDuration(170);
    m_glide.setStartValue(0.0);
    m_glide.setEndValue(1.0);
    m_glide.setEasingCurve(QEasingCurve::OutCubic);
    // Centre and extent both change linearly, which holds the point that a zoom is about still.
    connect(&m_glide, &QVariantAnimation::valueChanged, this, [this](const QVariant& value) {
        const double t = value.toDouble();
        const bool zooms = m_glideStart.zoom != m_goal.zoom && t < 1;
        setCamera({{std::lerp(m_glideStart.center.x, m_goal.center.x, t),
                    std::lerp(m_glideStart.center.y, m_goal.center.y, t)},
                   zooms ? 1 / std::lerp(1 / m_glideStart.zoom, 1 / m_goal.zoom, t) : m_goal.zoom});
    });
    m_zoomSettling.setSingleShot(true);
    m_zoomSettling.setInterval(60);
    connect(&m_zoomSettling, &QTimer::timeout, this, qOverload<>(&QWidget::update));
}

void Canvas::setPicture(PicturePtr picture, PictureStyle style, Emphasis emphasis) {
    if (picture != m_picture) {
        setHover({});
        m_isPictureNew = true;
    }
    m_picture = std::move(picture);
    m_style = std::move(style);
    setEmphasis(std::move(emphasis));
}

void Canvas::setEmphasis(Emphasis emphasis) {
    m_emphasis = std::move(emphasis);
    m_backingZoom = 0;
    update();
    Q_EMIT contentChanged();
}

void Canvas::setPlaceholder(const QString& text) {
    m_placeholder = text;
    update();
}

Point Canvas::corner() const {
    const double scale = m_camera.zoom * devicePixelRatioF();
    return {std::round((m_camera.center.x - width() / 2.0 / m_camera.zoom) * scale) / scale,
            std::round((m_camera.center.y - height() / 2.0 / m_camera.zoom) * scale) / scale};
}

Point Canvas::toPicture(QPointF position) const {
    return {corner().x + position.x() / m_camera.zoom, corner().y + position.y() / m_camera.zoom};
}

QPointF Canvas::toWidget(Point point) const {
    return QPointF(point.x - corner().x, point.y - corner().y) * m_camera.zoom;
}

QRectF Canvas::toWidget(const Rect& rect) const {
    return {toWidget(Point{rect.left, rect.top}), toWidget(Point{rect.right, rect.bottom})};
}

Rect Canvas::visibleArea() const { return Rect::sized(corner(), width() / m_camera.zoom, height() / m_camera.zoom); }

double Canvas::zoomToFit(const Rect& rect) const {
    return std::min(std::max(width() - viewMargin, 1.0) / rect.width(),
                    std::max(height() - viewMargin, 1.0) / rect.height());
}

Camera Canvas::limited(Camera camera) const {
    if (!m_picture) return camera;
    const Rect& bounds = m_picture->bounds;
    return {{std::clamp(camera.center.x, bounds.left, bounds.right),
             std::clamp(camera.center.y, bounds.top, bounds.bottom)},
            std::clamp(camera.zoom, std::min(zoomToFit(bounds), 0.25), closestZoom)};
}

void Canvas::setCamera(const Camera& camera) {
    if (camera.zoom != m_camera.zoom) m_zoomSettling.start();
    m_camera = camera;
    update();
    Q_EMIT cameraMoved();
}

void Canvas::moveTo(Camera camera, Motion motion) {
    m_atStart = false;
    m_glide.stop();
    m_glideStart = m_camera;
    m_goal = limited(camera);
    if (motion == Motion::Glide && isVisible()) {
        m_glide.start();
    } else {
        setCamera(m_goal);
        m_zoomSettling.stop();
    }
}

Camera Canvas::lookingAt(Point point, double zoom) const {
    const Rect all = m_picture->flowDown(m_picture->bounds);
    const double room = m_picture->flowDown(Point{double(width()), double(height())}).x / zoom;
    const double covered = minimapRoom / zoom;
    const Point sight = m_picture->flowDown(point);
    Point center = sight;
    // The far side of the picture stays clear of the minimap, as long as that does not push out the near side.
    const double nearest = room / 2;
    const double farthest = all.right + covered - room / 2;
    center.x = farthest > nearest + covered ? std::clamp(center.x, nearest, farthest)
                                            : std::max(all.center().x, std::min(farthest, nearest));
    const double slack = std::max(room / 2 - legendRoom / zoom, 0.0);
    center.x = std::clamp(center.x, sight.x - slack, sight.x + slack);
    return {m_picture->flowDown(center), zoom};
}

void Canvas::showStart() {
    if (m_picture && !m_picture->cards.empty()) {
        const Picture& picture = *m_picture;
        const Rect all = picture.flowDown(picture.bounds);
        const Point room = picture.flowDown(Point{double(width()), double(height())});
        if (const double whole = zoomToFit(picture.bounds); whole >= readableZoom) {
            moveTo({picture.bounds.center(), std::min(whole, 1.0)});
        } else {
            const double zoom = std::clamp((room.x - minimapRoom) / all.width(), 0.9, 1.0);
            const Place& first = picture.ranks.front().places.front();
            moveTo(lookingAt(
                picture.flowDown(Point{(first.low + first.high) / 2, std::min(room.y / zoom / 2, all.center().y)}),
                zoom));
        }
    }
    m_atStart = true;
}

void Canvas::panBy(QPointF pixels, Motion motion) {
    const Camera from = goal();
    moveTo({{from.center.x + pixels.x() / from.zoom, from.center.y + pixels.y() / from.zoom}, from.zoom}, motion);
}

void Canvas::zoomBy(double factor, QPointF fixed, Motion motion) {
    const Camera from = goal();
    const double zoom = limited({from.center, from.zoom * factor}).zoom;
    const QPointF shift = (fixed - QRectF(rect()).center()) * (1 / from.zoom - 1 / zoom);
    moveTo({{from.center.x + shift.x(), from.center.y + shift.y()}, zoom}, motion);
}

void Canvas::bringIntoView(const Rect& rect, Motion motion) {
    const Camera from = goal();
    const double zoom = std::min(from.zoom, zoomToFit(rect));
    const Rect view = Rect::around(from.center, width() / zoom, height() / zoom);
    if (zoom == from.zoom && view.united(rect) == view) return;
    if (zoom != from.zoom || !view.grown(view.height() / 4).touches(rect)) return moveTo({rect.center(), zoom}, motion);
    const auto shift = [&](double low, double high, double viewLow, double viewHigh) {
        const double margin = std::min(2 * viewMargin / zoom, (viewHigh - viewLow - high + low) / 2);
        return low < viewLow ? low - margin - viewLow : high > viewHigh ? high + margin - viewHigh : 0;
    };
    moveTo({{from.center.x + shift(rect.left, rect.right, view.left, view.right),
             from.center.y + shift(rect.top, rect.bottom, view.top, view.bottom)},
            zoom},
           motion);
}

void Canvas::paintBacking(const QRegion& devicePixels) {
    const double scale = m_camera.zoom * devicePixelRatioF();
    QPainter painter(&m_backing);
    for (const QRect& part : devicePixels) {
        painter.setClipRect(part);
        painter.fillRect(part, toQColor(paletteOf(m_style.theme).canvas));
        PainterSurface surface(painter, m_texts, m_backingCorner, scale);
        const Rect area = Rect::sized({m_backingCorner.x + part.x() / scale, m_backingCorner.y + part.y() / scale},
                                      part.width() / scale, part.height() / scale);
        drawPicture(surface, *m_picture, m_style, m_emphasis, area, m_camera.zoom);
    }
}

void Canvas::updateBacking() {
    const QSize pixels = size() * devicePixelRatioF();
    if (m_backing.size() != pixels) {
        m_backing = QPixmap(pixels);
        m_backingZoom = 0;
    }
    // While a zoom is under way in a crowded picture, the last frame is stretched instead.
    const bool isZoomed = m_backingZoom != m_camera.zoom;
    if (isZoomed && m_backingZoom > 0 && m_isSlowToPaint && m_zoomSettling.isActive()) return;

    const Point from = std::exchange(m_backingCorner, corner());
    const QPointF shift = QPointF(from.x - corner().x, from.y - corner().y) * m_camera.zoom * devicePixelRatioF();
    m_backingZoom = m_camera.zoom;
    if (isZoomed || std::abs(shift.x()) >= pixels.width() || std::abs(shift.y()) >= pixels.height()) {
        const Stopwatch stopwatch;
        paintBacking(m_backing.rect());
        m_isSlowToPaint = stopwatch.elapsed() > frameBudget;
    } else if (const QPoint step = shift.toPoint(); !step.isNull()) {
        QRegion exposed;
        m_backing.scroll(step.x(), step.y(), m_backing.rect(), &exposed);
        paintBacking(exposed);
    }
}

void Canvas::paintPointerMarks(QPainter& painter) {
    const Color accent = paletteOf(m_style.theme).accent;
    if (m_drag && m_drag->isBand && m_drag->hasMoved) {
        painter.setPen(toQColor(accent));
        painter.setBrush(toQColor({accent.rgb, 30}));
        painter.drawRect(QRectF(m_drag->start, m_drag->last).normalized());
    }
    PainterSurface surface(painter, m_texts, corner(), m_camera.zoom);
    const Stroke stroke{{accent.rgb, 150}, std::max(2.0, 1.5 / m_camera.zoom)};
    if (m_hover.card != none) drawCardOutline(surface, m_picture->cards[m_hover.card], stroke);
    if (m_hover.link != none)
        drawRoute(surface, *m_picture, m_picture->links[m_hover.link], stroke, visibleArea(), m_camera.zoom);
}

void Canvas::paintEvent(QPaintEvent*) {
    QPainter painter(this);
    const Palette& palette = paletteOf(m_style.theme);
    if (!m_picture || m_picture->cards.empty()) {
        painter.fillRect(rect(), toQColor(palette.canvas));
        painter.setPen(toQColor(palette.muted));
        painter.drawText(rect(), Qt::AlignCenter | Qt::TextWordWrap, m_placeholder);
        return;
    }
    updateBacking();
    const QSizeF backingSize = QSizeF(m_backing.size()) / devicePixelRatioF();
    if (m_backingZoom == m_camera.zoom) {
        painter.drawPixmap(QRectF({}, backingSize), m_backing, m_backing.rect());
    } else {
        painter.fillRect(rect(), toQColor(palette.canvas));
        painter.drawPixmap(QRectF(toWidget(m_backingCorner), backingSize * m_camera.zoom / m_backingZoom), m_backing,
                           m_backing.rect());
    }
    paintPointerMarks(painter);
}

void Canvas::resizeEvent(QResizeEvent*) {
    if (m_atStart) showStart();
    Q_EMIT cameraMoved();
}

Hit Canvas::hitAt(QPointF position) const {
    return m_picture ? layout::hitAt(*m_picture, m_style, toPicture(position), hitReach / m_camera.zoom) : Hit();
}

void Canvas::setHover(const Hit& hit) {
    if (hit == m_hover) return;
    m_hover = hit;
    const Card* card = hit.card == none ? nullptr : &m_picture->cards[hit.card];
    const bool entersNet = card && hit.row != none && card->rows[hit.row].nested != none;
    setCursor(hit.value != noValue || hit.frame != noFold || entersNet || (card && card->isConnector())
                  ? Qt::PointingHandCursor
                  : Qt::ArrowCursor);
    update();
}

bool Canvas::event(QEvent* event) {
    if (event->type() == QEvent::ToolTip && m_toolTipAt) {
        const auto* help = static_cast<QHelpEvent*>(event);
        QToolTip::showText(help->globalPos(), m_toolTipAt(hitAt(help->pos())), this,
                           QRect(help->pos() - QPoint(8, 8), QSize(16, 16)));
        return true;
    }
    if (event->type() == QEvent::NativeGesture) {
        const auto* gesture = static_cast<QNativeGestureEvent*>(event);
        if (gesture->gestureType() == Qt::ZoomNativeGesture)
            zoomBy(1 + gesture->value(), gesture->position(), Motion::Jump);
        return true;
    }
    return QWidget::event(event);
}

void Canvas::wheelEvent(QWheelEvent* event) {
    const QPointF angle = event->angleDelta();
    // A touchpad sends many small steps, which need no smoothing.
    const bool isNotch = event->pixelDelta().isNull() && angle.manhattanLength() >= wheelNotch;
    const Motion motion = isNotch ? Motion::Glide : Motion::Jump;
    setHover({});
    if (event->modifiers() & Qt::ControlModifier)
        return zoomBy(std::pow(1.25, angle.y() / wheelNotch), event->position(), Motion::Glide);

    const QPointF pixels = event->pixelDelta().isNull() ? angle : QPointF(event->pixelDelta());
    const bool followsFlow = isNotch && m_picture && !m_picture->isTopDown();
    const bool isTurned = bool(event->modifiers() & Qt::ShiftModifier) != followsFlow && pixels.x() == 0;
    panBy(-(isTurned ? pixels.transposed() : pixels), motion);
}

void Canvas::mousePressEvent(QMouseEvent* event) {
    if (event->button() == Qt::RightButton) return;
    const bool isBand =
        event->button() == Qt::LeftButton && event->modifiers() & (Qt::ShiftModifier | Qt::ControlModifier);
    m_drag = {event->position(), event->position(), isBand};
    m_isPictureNew = false;
}

void Canvas::mouseMoveEvent(QMouseEvent* event) {
    if (!m_drag) return setHover(hitAt(event->position()));
    m_drag->hasMoved |= (event->position() - m_drag->start).manhattanLength() >= QApplication::startDragDistance();
    if (!m_drag->hasMoved) return;
    const QPointF step = std::exchange(m_drag->last, event->position()) - event->position();
    setHover({});
    setCursor(m_drag->isBand ? Qt::CrossCursor : Qt::ClosedHandCursor);
    m_drag->isBand ? update() : panBy(step, Motion::Jump);
}

void Canvas::mouseReleaseEvent(QMouseEvent* event) {
    const std::optional<Drag> drag = std::exchange(m_drag, {});
    if (!drag || !m_picture) return;
    if (!drag->hasMoved) {
        if (event->button() == Qt::LeftButton) Q_EMIT clicked(hitAt(drag->start), event->modifiers());
        return;
    }
    unsetCursor();
    update();
    const Rect band = Rect::around(toPicture(drag->start)).united(Rect::around(toPicture(event->position())));
    if (drag->isBand) Q_EMIT banded(m_picture->cardIndex.find(band), event->modifiers());
}

void Canvas::mouseDoubleClickEvent(QMouseEvent* event) {
    // The first click may have entered a nested net, and the second was not meant for what lies there.
    if (event->button() == Qt::LeftButton && !m_isPictureNew) Q_EMIT doubleClicked(hitAt(event->position()));
}

void Canvas::contextMenuEvent(QContextMenuEvent* event) {
    const bool isByKey = event->reason() != QContextMenuEvent::Mouse;
    Q_EMIT menuRequested(isByKey ? std::nullopt : std::optional(hitAt(event->pos())), event->globalPos());
}

void Canvas::leaveEvent(QEvent*) { setHover({}); }

}  // namespace kerf
