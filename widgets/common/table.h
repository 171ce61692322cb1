#pragma once

#include <QTreeView>

#include <functional>
#include <optional>
#include <vector>

#include "widgets/common/empty_text.h"

namespace kerf {

struct Cell {
    QString text{};
    std::optional<double> order{};  ///< What it sorts by, if not its text.
    double bar = 0;                 ///< The share of its width that a bar under the text fills.
    QColor swatch{};                ///< A dot before the text.
    QColor color{};                 ///< Of the text.
    QString toolTip{};              ///< Plain text. The default is the cell's text.
};

/// A sortable list whose cells are made as they are shown. Rows keep the caller's numbers, whatever the sort.
class Table : public WithEmptyText<QTreeView> {
    Q_OBJECT

public:
    struct Column {
        QString title;
        int width = 0;  ///< In characters; 0 takes a share of what is left.
        bool isNumber = false;
        bool isOptional = false;  ///< Hidden where it would leave the first column no room.
    };
    using CellAt = std::function<Cell(int row, int column)>;

    Table(const QString& name, const std::vector<Column>& columns);

    /// `cellAt` must own what it reads. The sort and the scroll position are kept.
    void setRows(int count, CellAt cellAt);

    std::vector<int> chosenRows() const;
    /// Selects rows and shows the first, with no signal.
    void choose(const std::vector<int>& rows);

Q_SIGNALS:
    /// The user changed the selection.
    void chosen();

protected:
    void resizeEvent(QResizeEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;
    void selectionChanged(const QItemSelection& selected, const QItemSelection& deselected) override;

private:
    class Model;
    class Delegate;
    int widthOf(const Column& column) const;
    void copySelection() const;

    Model* m_model;
    bool m_choosing = false;
};

}  // namespace kerf
