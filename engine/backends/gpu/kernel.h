#pragma once

#include <string>
#include <vector>

#include "engine/backends/gpu/expression.h"

namespace kerf::gpu {

/// A kernel in the part of C that CUDA and OpenCL share. Its body uses the pointers b0, b1, ... and the numbers n0, n1,
/// ... of type Index. Each device supplies these, and a prelude that defines:
///   the types i8 to u64, f32 and f64; GLOBAL, SHARED, FUNCTION, ALIGNED(bytes), UNROLL and INFINITY;
///   GROUP_SIZE, GROUP and THREAD; floatOfBits(), bitsOfFloat(), fromHalf() and toHalf();
///   EXCHANGE(result, value, distance, scratch), which gets `value` from thread THREAD ^ distance.
/// No name from a net ever stands in the text.
struct Kernel {
    std::string body;
    std::vector<Pointer> pointers;
    Ints numbers;
    int64_t groups = 0;
    std::string_view indexType = "i32";
};

/// What follows a device's prelude.
extern const std::string_view commonPrelude;

/// Stores `expression` in `target`, which has its dims, or else 1 along its row axes. `groupSize` is a power of two.
Kernel writeKernel(const Expression& expression, const View& target, int groupSize);

}  // namespace kerf::gpu
