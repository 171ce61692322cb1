#pragma once

#include "engine/ir/ops/elementwise.h"

namespace kerf {

/// out[i] = fn(a[i]) or fn(a[i], b[i]), for exp, log, erf and the like, to within 4 units in the last place. `out` may
/// be `a` or `b`. False for a function that has no vector form here.
bool applyVectorMath(Fn fn, const float* a, const float* b, float* out, int64_t count);

}  // namespace kerf
