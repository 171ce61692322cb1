// Compiles code once for each instruction set, with Highway, so that one binary runs anywhere.
//
// Plain loops only need vectorized(). A file that uses Highway's own operations defines HWY_TARGET_INCLUDE as its own
// path before it includes this. It is then read again for each set, and so is this header, which has no include guard.

// Each set costs build time. SSSE3 is rare, and SVE's vectors cannot be put in arrays.
#define KERF_UNUSED_TARGETS (HWY_SSSE3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#ifndef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/ir/ops/kernels/simd.h"
// The compiler vectorizes plain loops for SSE2 anyway. Highway's operations would be scalar there.
#define HWY_DISABLED_TARGETS (KERF_UNUSED_TARGETS | HWY_SSE4)
#elif !defined(HWY_DISABLED_TARGETS)
#define HWY_DISABLED_TARGETS KERF_UNUSED_TARGETS
#endif
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "engine/base/platform/system.h"

HWY_BEFORE_NAMESPACE();
namespace kerf::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Kernel>
HWY_FLATTEN auto runInlined(const Kernel& kernel) {
    // A local copy, or the compiler must reload its captures after every store that might alias them.
    return Kernel(kernel)();
}

}  // namespace kerf::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerf {

inline const platform::VectorIsa vectorIsa = platform::bestVectorIsa();

/// `wider` is in the order of VectorIsa, after the baseline. Null stands for a set that was not compiled.
template <class Function>
Function bestVersion(Function baseline, const std::type_identity_t<Function> (&wider)[3]) {
    for (int i = 2; i >= 0; --i) {
        if (wider[i] && i < int(vectorIsa)) return wider[i];
    }
    return baseline;
}

/// As HWY_DYNAMIC_DISPATCH, which needs libhwy. Debian has no static one for the `server` preset.
#define KERF_DISPATCH(function)                 \
    bestVersion(&HWY_STATIC_DISPATCH(function), \
                {HWY_CHOOSE_SSE4(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_AVX3(function)})

/// Calls `kernel`, with its loops vectorized by the compiler for this processor.
template <class Kernel>
auto vectorized(const Kernel& kernel) {
    return KERF_DISPATCH(runInlined<Kernel>)(kernel);
}

}  // namespace kerf
#endif
