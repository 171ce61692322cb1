#pragma once

#include "engine/backends/opencl/queue.h"

namespace kerf::opencl {

/// CLBlast counts elements from the start of a buffer in an `int`. This many bytes of floats stay well within one.
constexpr int64_t maxBlasOffsetBytes = int64_t{4} << 30;

/// Matrix products through CLBlast. It must outlive its commands.
class Blas {
public:
    explicit Blas(const Queue& queue) : m_queue(queue) {}

    /// Null for a product whose operands reach further than CLBlast can count.
    gpu::CommandPtr product(const gpu::Product& product);

private:
    class Multiplication;

    void reserveScratch(int64_t bytes);

    const Queue& m_queue;
    BlasApi m_api;
    /// Where CLBlast pads and transposes large matrices. Products run one after another, so all share it.
    std::unique_ptr<gpu::Memory> m_scratch;
    int64_t m_scratchBytes = 0;
};

}  // namespace kerf::opencl
