#include "engine/base/platform/interrupts.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "engine/base/running_job.h"

namespace kerf {
namespace {

// A signal handler can reach nothing but globals.
std::stop_source cancellation;
std::atomic<int> caughtSignal = 0;

void endByCaughtSignal(int /*alarm*/ = 0) {
    std::signal(caughtSignal, SIG_DFL);
    std::raise(caughtSignal);
}

void cancel(int signal) {
    if (caughtSignal.exchange(signal) != 0) return;
    std::signal(SIGALRM, endByCaughtSignal);
    alarm(1);
    cancellation.request_stop();  // NOLINT(bugprone-signal-handler): without callbacks it only sets an atomic flag.
}

}  // namespace

int runInterruptibly(const std::function<int(const Progress&)>& work) {
    for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
        // Under nohup, or in the background of a script, they stay ignored.
        if (std::signal(signal, cancel) == SIG_IGN) std::signal(signal, SIG_IGN);
    }
    std::signal(SIGXFSZ, SIG_IGN);  // A limit on the size of files is then an error like a full disk.
    const Progress progress{cancellation.get_token()};
    const RunningJob job(progress);
    const int code = work(progress);
    if (caughtSignal != 0) endByCaughtSignal();
    return code;
}

}  // namespace kerf
