#pragma once

#include "engine/backends/gpu/expression.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/normalize.h"
#include "engine/ir/ops/reduce.h"

/// Ops whose elements each look up several of their inputs', or ones that data decides. They read from memory.
/// `dims` are those of the result.
namespace kerf::gpu {

Expression gather(const Gather& op, const View& data, const View& indices, const Ints& dims, const FaultRecord& fault);
/// With no filler, it pads with zeros.
Expression pad(const Pad& op, const View& x, const std::optional<View>& filler, const Ints& dims);
Expression argReduce(const ArgReduce& op, const View& x, const Ints& dims);
Expression lrn(const Lrn& op, const View& x);
/// a [batch..., m, k] times b [batch..., k, n], for the types that no library multiplies.
Expression matrixProduct(const View& a, const View& b);

/// ResizeTaps in device memory, as [outputs, width].
struct AxisTaps {
    int axis;
    View positions;
    std::optional<View> weights;
};
Expression resample(const View& x, std::span<const AxisTaps> axes, const Ints& dims);

/// Prefix sums take two kernels: first the totals of blocks of lengths, then where each segment starts. The starts end
/// with the sum of all, which must be `total`; a negative length is a fault too.
Expression blockTotals(const View& lengths);
Expression segmentStarts(const View& lengths, const View& totals, int64_t total, const FaultRecord& fault);
/// `table` is [rows, width].
Expression segmentSum(const View& table, const View& indices, const View& starts, const std::optional<View>& weights,
                      const FaultRecord& fault);

/// Text that adds a * b to `sum`.
std::string multiplyAdd(DType type, const std::string& sum, const std::string& a, const std::string& b);

}  // namespace kerf::gpu
