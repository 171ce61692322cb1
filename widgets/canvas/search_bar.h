#pragma once

#include <QFrame>

#include <memory>
#include <vector>

#include "engine/layout/structure/search.h"
#include "widgets/common/jobs.h"

class QLabel;
class QLineEdit;
class QListWidget;

namespace kerf {

/// A field that searches a net as the user types, off the GUI thread, and lists what it finds.
class SearchBar : public QFrame {
    Q_OBJECT

public:
    explicit SearchBar(QWidget* parent);

    /// Null for none.
    void setNet(layout::ShownNetPtr net);
    void open();
    void dismiss();
    /// To the next match for 1, and the previous for -1.
    void step(int by);

Q_SIGNALS:
    /// Every op of every match; none once the bar is closed.
    void found(const std::vector<kerf::NodeId>& nodes);
    void chosen(kerf::NodeId node);
    void dismissed();

protected:
    void keyPressEvent(QKeyEvent* event) override;

private:
    void search();
    void showMatches(const layout::SearchIndex::Matches& matches);
    void choose(int index);
    void showCount();

    QLineEdit* m_field;
    QLabel* m_count;
    QListWidget* m_list;
    Jobs m_jobs;
    layout::ShownNetPtr m_net;
    std::shared_ptr<const layout::SearchIndex> m_index;
    std::vector<NodeId> m_matches;
    int m_current = -1;
};

}  // namespace kerf
