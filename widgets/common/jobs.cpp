#include "widgets/common/jobs.h"

#include <QCoreApplication>
#include <QThread>

#include <algorithm>
#include <mutex>

#include "engine/base/running_job.h"
#include "widgets/common/strings.h"

namespace kerf {

struct Jobs::Job {
    QString title;
    std::stop_source stop;
    OnError onError;

    std::mutex mutex;  ///< Guards what follows.
    std::string stage;
    double fraction = -1;
    Delivery delivery;
    QString error;

    void run(const Work& work) {
        const auto listen = [this](std::string_view newStage, double newFraction) {
            const std::scoped_lock lock(mutex);
            stage = newStage;
            fraction = newFraction;
        };
        const Progress progress{stop.get_token(), listen};
        const RunningJob running(progress);
        Delivery result;
        QString failure = failureOf([&] { result = work(progress); });
        const std::scoped_lock lock(mutex);
        delivery = std::move(result);
        error = std::move(failure);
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

    QThread* thread = QThread::create([job, work = std::move(work)] { job->run(work); });
    // Closing a net must not wait for work that is slow to stop. Only the application does, as it ends.
    thread->setParent(QCoreApplication::instance());
    connect(thread, &QThread::finished, this, [this, job] { finish(job); });
    connect(thread, &QThread::finished, thread, &QObject::deleteLater);
    thread->start();
    announce();
}

void Jobs::finish(const std::shared_ptr<Job>& job) {
    if (std::erase(m_running, job) == 0) return;
    std::unique_lock lock(job->mutex);
    const Delivery delivery = std::move(job->delivery);
    QString error = std::move(job->error);
    lock.unlock();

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

void Jobs::waitForThreads() {
    for (QThread* thread : qApp->findChildren<QThread*>(Qt::FindDirectChildrenOnly)) thread->wait();
}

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
