#pragma once

#include <functional>

#include "engine/base/progress.h"

namespace kerf {

/// Gives the exit code of `work`. Ctrl-C, SIGTERM and SIGHUP cancel it, so that it removes its unfinished files, and
/// then end the process as they usually do. They wait a second at most.
int runInterruptibly(const std::function<int(const Progress&)>& work);

}  // namespace kerf
