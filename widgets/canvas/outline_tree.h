#pragma once

#include <QTreeView>

namespace kerf {

class GraphView;

/// The scopes, groups or blocks of the net that a GraphView shows, down to its ops. It follows the view's selection,
/// and a choice in it selects there, as a click on the picture would.
class OutlineTree : public QTreeView {
    Q_OBJECT

public:
    explicit OutlineTree(QWidget* parent = nullptr);

    /// Null for none. The view may be deleted while it is set.
    void setView(GraphView* view);

private:
    class Model;
    Model* m_model;
};

}  // namespace kerf
