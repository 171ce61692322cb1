#pragma once

#include <QAbstractScrollArea>

#include "engine/ir/graph/tensor.h"

namespace kerf {

/// A tensor's elements: a column for each position along its last axis, and a row for each along the others.
/// It keeps nothing for each row, as an item view's header would, so any size costs the same.
class ValueGrid : public QAbstractScrollArea {
public:
    ValueGrid();

    void setTensor(const Tensor& tensor);
    /// Marks the element at a position in row-major order, and brings it into view.
    void goTo(int64_t position);
    /// "[0,3,1] = 0.25" for the marked element.
    QString currentText() const;

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    double elementAt(int64_t position) const;
    QString indexText(int64_t position, bool wholeRow) const;
    /// The cells that fit, less the headers.
    QSize cellsInView() const;
    void updateScrollBars();

    Tensor m_tensor;
    int64_t m_rows = 0;
    int64_t m_columns = 1;
    int64_t m_current = 0;
    int m_headerWidth = 0;
    QSize m_cell{1, 1};
};

}  // namespace kerf
