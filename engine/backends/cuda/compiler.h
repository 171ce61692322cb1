#pragma once

#include <memory>

#include "engine/backends/gpu/kernel.h"

namespace kerf::cuda {

constexpr int groupSize = 256;

/// The kernel as a CUDA function. Its numbers are constants, so that the compiler turns divisions into multiplications.
std::string sourceOf(const gpu::Kernel& kernel, std::string_view name);

/// NVRTC, which needs no GPU.
class Compiler {
public:
    /// Throws an Error if it is not installed.
    Compiler();
    ~Compiler();

    /// All but the source and target that decides what compile() gives.
    std::string fingerprint() const;
    /// "sm_90" for architecture 90. A GPU that NVRTC does not list gets the PTX of the nearest older one, such as
    /// "compute_90", which the driver compiles further. Throws an Error if there is none.
    std::string targetFor(int architecture) const;
    /// Machine code or PTX, as the target says. Safe from any thread.
    std::string compile(const std::string& source, const std::string& target) const;

private:
    struct Api;
    std::unique_ptr<const Api> m_api;
};

}  // namespace kerf::cuda
