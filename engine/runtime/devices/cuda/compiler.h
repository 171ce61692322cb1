#pragma once

#include <memory>

#include "engine/runtime/devices/gpu/kernel.h"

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

    /// All but the source and architecture that decides what compile() gives.
    std::string fingerprint() const;
    /// Machine code for `architecture`, such as 90. Safe from any thread.
    std::string compile(const std::string& source, int architecture) const;

private:
    struct Api;
    std::unique_ptr<const Api> m_api;
};

}  // namespace kerf::cuda
