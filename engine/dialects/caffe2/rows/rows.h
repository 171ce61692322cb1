#pragma once

#include <span>

#include "engine/ir/lowering/compose.h"
#include "engine/ir/lowering/node_reader.h"
#include "engine/ir/ops/indexing.h"
#include "engine/ir/ops/pool.h"

/// The meanings of Caffe2's ops, one family a file, and the parts that several families share.
/// In a signature, the names W, bias, scale, mean, variance, slope, table and anchors tell the reader that an input is
/// a weight, and indices, lengths and im_info that it is data.
namespace kerf::caffe2 {

using Rows = std::span<const OpDefinition>;

Rows controlRows();
Rows detectionRows();
Rows elementwiseRows();
Rows featureRows();
Rows fillRows();
Rows layerRows();
Rows lookupRows();
Rows normalizationRows();
Rows quantizedRows();
Rows recurrentRows();
Rows reductionRows();
Rows segmentRows();
Rows shapeRows();
Rows trainingRows();

/// `x` in the type that arithmetic on it is done in. Caffe2's float16 kernels compute in float32 and round once.
Wire inComputeType(const Wire& x);
/// Whether the op's `order` is NHWC.
bool isChannelsLast(const AttributeReader& op);
int channelAxis(const AttributeReader& op, int rank);
/// From the op's order to NCHW, and back.
Wire toChannelsFirst(const AttributeReader& op, const Wire& x);
Wire fromChannelsFirst(const AttributeReader& op, const Wire& y);
/// The axis that an attribute names, which may equal the rank.
int splitAxis(const AttributeReader& op, std::string_view name, int rank, int64_t fallback = 1);
/// The `axis` of Concat and Split, which is else that of the channels in a 4-D tensor.
int64_t joinAxis(const AttributeReader& op);
/// The value of an integer scalar that decides a shape; a fresh symbol where only data can tell.
Dim sizeFrom(const Wire& scalar, std::optional<int64_t> bound = {});
/// One more than the largest id, or 0 where there is none.
Dim countOf(const Wire& ids);
/// A vector with an element for each row of `x`, shaped to broadcast over the rest.
Wire perRow(const Wire& vector, const Wire& x);
/// `count` rows like those of `x`, full of one value.
Wire rowsLike(const Wire& x, const Dim& count, const Wire& value);
Wire zeroRows(const Wire& x, const Dim& count);
/// The first two dims as one.
Wire mergedRows(const Wire& x);
/// Divides each row by its count, unless that is 0.
Wire meanFrom(const Wire& sums, const Wire& counts);
/// The axis of `a` at which legacy broadcasting lines `b` up, by `axis` or `axis_str`.
int64_t broadcastAxis(const AttributeReader& op, const Wire& a, const Wire& b);
/// The second input of a binary op, lined up with the first as `broadcast` and `axis` say.
Wire broadcastOperand(const AttributeReader& op, const Wire& a, const Wire& b);

/// `target` with row indices[i] replaced by, or combined with, row i of `rows`.
Wire scatterRows(const Wire& target, const Wire& indices, const Wire& rows,
                 Scatter::Combine combine = Scatter::Combine::Replace);

/// For `count` elements in segments of the given lengths: the segment of each, and its place there. Both are int64.
struct Segments {
    Wire ids;
    Wire places;
};
Segments segmentsOf(const Wire& lengths, const Dim& count);

/// What the Int8 ops share with the float ones. The bias may be no tensor.
Wire convolve(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias);
Wire convolveTransposed(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias);
Wire pool(const NodeReader& op, const Wire& x, Pool::Kind kind);
/// How many elements each window of a pool over `x` spans.
Dim windowVolume(const NodeReader& op, const Wire& x);
Wire fullyConnect(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias,
                  bool weightIsTransposed = false);
Wire softmaxOfRows(const NodeReader& op, const Wire& x);
Wire resizeNearest(const NodeReader& op, const Wire& x);
Wire alignRegions(const NodeReader& op, const Wire& x, const Wire& regions, int64_t weightSteps = 0);
Wire shuffleChannels(const NodeReader& op, const Wire& x);
void lowerConcat(NodeReader& op);
void lowerConcatAlong(NodeReader& op, int64_t axis);
void lowerFlatten(NodeReader& op);
void lowerReshape(NodeReader& op);
void lowerSlice(NodeReader& op);
void lowerTranspose(NodeReader& op);

/// Types for the inputs of a convolution or FC op that are unknown. Weights are `weights`, and the bias is `bias`.
void assumeConv(Assumptions& op, bool transposed, DType weights, DType bias);
void assumeFullyConnected(Assumptions& op, bool weightIsTransposed, DType weights, DType bias);
/// Every input after the first has one element a channel.
void assumePerChannel(Assumptions& op);
/// All inputs have the type of whichever input or output is known.
void assumeAllAlike(Assumptions& op);

}  // namespace kerf::caffe2
