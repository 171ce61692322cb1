#include "widgets/common/jobs.h"

#include <QCoreApplication>
#include <QThread>

#include <algorithm>
#include <mutex>

#include "widgets/common/strings.h"

namespace kerf {

struct Jobs::Job {
    QString title;
    std::stop_source stop;
    // The worker writes these two before it ends, and the GUI thread reads them afterwards.
    Delivery delivery;
    QString error;

    std::mutex mutex;  ///< Guards what follows.
    std::string stage;
    double fraction = -1;

    void run(const Work& work) {
        const auto listen = [this](std::string_view newStage, double newFraction) {
            const std::scoped_lock lock(mutex);
            stage = newStage;
            fraction = newFraction;
        };
        error = failureOf([&] { delivery = work({stop.get_token(), listen}); });
    }
};

Jobs::Jobs(QObject* parent) : QObject(parent) {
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
    m_running.push_back(job);

    QThread* thread = QThread::create([job, work = std::move(work)] { job->run(work); });
    // Closing a net must not wait for work that is slow to stop. Only the application does, as it ends.
    thread->setParent(QCoreApplication::instance());
    connect(thread, &QThread::finished, this, [this, job, onError = std::move(onError)] { finish(job, onError); });
    connect(thread, &QThread::finished, thread, &QObject::deleteLater);
    thread->start();
    announce();
}

void Jobs::finish(const std::shared_ptr<Job>& job, const OnError& onError) {
    if (std::erase(m_running, job) == 0) return;
    if (job->delivery) job->error = failureOf(job->delivery);
    if (!job->error.isEmpty()) {
        if (onError) {
            onError(job->error);
        } else {
            Q_EMIT failed(job->error);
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
    while (!isIdle()) cancel(m_running.back()->title);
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
