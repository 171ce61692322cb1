#pragma once

#include "engine/runtime/backend.h"

namespace kerf {

const Backend& openClBackend();

/// A description of each OpenCL device, GPUs first. Throws an Error that says why there is none.
std::vector<std::string> describeOpenClDevices();
/// `index` is a place in that list.
DevicePtr openOpenClDevice(std::string name, int index);

}  // namespace kerf
