#pragma once

#include "engine/ir/lowering/builder.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/ir/ops/reduce.h"

/// The words that dialect rows are written in. Axes may be negative. Steps that would change nothing add no op.
namespace kerf {

/// `role` names the tensor for the user, as in "the mask".
void requireRank(const Wire& x, int rank, std::string_view role);
/// The dims in [first, end).
Shape dimsOf(const Shape& shape, int first, int end);
Shape dimsOf(const Wire& x, int first, int end);
Shape joined(std::initializer_list<Shape> parts);
/// The only element of a tensor that gives an axis, a position or the like.
int64_t integerIn(const Tensor& tensor);
/// A size for which a row adds ops one by one, such as the steps of a sequence. An Error where it is unknown or huge.
int64_t unrolledCount(const Dim& count, std::string_view what);
/// The inputs of a convolution. The bias may be no tensor.
Wires withBias(const Wire& x, const Wire& weight, const Wire& bias);

Wire apply(Fn fn, const Wire& x);
Wire apply(Fn fn, const Wire& a, const Wire& b);
/// The number takes the type of the tensor, here and in the operators below.
Wire apply(Fn fn, const Wire& a, double b);
Wire scalarLike(const Wire& x, double value);
Wire where(const Wire& condition, const Wire& a, const Wire& b);
Wire isAbove(const Wire& x, double threshold);
Wire clip(const Wire& x, double low, double high);
Wire cast(const Wire& x, DType to);

Wire operator+(const Wire& a, const Wire& b);
Wire operator-(const Wire& a, const Wire& b);
Wire operator*(const Wire& a, const Wire& b);
Wire operator/(const Wire& a, const Wire& b);
Wire operator+(const Wire& a, double b);
Wire operator-(const Wire& a, double b);
Wire operator*(const Wire& a, double b);
Wire operator/(const Wire& a, double b);
Wire operator-(double a, const Wire& b);
Wire operator/(double a, const Wire& b);
Wire operator-(const Wire& a);

/// One dim may be -1, for whatever is left. A 0 means 0.
Wire reshape(const Wire& x, Shape shape);
/// To [dims before axis, dims from axis on]. The axis may equal the rank.
Wire flatten(const Wire& x, int64_t axis);
Wire squeeze(const Wire& x, const Ints& axes);
/// The axes are positions in the result.
Wire unsqueeze(const Wire& x, const Ints& axes);
/// Reshapes a vector so that it broadcasts along `axis` of a tensor of `rank`.
Wire alongAxis(const Wire& vector, int64_t axis, int rank);
Wire transpose(const Wire& x, const Ints& perm);
/// As NumPy's transpose, which reverses the axes where `perm` is empty.
Wire transposeOrReverse(const Wire& x, Ints perm);
/// Moves one axis and keeps the order of the others: moveAxis(x, -1, 1) turns NHWC into NCHW.
Wire moveAxis(const Wire& x, int64_t from, int64_t to);
/// `size` elements from `start`, which must lie inside.
Wire narrow(const Wire& x, int64_t axis, const Dim& start, const Dim& size, int64_t step = 1);
/// The slice at one position along an axis, which is dropped.
Wire select(const Wire& x, int64_t axis, const Dim& position);
Wires split(const Wire& x, int64_t axis, const Shape& sizes);
Wire concat(const Wires& parts, int64_t axis);
/// Broadcasts both ways, as ONNX's Expand does.
Wire expand(const Wire& x, const Shape& shape);
Wire tile(const Wire& x, const Shape& repeats);
Wire gather(const Wire& x, const Wire& indices, int64_t axis);
/// The int64 positions at which a vector is not zero.
Wire positionsOf(const Wire& flags);
/// Reverses the first lengths[example] steps of each example.
Wire reverseSequences(const Wire& x, const Wire& lengths, int64_t timeAxis, int64_t batchAxis);

Wire filled(Builder& builder, const Shape& shape, double value, DType dtype);
/// An int64 vector.
Wire dimValues(Builder& builder, const Shape& values);
Wire dimScalar(Builder& builder, const Dim& value, DType dtype = DType::Int64);
Wire iota(Builder& builder, const Dim& count);

Wire reduce(Reduce::Kind kind, const Wire& x, const Ints& axes, bool keepDims);
/// The axes first, first + 1, ..., end - 1.
Ints axisRange(int64_t first, int64_t end);
Wire softmax(const Wire& x, int64_t axis, bool log = false);
/// As NumPy's matmul, vectors included.
Wire matMul(const Wire& a, const Wire& b, bool transposeA = false, bool transposeB = false);

struct Moments {
    Wire mean, variance;
};
/// The reduced axes stay as dims of 1.
Moments momentsOf(const Wire& x, const Ints& axes);
/// From [N, C, ...] to [N, groups, rest].
Wire groupChannels(const Wire& x, const Dim& groups);
/// Normalizes each group of channels in each example, and gives the shape that groupChannels() does.
Wire normalizeGroups(const Wire& x, const Dim& groups, float epsilon);

struct BatchNormParameters {
    Wire scale, bias, mean, variance;
    double epsilon;
};
/// As x * a + b along `axis`. Constant parameters give constant a and b, which devices fold into a convolution.
Wire batchNorm(const Wire& x, const BatchNormParameters& parameters, int64_t axis = 1);

/// (q - zeroPoint) * scale, in the type of `scale`. Both broadcast; zeroPoint may be no tensor.
Wire dequantize(const Wire& q, const Wire& scale, const Wire& zeroPoint);
/// round(x / scale) + zeroPoint, saturated to `to`.
Wire quantize(const Wire& x, const Wire& scale, const Wire& zeroPoint, DType to);

}  // namespace kerf
