#include "widgets/common/table.h"

#include <QApplication>
#include <QClipboard>
#include <QHeaderView>
#include <QKeyEvent>
#include <QPainter>
#include <QScopedValueRollback>
#include <QScrollBar>
#include <QStyledItemDelegate>

#include <algorithm>
#include <numeric>

#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

namespace kerf {
namespace {

/// A spreadsheet would take text that starts with one of these for a formula, or for a quoted one.
QString pastedAsText(const QString& text) {
    return !text.isEmpty() && QStringView(u"=+-@\"").contains(text.front()) ? '\'' + text : text;
}

}  // namespace

class Table::Model final : public QAbstractTableModel {
public:
    Model(std::vector<Column> columns, QObject* parent) : QAbstractTableModel(parent), m_columns(std::move(columns)) {}

    int rowCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : int(m_order.size()); }
    int columnCount(const QModelIndex& parent = {}) const override {
        return parent.isValid() ? 0 : int(m_columns.size());
    }
    QVariant data(const QModelIndex& index, int role) const override {
        if (role == Qt::DisplayRole) return cell(index).text;
        if (role != Qt::ToolTipRole) return {};
        const Cell content = cell(index);
        return toolTipOf(content.toolTip.isEmpty() ? content.text : content.toolTip);
    }
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override {
        if (orientation != Qt::Horizontal) return {};
        if (role == Qt::TextAlignmentRole) return int(alignment(section));
        if (role != Qt::DisplayRole) return {};
        const char* arrow = section != m_sortColumn ? "" : m_sortOrder == Qt::AscendingOrder ? " ↑" : " ↓";
        return m_columns[section].title + arrow;
    }
    void sort(int column, Qt::SortOrder order) override {
        m_sortColumn = column;
        m_sortOrder = order;
        setRows(rowCount(), m_cellAt);
    }

    void setRows(int count, CellAt cellAt) {
        beginResetModel();
        m_cellAt = std::move(cellAt);
        m_order.resize(count);
        std::iota(m_order.begin(), m_order.end(), 0);
        if (m_sortColumn >= 0) sortRows();
        endResetModel();
    }
    const std::vector<Column>& columns() const { return m_columns; }
    int rowOf(const QModelIndex& index) const { return m_order[index.row()]; }
    const std::vector<int>& order() const { return m_order; }
    Cell cell(const QModelIndex& index) const { return m_cellAt(rowOf(index), index.column()); }
    Qt::Alignment alignment(int column) const {
        return Qt::AlignVCenter | (m_columns[column].isNumber ? Qt::AlignRight : Qt::AlignLeft);
    }

private:
    void sortRows() {
        std::vector<std::pair<std::optional<double>, QString>> keys;
        for (const int row : m_order) {
            const Cell content = m_cellAt(row, m_sortColumn);
            keys.emplace_back(content.order, content.order ? QString() : content.text.toCaseFolded());
        }
        std::ranges::stable_sort(m_order, [&](int a, int b) {
            if (m_sortOrder == Qt::DescendingOrder) std::swap(a, b);
            return keys[a].first != keys[b].first ? keys[a].first < keys[b].first : keys[a].second < keys[b].second;
        });
    }

    std::vector<Column> m_columns;
    CellAt m_cellAt;
    std::vector<int> m_order;
    int m_sortColumn = -1;
    Qt::SortOrder m_sortOrder = Qt::AscendingOrder;
};

class Table::Delegate final : public QStyledItemDelegate {
public:
    explicit Delegate(Model& model) : QStyledItemDelegate(&model), m_model(model) {}

    QSize sizeHint(const QStyleOptionViewItem& option, const QModelIndex&) const override {
        return {0, option.fontMetrics.height() + 10};
    }
    void paint(QPainter* painter, const QStyleOptionViewItem& option, const QModelIndex& index) const override {
        const Colors colors = themeColors();
        const Cell cell = m_model.cell(index);
        QRect box = option.rect.adjusted(8, 0, -8, 0);
        painter->save();
        painter->setRenderHint(QPainter::Antialiasing);
        if (option.state & (QStyle::State_Selected | QStyle::State_MouseOver)) {
            painter->fillRect(option.rect, option.state & QStyle::State_Selected ? colors.selection : colors.hover);
        }
        painter->setPen(Qt::NoPen);
        if (cell.bar * box.width() >= 3) {
            painter->setBrush(colors.accent);
            const double width = std::min(cell.bar, 1.0) * box.width();
            painter->drawRoundedRect(QRectF(box.right() + 1 - width, box.bottom() - 2, width, 2.5), 1, 1);
        }
        if (cell.swatch.isValid()) {
            painter->setBrush(cell.swatch);
            painter->drawRoundedRect(QRect(box.left(), box.center().y() - 4, 10, 10), 3, 3);
            box.setLeft(box.left() + 16);
        }
        painter->setPen(cell.color.isValid() ? cell.color : colors.text);
        painter->drawText(box, m_model.alignment(index.column()),
                          option.fontMetrics.elidedText(cell.text, Qt::ElideRight, box.width()));
        painter->restore();
    }

private:
    Model& m_model;
};

