#pragma once

#include "engine/backends/gpu/runtime.h"
#include "engine/backends/opencl/api.h"

namespace kerf::opencl {

/// Throws an Error that says "OpenCL cannot `action`", unless the status is success.
void check(int status, std::string_view action);

template <class T>
T deviceInfo(const Api& api, cl_device_id device, cl_device_info name) {
    T value{};
    check(api.clGetDeviceInfo(device, name, sizeof(T), &value, nullptr), "describe the device");
    return value;
}

/// GPUs come first.
std::vector<cl_device_id> findDevices(const Api& api);

/// An open device, with its in-order command queue.
struct Queue {
    Api api;
    cl_device_id device;
    Owned<cl_context> context{nullptr, api.clReleaseContext};
    Owned<cl_command_queue> commands{nullptr, api.clReleaseCommandQueue};

    explicit Queue(int index);
    /// Often only a quarter of the device's memory.
    int64_t maxBufferBytes() const { return int64_t(deviceInfo<cl_ulong>(api, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)); }
    /// Filled with zeros. Null if the device has not that much memory to give.
    std::unique_ptr<gpu::Memory> allocate(int64_t bytes) const;
};

/// For memory that a Queue gave.
cl_mem handleOf(const gpu::Memory* memory);

}  // namespace kerf::opencl
