#include "widgets/charts/chart.h"

// QCustomPlot's header uses the keywords that QT_NO_KEYWORDS takes away.
#define signals Q_SIGNALS
#define foreach Q_FOREACH
#include <qcustomplot.h>
#undef signals
#undef foreach

#include <algorithm>

#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

namespace kerf {
namespace {

constexpr double dotRadius = 3.5;
constexpr double labelGap = 5;

QFont smallFont() {
    QFont font = QApplication::font();
    font.setPointSizeF(font.pointSizeF() - 1);
    return font;
}

void setUpAxis(QCPAxis& axis, const Figure::Axis& wanted, const Colors& colors) {
    const bool named = !wanted.names.empty();
    if (named) {
        const auto ticker = QSharedPointer<QCPAxisTickerText>::create();
        const QFontMetrics metrics(smallFont());
        for (int i = 0; i < wanted.names.size(); ++i) {
            ticker->addTick(i, metrics.elidedText(wanted.names[i], Qt::ElideMiddle, 140));
        }
        axis.setTicker(ticker);
    } else {
        axis.setTicker(QSharedPointer<QCPAxisTicker>(wanted.logarithmic ? new QCPAxisTickerLog : new QCPAxisTicker));
        axis.ticker()->setTickCount(4);
    }
    axis.setScaleType(wanted.logarithmic ? QCPAxis::stLogarithmic : QCPAxis::stLinear);
    axis.setRange(wanted.low, wanted.high);
    axis.setRangeReversed(named && axis.orientation() == Qt::Vertical);
    axis.setNumberFormat("g");
    axis.setLabel(wanted.title);
    axis.setLabelFont(smallFont());
    axis.setLabelColor(colors.muted);
    axis.setLabelPadding(2);
    axis.setTickLabelFont(smallFont());
    axis.setTickLabelColor(named ? colors.text : colors.muted);
    axis.setBasePen(QPen(colors.outline));
    axis.setTickPen(Qt::NoPen);
    axis.setSubTicks(false);
    axis.grid()->setVisible(!named);
    axis.grid()->setPen(QPen(colors.hover));
    axis.grid()->setZeroLinePen(Qt::NoPen);
}

}  // namespace

/// Draws all the marks at once: one plottable for each would not cope with a step for each of 100,000 ops.
class Chart::Marks final : public QCPLayerable {
public:
    explicit Marks(const Chart& chart) : QCPLayerable(chart.m_plot, "marks"), m_chart(chart) {}

protected:
    QRect clipRect() const override { return mParentPlot->axisRect()->rect(); }
    void applyDefaultAntialiasingHint(QCPPainter* painter) const override { painter->setAntialiasing(false); }
    void draw(QCPPainter* painter) override {
        const std::vector<int>& emphasized = m_chart.m_emphasized;
        const QRectF visible = clipRect();
        const auto stands = [&](const Figure::Mark& mark) { return std::ranges::binary_search(emphasized, mark.key); };
        const bool fades = std::ranges::any_of(m_chart.m_figure.marks, [&](const Figure::Mark& mark) {
            return stands(mark) && m_chart.rectOf(mark).intersects(visible);
        });
        painter->setFont(smallFont());
        for (const Figure::Mark& mark : m_chart.m_figure.marks) {
            const QRectF box = m_chart.rectOf(mark);
            if (!box.intersects(visible)) continue;
            const bool round = std::min(box.width(), box.height()) > 5;
            const double radius = mark.box.isNull() ? dotRadius : round ? 2 : 0;
            painter->setOpacity(fades && !stands(mark) ? 0.4 : 1);
            painter->setRenderHint(QPainter::Antialiasing, round);
            painter->setPen(Qt::NoPen);
            painter->setBrush(mark.color);
            painter->drawRoundedRect(box, radius, radius);
            if (mark.label.isEmpty()) continue;
            painter->setOpacity(1);
            painter->setPen(themeColors().muted);
            const double width = painter->fontMetrics().horizontalAdvance(mark.label);
            const bool goesBefore = mark.box.isNull() && box.right() + labelGap + width > visible.right();
            const double left = goesBefore ? box.left() - labelGap - width : box.right() + labelGap;
            painter->drawText(QRectF(left, box.center().y() - 10, 200, 20), Qt::AlignVCenter, mark.label);
        }
    }

private:
    const Chart& m_chart;
};

Chart::Chart(const QString& name, QWidget* parent) : QWidget(parent), m_plot(new QCustomPlot) {
    setAccessibleName(name);
    setMinimumSize(160, 110);
    makeColumn(this)->addWidget(m_plot);
    m_plot->setFocusPolicy(Qt::NoFocus);
    m_plot->setLocale(QLocale::c());  // Every other number in the window has a decimal point.
    m_plot->addLayer("marks", m_plot->layer("main"));
    m_plot->axisRect()->setMinimumMargins({12, 10, 16, 8});
    m_plot->axisRect()->setRangeDrag(Qt::Horizontal);
    m_plot->axisRect()->setRangeZoom(Qt::Horizontal);
    m_plot->axisRect()->insetLayout()->setInsetAlignment(0, Qt::AlignBottom | Qt::AlignRight);
    new Marks(*this);

    connect(m_plot, &QCustomPlot::mouseDoubleClick, this, &Chart::rebuild);
    connect(m_plot, &QCustomPlot::mousePress, this, [this](const QMouseEvent* event) {
        const Figure::Mark* mark = markAt(event->position());
        if (mark && mark->key >= 0) Q_EMIT picked(mark->key);
    });
    rebuild();
}

void Chart::setFigure(Figure figure) {
    m_figure = std::move(figure);
    rebuild();
}

void Chart::emphasize(std::vector<int> keys) {
    std::ranges::sort(keys);
    if (keys == m_emphasized) return;
    m_emphasized = std::move(keys);
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

QRectF Chart::rectOf(const Figure::Mark& mark) const {
    const auto pixel = [this](const QPointF& point) {
        return QPointF(m_plot->xAxis->coordToPixel(point.x()), m_plot->yAxis->coordToPixel(point.y()));
    };
    QRectF box = QRectF(pixel(mark.box.topLeft()), pixel(mark.box.bottomRight())).normalized();
    if (mark.box.isNull()) return box.adjusted(-dotRadius, -dotRadius, dotRadius, dotRadius);
    box.setWidth(std::max(box.width() - 1, 1.0));  // Neighbours stay apart, and nothing vanishes.
    box.setTop(std::min(box.top(), box.bottom() - 1));
    return box;
}

bool Chart::event(QEvent* event) {
    if (event->type() == QEvent::PaletteChange || event->type() == QEvent::Resize) rebuild();
    if (event->type() != QEvent::ToolTip) return QWidget::event(event);
    const auto* help = static_cast<QHelpEvent*>(event);
    const Figure::Mark* mark = markAt(help->pos());
    QToolTip::showText(help->globalPos(), mark ? toolTipOf(mark->toolTip) : QString(), this);
    return true;
}

void Chart::rebuild() {
    const Colors colors = themeColors();
    m_plot->setBackground(colors.surface);
    m_plot->setInteractions(m_figure.zoomable ? QCP::iRangeDrag | QCP::iRangeZoom : QCP::Interactions());
    setUpAxis(*m_plot->xAxis, m_figure.x, colors);
    setUpAxis(*m_plot->yAxis, m_figure.y, colors);
    if (!m_figure.y.names.empty()) {
        // Rows that have no room for their names are left off the bottom.
        const int rows = std::max(1, (height() - 40) / (QFontMetrics(smallFont()).height() + 6));
        m_plot->yAxis->setRangeUpper(std::min(m_figure.y.high, rows - 0.4));
    }
    m_plot->clearGraphs();
    for (const Figure::Line& line : m_figure.lines) {
        QCPGraph* graph = m_plot->addGraph();
        for (const QPointF& point : line.points) graph->addData(point.x(), point.y());
        graph->setPen(QPen(line.color, 1.5));
        graph->setName(line.name);
        if (line.name.isEmpty()) graph->removeFromLegend();
    }
    m_plot->legend->setVisible(m_plot->legend->itemCount() > 0);
    m_plot->legend->setBrush(Qt::NoBrush);
    m_plot->legend->setBorderPen(Qt::NoPen);
    m_plot->legend->setRowSpacing(-4);
    m_plot->legend->setFont(smallFont());
    m_plot->legend->setTextColor(colors.text);
    m_plot->replot(QCustomPlot::rpQueuedReplot);
}

const Figure::Mark* Chart::markAt(const QPointF& position) const {
    for (const double slack : {0, 4}) {
        for (const Figure::Mark& mark : m_figure.marks) {
            if (rectOf(mark).adjusted(-slack, -slack, slack, slack).contains(position)) return &mark;
        }
    }
    return nullptr;
}

}  // namespace kerf
