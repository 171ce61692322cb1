#pragma once

#include "engine/runtime/backend.h"

namespace kerf {

const Backend& cudaBackend();

/// A description of each NVIDIA GPU, in the driver's order. Throws an Error that says why none can be used.
std::vector<std::string> describeCudaDevices();
DevicePtr openCudaDevice(std::string name, int index);

}  // namespace kerf
