#include "widgets/inspector/value_grid.h"

#include <QApplication>
#include <QClipboard>
#include <QKeyEvent>
#include <QPainter>
#include <QScrollBar>

#include <cmath>

#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

namespace kerf {

ValueGrid::ValueGrid() {
    setAccessibleName("Elements");
    setFrameShape(NoFrame);
    setMinimumHeight(100);
}

void ValueGrid::setTensor(const Tensor& tensor) {
    m_tensor = tensor;
    m_columns = tensor.rank() < 2 ? 1 : std::max<int64_t>(tensor.dim(-1), 1);
    m_rows = tensor.size() / m_columns;
    m_cell = {fontMetrics().horizontalAdvance("-0.000000") + 8, fontMetrics().height() + 4};
    m_headerWidth = m_rows == 0 ? 0 : fontMetrics().horizontalAdvance(indexText(tensor.size() - 1, true)) + 16;
    updateScrollBars();
    goTo(0);
}

void ValueGrid::goTo(int64_t position) {
    m_current = std::clamp<int64_t>(position, 0, std::max<int64_t>(m_tensor.size() - 1, 0));
    const auto reveal = [](QScrollBar* bar, int64_t line) {
        const int64_t first = std::clamp<int64_t>(bar->value(), line - bar->pageStep() + 1, line);
        bar->setValue(int(std::min<int64_t>(first, INT_MAX)));
    };
    reveal(verticalScrollBar(), m_current / m_columns);
    reveal(horizontalScrollBar(), m_current % m_columns);
    setAccessibleDescription(currentText());
    viewport()->update();
}

QString ValueGrid::currentText() const {
    if (m_rows == 0) return {};
    const double value = elementAt(m_current);
    std::string text = m_tensor.dtype() == DType::Float64 || !isFloat(m_tensor.dtype()) ? fmt::to_string(value)
                                                                                        : fmt::to_string(float(value));
    if (m_tensor.dtype() == DType::Int64) text = fmt::to_string(m_tensor.data<int64_t>()[m_current]);
    return indexText(m_current, false) + " = " + shown(text);
}

double ValueGrid::elementAt(int64_t position) const {
    double value = 0;
    const std::byte* element = m_tensor.raw() + position * elementSize(m_tensor.dtype());
    convertElements(element, m_tensor.dtype(), &value, DType::Float64, 1);
    return value;
}

QString ValueGrid::indexText(int64_t position, bool wholeRow) const {
    QStringList index;
    for (int axis = m_tensor.rank() - 1; axis >= 0; --axis) {
        index.prepend(QString::number(position % m_tensor.dim(axis)));
        position /= m_tensor.dim(axis);
    }
    if (wholeRow && m_tensor.rank() > 1) index.back() = ":";
    return '[' + index.join(',') + ']';
}

QSize ValueGrid::cellsInView() const {
    return {std::max(1, (viewport()->width() - m_headerWidth) / m_cell.width()),
            std::max(1, viewport()->height() / m_cell.height() - 2)};
}

void ValueGrid::updateScrollBars() {
    const auto fit = [](QScrollBar* bar, int64_t lines, int inView) {
        bar->setRange(0, int(std::clamp<int64_t>(lines - inView, 0, INT_MAX)));
        bar->setPageStep(inView);
    };
    fit(verticalScrollBar(), m_rows, cellsInView().height());
    fit(horizontalScrollBar(), m_columns, cellsInView().width());
}

void ValueGrid::paintEvent(QPaintEvent*) {
    const Colors colors = themeColors();
    QPainter painter(viewport());
    painter.fillRect(viewport()->rect(), colors.surface);
    const auto write = [&](const QRect& box, const QColor& color, const QString& text) {
        painter.setPen(color);
        painter.drawText(box.adjusted(0, 0, -6, 0), Qt::AlignRight | Qt::AlignVCenter,
                         fontMetrics().elidedText(text, Qt::ElideRight, box.width() - 6));
    };
    const int64_t firstRow = verticalScrollBar()->value();
    const int64_t firstColumn = horizontalScrollBar()->value();
    const int rows = int(std::min<int64_t>(cellsInView().height(), m_rows - firstRow));
    const int columns = int(std::min<int64_t>(cellsInView().width(), m_columns - firstColumn));
    for (int row = 0; row < rows; ++row) {
        const int64_t start = (firstRow + row) * m_columns + firstColumn;
        const int top = (row + 1) * m_cell.height();
        write({0, top, m_headerWidth, m_cell.height()}, colors.muted, indexText(start, true));
        for (int column = 0; column < columns; ++column) {
            const QRect box({m_headerWidth + column * m_cell.width(), top}, m_cell);
            if (row == 0 && m_tensor.rank() > 1)
                write(box.translated(0, -top), colors.muted, QString::number(firstColumn + column));
            if (start + column == m_current) painter.fillRect(box, colors.selection);
            const double value = elementAt(start + column);
            QString text = numberText(value);
            if (text.size() > 8) text = QString::number(value, 'e', 1);
            write(box, !std::isfinite(value) ? colors.bad : value == 0 ? colors.faint : colors.text, text);
        }
    }
    painter.setPen(colors.muted);
    painter.drawText(viewport()->rect().adjusted(12, 0, 0, -2), Qt::AlignBottom, currentText());
}

void ValueGrid::resizeEvent(QResizeEvent*) {
    const auto shows = [](const QScrollBar* bar, int64_t line) {
        return line >= bar->value() && line - bar->value() < bar->pageStep();
    };
    const bool wasInView =
        shows(verticalScrollBar(), m_current / m_columns) && shows(horizontalScrollBar(), m_current % m_columns);
    updateScrollBars();
    if (wasInView) goTo(m_current);
}

void ValueGrid::mousePressEvent(QMouseEvent* event) {
    const QPoint offset = event->pos() - QPoint(m_headerWidth, m_cell.height());
    const int64_t row = int64_t{verticalScrollBar()->value()} + offset.y() / m_cell.height();
    const int64_t column = int64_t{horizontalScrollBar()->value()} + offset.x() / m_cell.width();
    if (offset.x() >= 0 && offset.y() >= 0 && row < m_rows && column < m_columns) goTo(row * m_columns + column);
}

void ValueGrid::keyPressEvent(QKeyEvent* event) {
    if (event->matches(QKeySequence::Copy)) return QApplication::clipboard()->setText(currentText());
    const int64_t page = m_columns * cellsInView().height();
    switch (event->key()) {
    case Qt::Key_Left: return goTo(m_current - 1);
    case Qt::Key_Right: return goTo(m_current + 1);
    case Qt::Key_Up: return goTo(m_current - m_columns);
    case Qt::Key_Down: return goTo(m_current + m_columns);
    case Qt::Key_PageUp: return goTo(m_current - page);
    case Qt::Key_PageDown: return goTo(m_current + page);
    case Qt::Key_Home: return goTo(0);
    case Qt::Key_End: return goTo(m_tensor.size());
    default: QAbstractScrollArea::keyPressEvent(event);
    }
}

}  // namespace kerf
