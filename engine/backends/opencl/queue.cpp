#include "engine/backends/opencl/queue.h"

namespace kerf::opencl {
namespace {

struct Buffer final : gpu::Memory {
    explicit Buffer(Owned<cl_mem> owned) : handle(std::move(owned)) {}
    Owned<cl_mem> handle;
};

bool isOutOfMemory(int status) {
    return status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_RESOURCES ||
           status == CL_OUT_OF_HOST_MEMORY || status == CL_INVALID_BUFFER_SIZE;
}

}  // namespace

void check(int status, std::string_view action) {
    require(status == CL_SUCCESS, "OpenCL cannot {}: {}error {}", action,
            isOutOfMemory(status) ? "out of memory, " : "", status);
}

std::vector<cl_device_id> findDevices(const Api& api) {
    cl_uint count = 0;
    require(api.clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0,
            "no OpenCL platform is installed; install your GPU's OpenCL driver, or PoCL");
    std::vector<cl_platform_id> platforms(count);
    check(api.clGetPlatformIDs(count, platforms.data(), nullptr), "list the platforms");
    std::vector<cl_device_id> devices;
    for (const cl_device_type type : {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR, CL_DEVICE_TYPE_CPU}) {
        for (cl_platform_id platform : platforms) {
            if (api.clGetDeviceIDs(platform, type, 0, nullptr, &count) != CL_SUCCESS) continue;
            devices.resize(devices.size() + count);
            check(api.clGetDeviceIDs(platform, type, count, devices.data() + devices.size() - count, nullptr),
                  "list the devices");
        }
    }
    require(!devices.empty(), "no OpenCL platform has a device");
    return devices;
}

Queue::Queue(int index) : device(findDevices(api).at(index)) {
    cl_int status = 0;
    context.reset(api.clCreateContext(nullptr, 1, &device, nullptr, nullptr, &status));
    check(status, "open the device");
    commands.reset(api.clCreateCommandQueue(context.get(), device, CL_QUEUE_PROFILING_ENABLE, &status));
    check(status, "make a queue");
}

std::unique_ptr<gpu::Memory> Queue::allocate(int64_t bytes) const {
    const size_t size = std::max(bytes, gpu::bufferAlignment);
    cl_int status = 0;
    Owned<cl_mem> memory(api.clCreateBuffer(context.get(), CL_MEM_READ_WRITE, size, nullptr, &status),
                         api.clReleaseMemObject);
    // Drivers set memory aside only when it is first used.
    const cl_uchar zero = 0;
    if (status == CL_SUCCESS)
        status = api.clEnqueueFillBuffer(commands.get(), memory.get(), &zero, 1, 0, size, 0, nullptr, nullptr);
    if (status == CL_SUCCESS) status = api.clFinish(commands.get());
    if (isOutOfMemory(status)) return nullptr;
    check(status, "allocate memory");
    return std::make_unique<Buffer>(std::move(memory));
}

cl_mem handleOf(const gpu::Memory* memory) { return static_cast<const Buffer*>(memory)->handle.get(); }

}  // namespace kerf::opencl
