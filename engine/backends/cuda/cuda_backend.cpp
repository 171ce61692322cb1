#include "engine/backends/cuda/cuda_device.h"
#include "engine/backends/gpu/numbered_backend.h"

namespace kerf {

#ifndef KERF_WITH_CUDA
std::vector<std::string> describeCudaDevices() { fail("this build has no CUDA"); }
DevicePtr openCudaDevice(std::string /*name*/, int /*index*/) { fail("this build has no CUDA"); }
#endif

const Backend& cudaBackend() {
    using enum Precision;
    static const gpu::NumberedBackend backend("cuda", {.precisions = {Fp32, Tf32, Bf16, Fp16}, .deviceTypes = {"CUDA"}},
                                              describeCudaDevices, openCudaDevice);
    return backend;
}

}  // namespace kerf
