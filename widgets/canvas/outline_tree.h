#pragma once

#include <QPointer>
#include <QTreeView>

#include "widgets/canvas/graph_view.h"

namespace kerf {

/// The scopes, groups or blocks of the net that a GraphView shows, down to its ops. It follows the view's selection,
/// and a choice in it selects there, as a click on the picture would.
class OutlineTree : public QTreeView {
    Q_OBJECT

public:
    explicit OutlineTree(QWidget* parent = nullptr);

    /// Null for none. The view may be deleted while it is set.
    void setView(GraphView* view);

protected:
    void showEvent(QShowEvent* event) override;
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;

private:
    void follow();

    class Model;
    Model* m_model;
    QPointer<GraphView> m_view;
    bool m_isSyncing = false;
};

}  // namespace kerf
