#pragma once

#include <QStatusBar>

#include "app/gui/workbench.h"

class QLabel;
class QProgressBar;
class QToolButton;

namespace kerf {

/// What is being worked on, with Cancel, and the state of the current net.
class StatusBar : public QStatusBar {
public:
    /// `opening` holds the jobs that belong to no net yet.
    explicit StatusBar(Jobs& opening);

    /// Null for none.
    void setWorkbench(Workbench* workbench);
    /// Stops the work that it shows.
    void cancel();

private:
    std::optional<Jobs::Status> presentWork() const;
    void showWork();
    void showNet();

    Jobs& m_opening;
    Workbench* m_workbench = nullptr;
    std::unique_ptr<QObject> m_connections;  ///< To the current workbench.
    double m_layoutFraction = -1;
    QTimer m_patience;
    QWidget* m_work;
    QLabel* m_stage;
    QProgressBar* m_progress;
    QLabel* m_net;
    QToolButton* m_problems;
};

}  // namespace kerf
