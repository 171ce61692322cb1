#pragma once

#include "engine/backends/cuda/tuner.h"

namespace kerf::cuda {

/// Matrix products on cuBLAS.
class Blas {
public:
    /// Throws an Error if it is not installed.
    Blas();
    ~Blas();

    std::string version() const;
    gpu::CommandPtr product(const gpu::Product& product, const Context& context, Tuner& tuner);

    struct Api;

private:
    std::unique_ptr<Api> m_api;
};

}  // namespace kerf::cuda
