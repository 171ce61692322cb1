#pragma once

#include <QPixmap>
#include <QTimer>
#include <QVariantAnimation>
#include <QWidget>

#include <functional>
#include <optional>

#include "engine/layout/drawing/drawing.h"
#include "engine/layout/drawing/picking.h"
#include "widgets/canvas/painter_surface.h"

namespace kerf {

constexpr double readableZoom = 0.7;

struct Camera {
    layout::Point center;
    double zoom = 1;
};

/// Shows a picture, pans and zooms it, and reports what the pointer does. What a click means is up to its owner.
class Canvas : public QWidget {
    Q_OBJECT

public:
    enum class Motion { Jump, Glide };

    explicit Canvas(QWidget* parent = nullptr);

    /// The picture may be null. The camera stays where it is.
    void setPicture(layout::PicturePtr picture, layout::PictureStyle style, layout::Emphasis emphasis);
    void setEmphasis(layout::Emphasis emphasis);
    /// Shown where there is no picture, or an empty one.
    void setPlaceholder(const QString& text);
    void setToolTips(std::function<QString(const layout::Hit&)> toolTipAt) { m_toolTipAt = std::move(toolTipAt); }

    const layout::PicturePtr& picture() const { return m_picture; }
    const layout::PictureStyle& pictureStyle() const { return m_style; }
    const layout::Emphasis& emphasis() const { return m_emphasis; }

    const Camera& camera() const { return m_camera; }
    void moveTo(Camera camera, Motion motion = Motion::Jump);
    /// The whole picture if it can be read, and otherwise its beginning. Resizing keeps to that until the camera moves.
    void showStart();
    /// A camera that shows as much of the picture's breadth as it can, with `point` clear of the legend and the
    /// minimap.
    Camera lookingAt(layout::Point point, double zoom) const;
    bool isAtStart() const { return m_atStart; }
    void panBy(QPointF pixels, Motion motion);
    /// Keeps what is at `fixed` there.
    void zoomBy(double factor, QPointF fixed, Motion motion);
    /// The zoom at which a rectangle just fits.
    double zoomToFit(const layout::Rect& rect) const;
    /// Moves, and zooms out, no more than is needed.
    void bringIntoView(const layout::Rect& rect, Motion motion);

    layout::Rect visibleArea() const;
    layout::Point toPicture(QPointF position) const;
    QPointF toWidget(layout::Point point) const;
    QRectF toWidget(const layout::Rect& rect) const;

Q_SIGNALS:
    void cameraMoved();
    void contentChanged();
    void clicked(const kerf::layout::Hit& hit, Qt::KeyboardModifiers modifiers);
    void doubleClicked(const kerf::layout::Hit& hit);
    void banded(const std::vector<int>& cards, Qt::KeyboardModifiers modifiers);
    /// The menu key gives no hit.
    void menuRequested(const std::optional<kerf::layout::Hit>& hit, const QPoint& globalPosition);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void wheelEvent(QWheelEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void mouseReleaseEvent(QMouseEvent* event) override;
    void mouseDoubleClickEvent(QMouseEvent* event) override;
    void contextMenuEvent(QContextMenuEvent* event) override;
    void leaveEvent(QEvent* event) override;

private:
    struct Drag {
        QPointF start;
        QPointF last;
        bool isBand;
        bool hasMoved = false;
    };

    /// Where the camera will come to rest.
    const Camera& goal() const { return m_glide.state() == QAbstractAnimation::Running ? m_goal : m_camera; }
    Camera limited(Camera camera) const;
    void setCamera(const Camera& camera);
    /// The picture's position at the widget's corner, on a whole device pixel so that the backing can be scrolled.
    layout::Point corner() const;
    layout::Hit hitAt(QPointF position) const;
    void setHover(const layout::Hit& hit);
    void updateBacking();
    void paintBacking(const QRegion& devicePixels);
    void paintPointerMarks(QPainter& painter);

    layout::PicturePtr m_picture;
    layout::PictureStyle m_style;
    layout::Emphasis m_emphasis;
    QString m_placeholder;
    std::function<QString(const layout::Hit&)> m_toolTipAt;

    Camera m_camera;
    Camera m_glideStart;
    Camera m_goal;
    QVariantAnimation m_glide;
    bool m_atStart = true;
    std::optional<Drag> m_drag;
    layout::Hit m_hover;
    bool m_isPictureNew = false;  ///< Since the last press.

    /// The last frame. A pan scrolls it and paints only the strips that come into view.
    QPixmap m_backing;
    layout::Point m_backingCorner;
    double m_backingZoom = 0;  ///< 0 where it is out of date.
    bool m_isSlowToPaint = false;
    QTimer m_zoomSettling;
    ShapedTexts m_texts;
};

}  // namespace kerf