Table::Table(const QString& name, const std::vector<Column>& columns) : m_model(new Model(columns, this)) {
    setAccessibleName(name);
    setModel(m_model);
    setItemDelegate(new Delegate(*m_model));
    setRootIsDecorated(false);
    setUniformRowHeights(true);
    setSelectionMode(ExtendedSelection);
    header()->setSortIndicator(-1, Qt::DescendingOrder);
    setSortingEnabled(true);
    header()->setStretchLastSection(false);
    header()->setMinimumSectionSize(40);
    header()->setSectionsMovable(false);
    for (int i = 0; i < columns.size(); ++i) {
        if (columns[i].width == 0) header()->setSectionResizeMode(i, QHeaderView::Stretch);
        header()->resizeSection(i, widthOf(columns[i]));
    }
}

void Table::setRows(int count, CellAt cellAt) {
    const int position = verticalScrollBar()->value();
    m_model->setRows(count, std::move(cellAt));
    setHeaderHidden(count == 0);
    if (position == 0) return;
    doItemsLayout();
    verticalScrollBar()->setValue(position);
}

std::vector<int> Table::chosenRows() const {
    std::vector<int> rows;
    for (const QItemSelectionRange& range : selectionModel()->selection()) {
        for (int row = range.top(); row <= range.bottom(); ++row) rows.push_back(m_model->order()[row]);
    }
    std::ranges::sort(rows);
    return rows;
}

void Table::choose(const std::vector<int>& rows) {
    if (rows == chosenRows()) return;
    const std::vector<int>& order = m_model->order();
    std::vector<bool> wanted(order.size());
    for (const int row : rows) wanted[row] = true;

    // Qt takes time quadratic in the number of ranges, and nobody can tell a thousand scattered rows apart.
    constexpr int maxRanges = 1000;
    QItemSelection selection;
    for (int first = 0; first < order.size() && selection.size() < maxRanges; ++first) {
        if (!wanted[order[first]]) continue;
        int last = first;
        while (last + 1 < order.size() && wanted[order[last + 1]]) ++last;
        selection.select(m_model->index(first, 0), m_model->index(last, m_model->columnCount() - 1));
        first = last;
    }
    const QScopedValueRollback choosing(m_choosing, true);
    selectionModel()->select(selection, QItemSelectionModel::ClearAndSelect);
    if (selection.empty()) return;
    selectionModel()->setCurrentIndex(selection[0].topLeft(), QItemSelectionModel::NoUpdate);
    scrollTo(selection[0].topLeft());
}

int Table::widthOf(const Column& column) const {
    constexpr int minShare = 13;
    return (column.width > 0 ? column.width : minShare) * fontMetrics().horizontalAdvance('n') + 16;
}

void Table::resizeEvent(QResizeEvent* event) {
    const std::vector<Column>& columns = m_model->columns();
    int room = viewport()->width();
    for (int i = 0; i < std::ssize(columns); ++i) {
        if (!columns[i].isOptional && !isColumnHidden(i)) room -= widthOf(columns[i]);
    }
    for (int i = int(columns.size()) - 1; i >= 0; --i) {
        if (!columns[i].isOptional) continue;
        room -= widthOf(columns[i]);
        setColumnHidden(i, room < 0);
    }
    QTreeView::resizeEvent(event);
}

void Table::keyPressEvent(QKeyEvent* event) {
    if (event->matches(QKeySequence::Copy)) {
        copySelection();
    } else {
        QTreeView::keyPressEvent(event);
    }
}

void Table::selectionChanged(const QItemSelection& selected, const QItemSelection& deselected) {
    QTreeView::selectionChanged(selected, deselected);
    if (m_choosing) return;
    Q_EMIT chosen();
}

void Table::copySelection() const {
    QString text;
    for (const QItemSelectionRange& range : selectionModel()->selection()) {
        for (int row = range.top(); row <= range.bottom(); ++row) {
            QStringList cells;
            for (int i = 0; i < m_model->columnCount(); ++i) {
                const QString cell = m_model->cell(m_model->index(row, i)).text;
                cells << (m_model->columns()[i].isNumber ? cell : pastedAsText(cell));
            }
            text += cells.join('\t') + '\n';
        }
    }
    QApplication::clipboard()->setText(text);
}

}  // namespace kerf
