#pragma once

#include <cmath>

/// Compiles a function, with all that it calls inlined, for each vector width; the loader picks the widest that the
/// processor has. One binary then runs anywhere.
#if defined(__x86_64__) && !defined(__clang__)
#define KERF_VECTORIZED __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), flatten))
// glibc has vector forms of these, but announces them only under -ffast-math, which would break NaN and infinity.
extern "C" {
__attribute__((simd("notinbranch"))) float expf(float) noexcept;
__attribute__((simd("notinbranch"))) float logf(float) noexcept;
__attribute__((simd("notinbranch"))) float powf(float, float) noexcept;
__attribute__((simd("notinbranch"))) float erff(float) noexcept;
__attribute__((simd("notinbranch"))) float tanhf(float) noexcept;
__attribute__((simd("notinbranch"))) float sinf(float) noexcept;
__attribute__((simd("notinbranch"))) float cosf(float) noexcept;
__attribute__((simd("notinbranch"))) float log1pf(float) noexcept;
__attribute__((simd("notinbranch"))) float expm1f(float) noexcept;
}
#else
#define KERF_VECTORIZED
#endif
