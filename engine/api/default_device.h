#pragma once

#include "engine/runtime/device.h"

namespace kerf {

/// Where a net runs when nothing says otherwise: `dnnl`, or `cpu` in a build without it.
DevicePtr defaultDevice();

}  // namespace kerf
