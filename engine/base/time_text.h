#pragma once

#include <string>

#include "engine/base/stopwatch.h"

namespace kerf {

/// Three digits and a unit: "12.3 ms", "45.0 µs".
std::string formatTime(Milliseconds time);

}  // namespace kerf
