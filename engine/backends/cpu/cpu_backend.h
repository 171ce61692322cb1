#pragma once

#include "engine/runtime/backend.h"

namespace kerf {

/// Offers the executor's reference kernels as a device.
const Backend& cpuBackend();

}  // namespace kerf
