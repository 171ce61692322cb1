#include "widgets/canvas/outline_tree.h"

#include <QHeaderView>
#include <QScopedValueRollback>

#include "engine/base/text.h"
#include "widgets/canvas/navigator.h"
#include "widgets/common/strings.h"

namespace kerf {

using namespace layout;

/// Items are numbered with the folds first and the ops after them.
class OutlineTree::Model : public QAbstractItemModel {
public:
    using QAbstractItemModel::QAbstractItemModel;

    void show(const ShownNetPtr& net, const OutlinePtr& outline) {
        if (outline == m_outline) return;
        beginResetModel();
        m_net = net;
        m_outline = outline;
        m_children.assign(folds() + 1, {});
        m_rows.assign(outline ? folds() + outline->foldOf.size() : 0, 0);
        for (int node = 0; outline && node < outline->foldOf.size(); ++node) {
            for (int item = folds() + node; item != noFold; item = parentOf(item)) {
                std::vector<int>& siblings = m_children[parentOf(item) + 1];
                m_rows[item] = int(siblings.size());
                siblings.push_back(item);
                if (siblings.size() > 1) break;
            }
        }
        endResetModel();
    }

    std::vector<NodeId> nodesAt(const QModelIndex& index) const {
        const int item = itemAt(index);
        return item < folds() ? m_outline->nodesIn(item) : std::vector{NodeId(item - folds())};
    }

    /// The op, or the fold that holds just these ops, if there is one.
    QModelIndex indexOf(const std::vector<NodeId>& nodes) const {
        if (!m_outline || nodes.empty()) return {};
        int item = folds() + nodes.front();
        while (item != noFold && (item < folds() ? m_outline->folds[item].ops : 1) < nodes.size())
            item = parentOf(item);
        return item != noFold && nodesAt(indexOf(item)) == nodes ? indexOf(item) : QModelIndex();
    }

    QModelIndex index(int row, int column, const QModelIndex& parent) const override {
        return hasIndex(row, column, parent) ? createIndex(row, column, m_children[itemAt(parent) + 1][row])
                                             : QModelIndex();
    }
    QModelIndex parent(const QModelIndex& index) const override {
        return index.isValid() ? indexOf(parentOf(itemAt(index))) : QModelIndex();
    }
    int rowCount(const QModelIndex& parent) const override {
        return parent.column() > 0 || itemAt(parent) >= folds() ? 0 : int(m_children[itemAt(parent) + 1].size());
    }
    int columnCount(const QModelIndex&) const override { return 2; }

    QVariant data(const QModelIndex& index, int role) const override {
        if (!index.isValid()) return {};
        if (role == Qt::ToolTipRole) return toolTipOf(textOf(itemAt(index), index.column()));
        if (role == Qt::DisplayRole) return textOf(itemAt(index), index.column());
        if (role == Qt::ForegroundRole && index.column() == 1) return QPalette().placeholderText();
        return {};
    }

private:
    int folds() const { return m_outline ? int(m_outline->folds.size()) : 0; }
    static int itemAt(const QModelIndex& index) { return index.isValid() ? int(index.internalId()) : noFold; }
    int parentOf(int item) const {
        return item < folds() ? m_outline->folds[item].parent : m_outline->foldOf[item - folds()];
    }
    QModelIndex indexOf(int item) const { return item == noFold ? QModelIndex() : createIndex(m_rows[item], 0, item); }

    QString textOf(int item, int column) const {
        if (item >= folds()) {
            const auto node = NodeId(item - folds());
            return shown(column == 0 ? m_net->graph().label(node) : m_net->graph().nodes[node].type);
        }
        const Fold& fold = m_outline->folds[item];
        if (column == 1) return shown(counted(fold.ops, "op"));
        return shown(fold.repeats > 1 ? fmt::format("{} ×{}", fold.label, fold.repeats) : fold.label);
    }

    ShownNetPtr m_net;
    OutlinePtr m_outline;
    std::vector<std::vector<int>> m_children{{}};  ///< Of the root, then of each fold, in node order.
    std::vector<int> m_rows;
};

OutlineTree::OutlineTree(QWidget* parent) : QTreeView(parent), m_model(new Model(this)) {
    setModel(m_model);
    setHeaderHidden(true);
    setUniformRowHeights(true);
    setIndentation(14);
    setTextElideMode(Qt::ElideLeft);
    header()->setStretchLastSection(false);
    header()->setSectionResizeMode(0, QHeaderView::Stretch);
    header()->resizeSection(1, 100);
}

void OutlineTree::setView(GraphView* view) {
    if (m_view) m_view->scene().disconnect(this);
    m_view = view;
    if (view) connect(&view->scene(), &Scene::changed, this, &OutlineTree::follow);
    follow();
}

void OutlineTree::showEvent(QShowEvent* event) {
    follow();
    QTreeView::showEvent(event);
}

void OutlineTree::follow() {
    if (m_isSyncing) return;
    const QScopedValueRollback syncing(m_isSyncing, true);
    // A hidden tree costs nothing, and catches up when it is shown.
    if (!m_view || !isVisible()) return m_model->show(nullptr, nullptr);
    const Scene& scene = m_view->scene();
    m_model->show(scene.net(), scene.state().outline);
    if (currentIndex().isValid() && m_model->nodesAt(currentIndex()) == scene.state().selection) return;
    const QModelIndex index = m_model->indexOf(scene.state().selection);
    if (!index.isValid()) return clearSelection();
    setCurrentIndex(index);
    scrollTo(index);
}

void OutlineTree::currentChanged(const QModelIndex& current, const QModelIndex& previous) {
    QTreeView::currentChanged(current, previous);
    if (m_isSyncing || !m_view || !current.isValid()) return;
    const QScopedValueRollback syncing(m_isSyncing, true);
    m_view->navigator().jumpTo(m_model->nodesAt(current));
}

}  // namespace kerf
