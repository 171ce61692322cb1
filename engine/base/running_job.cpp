#include "engine/base/running_job.h"

namespace kerf {
namespace {

thread_local const Progress* outermost = nullptr;

}  // namespace

RunningJob::RunningJob(const Progress& progress) : m_outer(outermost) {
    if (!outermost) outermost = &progress;
}

RunningJob::~RunningJob() { outermost = m_outer; }

void RunningJob::checkCancelled() {
    if (outermost) outermost->checkCancelled();
}

}  // namespace kerf
