#include "engine/backends/gpu/numbered_backend.h"
#include "engine/backends/opencl/opencl_device.h"

namespace kerf {

#ifndef KERF_WITH_OPENCL
std::vector<std::string> describeOpenClDevices() { fail("this build has no OpenCL"); }
DevicePtr openOpenClDevice(std::string /*name*/, int /*index*/) { fail("this build has no OpenCL"); }
#endif

const Backend& openClBackend() {
    static const gpu::NumberedBackend backend("opencl", {.deviceTypes = {"OPENCL"}}, describeOpenClDevices,
                                              openOpenClDevice);
    return backend;
}

}  // namespace kerf
