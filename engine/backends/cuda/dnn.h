#pragma once

#include "engine/backends/cuda/tuner.h"

namespace kerf::cuda {

/// Convolution, average pooling and local response normalization on cuDNN. Each gives null for what cuDNN does not do.
class Dnn {
public:
    /// Throws an Error if it is not installed.
    Dnn();
    ~Dnn();

    std::string version() const;
    gpu::CommandPtr convolution(const gpu::Convolution& convolution, bool channelsLast, const Context& context,
                                Tuner& tuner);
    gpu::CommandPtr pool(const Pool& op, const gpu::View& x, const gpu::View& y, const Context& context, Tuner& tuner);
    gpu::CommandPtr lrn(const Lrn& op, const gpu::View& x, const gpu::View& y, const Context& context, Tuner& tuner);

    struct Api;

private:
    /// Makes the handle on first use, since that takes long.
    const Api& start(const Context& context);

    std::unique_ptr<Api> m_api;
};

}  // namespace kerf::cuda
