#pragma once

#include <QObject>
#include <QTimer>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/base/progress.h"

namespace kerf {

/// Work that runs off the GUI thread. A job that is cancelled, replaced or outlives this object delivers nothing.
class Jobs : public QObject {
    Q_OBJECT

public:
    /// Runs on the GUI thread, with the result.
    using Delivery = std::function<void()>;
    /// Runs on a thread of its own, so it works on copies and touches no widget.
    using Work = std::function<Delivery(const Progress&)>;
    using OnError = std::function<void(const QString& message)>;

    struct Status {
        QString text;
        double fraction;  ///< Negative where unknown.
    };

    Jobs();
    ~Jobs() override;

    /// Replaces any job of the same title. Without `onError`, a failure goes to failed().
    void start(const QString& title, Work work, OnError onError = {});
    void cancel(const QString& title);
    /// For the user's Cancel: a job's `onError`, if it has one, is told, so that nothing goes on waiting for it.
    void cancelAll();

    bool isRunning(const QString& title) const;
    bool isIdle() const { return m_running.empty(); }
    /// That of the oldest job.
    std::optional<Status> status() const;

    /// Waits for the threads of all jobs, cancelled ones included. They may use Qt, so the application must outlive
    /// them.
    static void waitForThreads();

Q_SIGNALS:
    /// A job started, got further or ended.
    void statusChanged();
    void failed(const QString& message);

private:
    struct Job;
    void finish(const std::shared_ptr<Job>& job);
    void announce();

    std::vector<std::shared_ptr<Job>> m_running;
    QTimer m_ticker;
};

/// Runs `work`, and gives the message of whatever it throws; empty if it succeeds.
QString failureOf(const std::function<void()>& work);

}  // namespace kerf
