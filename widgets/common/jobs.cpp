#include "widgets/common/jobs.h"

#include <QCoreApplication>
#include <QFutureWatcher>
#include <QPromise>
#include <QThreadPool>

#include <algorithm>
#include <mutex>

#include "engine/base/running_job.h"
#include "widgets/common/strings.h"

namespace kerf {
namespace {

/// Closing a net must not wait for work that is slow to stop. Only the application does, as it ends.
QThreadPool& threadPool() {
    auto* pool = qApp->findChild<QThreadPool*>("jobs", Qt::FindDirectChildrenOnly);
    if (pool) return *pool;
    pool = new QThreadPool(qApp);
    pool->setObjectName("jobs");
    pool->setMaxThreadCount(INT_MAX);  // No job waits for another.
    pool->setExpiryTimeout(0);         // An idle thread would keep its OpenMP team, which slows the others.
    return *pool;
}

}  // namespace

struct Jobs::Job {
    QString title;
    std::stop_source stop;
    OnError onError;
    QPromise<std::pair<Delivery, QString>> result;  ///< What to deliver, or the error.

    std::mutex mutex;  ///< Guards what follows.
    std::string stage;
    double fraction = -1;

    void run(const Work& work) {
        const auto listen = [this](std::string_view newStage, double newFraction) {
            const std::scoped_lock lock(mutex);
            stage = newStage;
            fraction = newFraction;
        };
        const Progress progress{stop.get_token(), listen};
        const RunningJob running(progress);
        Delivery delivery;
        QString error = failureOf([&] { delivery = work(progress); });
        result.addResult(std::pair(std::move(delivery), std::move(error)));
        result.finish();
    }
};

Jobs::Jobs() {
    m_ticker.setInterval(100);
    connect(&m_ticker, &QTimer::timeout, this, &Jobs::statusChanged);
}

Jobs::~Jobs() {
    for (const auto& job : m_running) job->stop.request_stop();
}

void Jobs::start(const QString& title, Work work, OnError onError) {
    cancel(title);
    const auto job = std::make_shared<Job>();
    job->title = title;
    job->onError = std::move(onError);
    m_running.push_back(job);

    auto* watcher = new QFutureWatcher<std::pair<Delivery, QString>>(this);
    connect(watcher, &QFutureWatcherBase::finished, watcher, &QObject::deleteLater);
    connect(watcher, &QFutureWatcherBase::finished, this, [this, job] { finish(job); });
    job->result.start();
    watcher->setFuture(job->result.future());
    threadPool().start([job, work = std::move(work)] { job->run(work); });
    announce();
}

void Jobs::finish(const std::shared_ptr<Job>& job) {
    if (std::erase(m_running, job) == 0) return;
    auto [delivery, error] = job->result.future().takeResult();
    if (delivery) error = failureOf(delivery);
    if (!error.isEmpty()) {
        if (job->onError) {
            job->onError(error);
        } else {
            Q_EMIT failed(error);
        }
    }
    announce();
}

void Jobs::cancel(const QString& title) {
    const auto found = std::ranges::find(m_running, title, &Job::title);
    if (found == m_running.end()) return;
    (*found)->stop.request_stop();
    m_running.erase(found);
    announce();
}

void Jobs::cancelAll() {
    for (const std::shared_ptr<Job>& job : std::exchange(m_running, {})) {
        job->stop.request_stop();
        if (job->onError) job->onError("Cancelled.");
    }
    announce();
}

bool Jobs::isRunning(const QString& title) const {
    return std::ranges::find(m_running, title, &Job::title) != m_running.end();
}

std::optional<Jobs::Status> Jobs::status() const {
    if (isIdle()) return {};
    Job& job = *m_running.front();
    const std::scoped_lock lock(job.mutex);
    return Status{job.stage.empty() ? job.title : job.title + ": " + shown(job.stage), job.fraction};
}

void Jobs::waitForThreads() { threadPool().waitForDone(); }

void Jobs::announce() {
    if (isIdle()) {
        m_ticker.stop();
    } else {
        m_ticker.start();
    }
    Q_EMIT statusChanged();
}

QString failureOf(const std::function<void()>& work) {
    try {
        work();
    } catch (const Cancelled&) {
        return {};
    } catch (const std::bad_alloc&) {
        return "Out of memory";
    } catch (const std::exception& error) {
        return shown(error.what());
    }
    return {};
}

}  // namespace kerf
