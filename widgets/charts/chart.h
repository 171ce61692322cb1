#pragma once

#include <QColor>
#include <QWidget>

#include <vector>

class QCustomPlot;

namespace kerf {

/// What a chart shows: boxes, dots and lines in the units of its axes.
struct Figure {
    struct Axis {
        QString title{};
        double low = 0;
        double high = 1;
        bool logarithmic = false;
        /// Names for the positions 0, 1, 2 ..., in place of numbers. They run downwards on the vertical axis.
        QStringList names{};
    };
    struct Mark {
        QRectF box;  ///< An empty one at a point is a dot.
        QColor color;
        QString toolTip{};  ///< Plain text.
        int key = -1;       ///< For Chart::picked() and Chart::emphasize().
        QString label{};    ///< Written after the box.
    };
    struct Line {
        QString name;  ///< For the legend; may be empty.
        QList<QPointF> points;
        QColor color;
    };

    Axis x{};
    Axis y{};
    std::vector<Mark> marks{};
    std::vector<Line> lines{};
    bool zoomable = false;  ///< The wheel and a drag move along x, and a double click goes back.
};

/// A QCustomPlot in the window's theme. That library's header is slow to compile, so only this class includes it.
class Chart : public QWidget {
    Q_OBJECT

public:
    explicit Chart(const QString& name, QWidget* parent = nullptr);

    void setFigure(Figure figure);
    const Figure& figure() const { return m_figure; }
    /// Fades the marks with other keys, if one of these is in view.
    void emphasize(std::vector<int> keys);
    /// Where a mark is drawn, in this widget.
    QRectF rectOf(const Figure::Mark& mark) const;

Q_SIGNALS:
    void picked(int key);

protected:
    bool event(QEvent* event) override;

private:
    class Marks;
    void rebuild();
    const Figure::Mark* markAt(const QPointF& position) const;

    Figure m_figure;
    std::vector<int> m_emphasized;
    QCustomPlot* m_plot;
};

}  // namespace kerf
