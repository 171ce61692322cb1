#include "engine/backends/cuda/context.h"

#include "engine/base/text.h"

namespace kerf::cuda {
namespace {

class DeviceMemory final : public gpu::Memory {
public:
    DeviceMemory(const Driver& driver, CUdeviceptr start) : m_driver(driver), m_start(start) {}
    ~DeviceMemory() override { m_driver.cuMemFree(m_start); }
    DeviceMemory(const DeviceMemory&) = delete;
    DeviceMemory& operator=(const DeviceMemory&) = delete;

    CUdeviceptr start() const { return m_start; }

private:
    const Driver& m_driver;
    CUdeviceptr m_start;
};

}  // namespace

Driver::Driver() {
    check(cuInit(0), "start");
    int version = 0;
    check(cuDriverGetVersion(&version), "give its version");
    require(version / 1000 >= CUDA_VERSION / 1000, "the driver supports CUDA {}, and this build needs CUDA {}",
            version / 1000, CUDA_VERSION / 1000);
}

void Driver::check(CUresult result, std::string_view action) const {
    if (result == CUDA_SUCCESS) return;
    const char* reason = nullptr;
    cuGetErrorString(result, &reason);
    fail("CUDA cannot {}: {}", action, reason ? reason : "unknown error");
}

CUdevice Driver::device(int index) const {
    CUdevice device = 0;
    check(cuDeviceGet(&device, index), "find the GPU");
    return device;
}

std::string Driver::describe(CUdevice device) const {
    std::array<char, 256> name{};
    size_t memory = 0;
    check(cuDeviceGetName(name.data(), int(name.size()), device), "describe the GPU");
    check(cuDeviceTotalMem(&memory, device), "describe the GPU");
    return fmt::format("{}, {}", name.data(), formatBytes(double(memory)));
}

int Driver::architecture(CUdevice device) const {
    const auto attribute = [&](CUdevice_attribute name) {
        int value = 0;
        check(cuDeviceGetAttribute(&value, name, device), "describe the GPU");
        return value;
    };
    return attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

CUdeviceptr pointerTo(gpu::Address address) {
    return static_cast<const DeviceMemory*>(address.memory)->start() + address.offset;
}

Context::Context(int index) : m_device(m_driver.device(index)) {
    // cuDNN and cuBLAS work in the primary context.
    CUcontext context = nullptr;
    m_driver.check(m_driver.cuDevicePrimaryCtxRetain(&context, m_device), "open the GPU");
    m_context.reset(context, [this](CUcontext) { m_driver.cuDevicePrimaryCtxRelease(m_device); });
    attachThread();
    CUstream stream = nullptr;
    m_driver.check(m_driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "make a stream");
    m_stream.reset(stream);
}

std::unique_ptr<gpu::Memory> Context::allocate(int64_t bytes) const {
    const size_t size = std::max<int64_t>(bytes, 1);
    CUdeviceptr start = 0;
    const CUresult result = m_driver.cuMemAlloc(&start, size);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    m_driver.check(result, "allocate memory");
    auto memory = std::make_unique<DeviceMemory>(m_driver, start);
    m_driver.check(m_driver.cuMemsetD8Async(start, 0, size, stream()), "clear memory");
    return memory;
}

void Context::write(const gpu::Memory& memory, const void* source, int64_t bytes) const {
    m_driver.check(m_driver.cuMemcpyHtoDAsync(pointerTo({&memory}), source, bytes, stream()), "upload a weight");
    wait();
}

void Context::wait() const { m_driver.check(m_driver.cuStreamSynchronize(stream()), "run the net"); }

Owned<CUgraphExec> Context::capture(const std::function<void()>& enqueue) const {
    // In this mode, other threads may go on using CUDA as they like.
    m_driver.check(m_driver.cuStreamBeginCapture(stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "record a graph");
    std::exception_ptr failure;
    try {
        enqueue();
    } catch (...) {
        failure = std::current_exception();  // The stream is of no use until the capture has ended.
    }
    CUgraph graph = nullptr;
    const CUresult result = m_driver.cuStreamEndCapture(stream(), &graph);
    const Owned<CUgraph> owner(graph, m_driver.cuGraphDestroy);
    if (failure) std::rethrow_exception(failure);
    m_driver.check(result, "record a graph");
    CUgraphExec executable = nullptr;
    m_driver.check(m_driver.cuGraphInstantiateWithFlags(&executable, graph, 0), "prepare a graph");
    return {executable, m_driver.cuGraphExecDestroy};
}

void Context::launch(CUgraphExec graph) const {
    m_driver.check(m_driver.cuGraphLaunch(graph, stream()), "launch a graph");
}

Owned<CUevent> Context::newEvent() const {
    CUevent event = nullptr;
    m_driver.check(m_driver.cuEventCreate(&event, CU_EVENT_DEFAULT), "make an event");
    return {event, m_driver.cuEventDestroy};
}

void Context::mark(CUevent event) const {
    // Without this flag, a captured event only orders the graph's nodes and has no time.
    m_driver.check(m_driver.cuEventRecordWithFlags(event, stream(), CU_EVENT_RECORD_EXTERNAL), "time a step");
}

Milliseconds Context::between(CUevent start, CUevent end) const {
    float time = 0;
    m_driver.check(m_driver.cuEventElapsedTime(&time, start, end), "time a step");
    return Milliseconds(time);
}

}  // namespace kerf::cuda
