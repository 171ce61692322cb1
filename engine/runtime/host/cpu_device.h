#pragma once

#include "engine/runtime/device.h"

namespace kerf {

/// Runs each canonical op by itself with its reference kernel. Every other device falls back to it.
DevicePtr makeCpuDevice();

/// The processor's name and the number of cores.
std::string describeProcessor();

}  // namespace kerf
