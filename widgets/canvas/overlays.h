#pragma once

#include <QImage>
#include <QLabel>

#include "widgets/canvas/canvas.h"

/// Small widgets that float over a Canvas and follow it.
namespace kerf {

/// The whole picture, with the visible part marked. A net is much longer than it is wide, so each axis has its own
/// scale, and the map works like a scroll bar.
class Minimap : public QWidget {
public:
    Minimap(Canvas& canvas, QWidget* parent);

    /// Empty where the whole picture is in view anyway.
    QSize sizeWithin(QSize room) const;

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override { mouseMoveEvent(event); }
    void mouseMoveEvent(QMouseEvent* event) override;

private:
    QTransform toMap() const;
    void drawMap();

    Canvas& m_canvas;
    QImage m_map;  ///< Null where it is out of date.
};

class LegendView : public QWidget {
public:
    LegendView(const Canvas& canvas, QWidget* parent);
    QSize sizeHint() const override;

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    const Canvas& m_canvas;
    ShapedTexts m_texts;
};

/// The way to the nested net or the neighbourhood that is shown. Each step but the last is a link.
class Breadcrumbs : public QLabel {
    Q_OBJECT

public:
    explicit Breadcrumbs(QWidget* parent);
    /// It hides itself for a single step.
    void setSteps(const std::vector<std::string>& steps);

Q_SIGNALS:
    void stepChosen(int index);
};

}  // namespace kerf
