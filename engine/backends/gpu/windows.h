#pragma once

#include "engine/backends/gpu/expression.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/pool.h"

/// Ops that slide a window over x [N, C, spatial...]. `dims` are those of the result. Bias is left to the caller.
namespace kerf::gpu {

Expression pool(const Pool& op, const View& x, const Ints& dims);
Expression convolve(const Conv& op, const View& x, const View& weight, const Ints& dims);
Expression convolveTransposed(const ConvTranspose& op, const View& x, const View& weight, const Ints& dims);
/// The elements under each window, as [N, output..., groups, kernel..., C / groups], which turn a convolution into a
/// matrix product. It is a mere load where no window reaches into the padding.
Expression unfold(const Conv& op, const View& x);

}  // namespace kerf::gpu
