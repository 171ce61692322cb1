#pragma once

#include "engine/dialects/onnx/rows/rows.h"

/// The parts of attention, on tensors of [batch, heads, sequence, size].
namespace kerf::onnx {

/// From [batch, sequence, heads * size], and back.
Wire splitHeads(const Wire& x, int64_t heads);
Wire mergeHeads(const Wire& x);

/// Q K^T * scale. A scale of 0 means 1 / sqrt(size). Heads of `k` may be shared.
Wire attentionScores(const Wire& q, const Wire& k, float scale);
/// Limits the scores smoothly to the node's `softcap`, unless that is 0.
Wire softcapped(const NodeReader& op, const Wire& scores);
Wire weighValues(const Wire& weights, const Wire& v);

/// How far each key lies behind each query, as [batch or 1, 1, queries, keys]. `offset` is the position of the first
/// query: a scalar, or one for each example.
Wire keyDistances(const Dim& queries, const Dim& keys, const Wire& offset);
/// Whether each key is among the first lengths[example], as [batch, 1, 1, keys].
Wire isKeyWithin(const Dim& keys, const Wire& lengths);

/// Turns pairs among the first elements of each head by angles given as [batch or 1, sequence, pairs].
Wire rotate(const Wire& x, const Wire& cos, const Wire& sin, bool interleaved);
/// RotaryEmbedding with the node's attributes. The angles are given for each position.
void lowerRotary(NodeReader& op, const Wire& cos, const Wire& sin);

}  // namespace kerf::onnx
