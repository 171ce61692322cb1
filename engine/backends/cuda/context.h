#pragma once

#include <cuda.h>

#include <functional>

#include "engine/backends/gpu/runtime.h"
#include "engine/base/platform/shared_library.h"

namespace kerf::cuda {

/// Loading it starts the driver, and throws an Error if that cannot be done.
struct Driver {
    SharedLibrary library{"libcuda.so.1", "the NVIDIA driver"};
    KERF_IMPORT(cuInit);
    KERF_IMPORT(cuDriverGetVersion);
    KERF_IMPORT(cuGetErrorString);
    KERF_IMPORT(cuDeviceGetCount);
    KERF_IMPORT(cuDeviceGet);
    KERF_IMPORT(cuDeviceGetName);
    KERF_IMPORT(cuDeviceGetAttribute);
    KERF_IMPORT(cuDeviceTotalMem);
    KERF_IMPORT(cuDevicePrimaryCtxRetain);
    KERF_IMPORT(cuDevicePrimaryCtxRelease);
    KERF_IMPORT(cuCtxSetCurrent);
    KERF_IMPORT(cuStreamCreate);
    KERF_IMPORT(cuStreamDestroy);
    KERF_IMPORT(cuStreamSynchronize);
    KERF_IMPORT(cuStreamBeginCapture);
    KERF_IMPORT(cuStreamEndCapture);
    KERF_IMPORT(cuGraphInstantiateWithFlags);
    KERF_IMPORT(cuGraphDestroy);
    KERF_IMPORT(cuGraphExecDestroy);
    KERF_IMPORT(cuGraphLaunch);
    KERF_IMPORT(cuEventCreate);
    KERF_IMPORT(cuEventDestroy);
    KERF_IMPORT(cuEventRecordWithFlags);
    KERF_IMPORT(cuEventElapsedTime);
    KERF_IMPORT(cuMemAlloc);
    KERF_IMPORT(cuMemFree);
    KERF_IMPORT(cuMemHostAlloc);
    KERF_IMPORT(cuMemFreeHost);
    KERF_IMPORT(cuMemsetD8Async);
    KERF_IMPORT(cuMemcpyHtoDAsync);
    KERF_IMPORT(cuMemcpyDtoHAsync);
    KERF_IMPORT(cuModuleLoadData);
    KERF_IMPORT(cuModuleUnload);
    KERF_IMPORT(cuModuleGetFunction);
    KERF_IMPORT(cuLaunchKernel);

    Driver();
    void check(CUresult result, std::string_view action) const;
    CUdevice device(int index) const;
    /// "NVIDIA H100 80GB HBM3, 85 GB"
    std::string describe(CUdevice device) const;
    /// 90 for compute capability 9.0.
    int architecture(CUdevice device) const;
};

/// A CUDA object, with the function that destroys it.
template <class Handle, class Result = CUresult>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Result (*)(Handle)>;

CUdeviceptr pointerTo(gpu::Address address);

/// One GPU, and the stream that all work on it goes to.
class Context {
public:
    explicit Context(int index);

    const Driver& driver() const { return m_driver; }
    CUstream stream() const { return m_stream.get(); }
    std::string description() const { return m_driver.describe(m_device); }
    CUdevice device() const { return m_device; }
    void attachThread() const noexcept { m_driver.cuCtxSetCurrent(m_context.get()); }

    /// Filled with zeros. Null if there is not that much free.
    std::unique_ptr<gpu::Memory> allocate(int64_t bytes) const;
    void write(const gpu::Memory& memory, const void* source, int64_t bytes) const;
    void wait() const;

    /// Records what `enqueue` sends to the stream, without running it.
    Owned<CUgraphExec> capture(const std::function<void()>& enqueue) const;
    void launch(CUgraphExec graph) const;
    Owned<CUevent> newEvent() const;
    /// Only within capture().
    void mark(CUevent event) const;
    Milliseconds between(CUevent start, CUevent end) const;

private:
    Driver m_driver;
    CUdevice m_device;
    std::shared_ptr<CUctx_st> m_context;
    Owned<CUstream> m_stream{nullptr, m_driver.cuStreamDestroy};
};

}  // namespace kerf::cuda
