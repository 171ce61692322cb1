#include "engine/dialects/onnx/rows/attention.h"
#include "engine/ir/ops/indexing.h"

namespace kerf::onnx {
namespace {

void requireUnset(const NodeReader& op, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) require(op.integer(name, 0) <= 0, "Kerf does not support its {}", name);
}

/// A mask is a length for each example, perhaps followed by a start for each; or else a number for each key.
Wire isKeyShown(const Wire& mask, const Wire& scores) {
    const Dim& batch = scores.dim(0);
    const Dim& keys = scores.dim(3);
    require(mask.rank() >= 1 && mask.rank() <= 3, "Kerf does not support the mask {}", mask.type());
    if (mask.rank() > 1) return unsqueeze(isAbove(mask, 0), mask.rank() == 2 ? Ints{1, 2} : Ints{1});
    if (mask.dim(0) != batch * 2) return isKeyWithin(keys, reshape(mask, {batch}));
    const Wires ends = split(mask, 0, {batch, batch});
    return apply(Fn::And, isKeyWithin(keys, ends[0]), apply(Fn::Not, isKeyWithin(keys, ends[1])));
}

struct Heads {
    Wire q, k, v;
    Dim past = 0;

    void prepend(const Wire& pastKeys, const Wire& pastValues) {
        past = pastKeys.dim(2);
        k = concat({cast(pastKeys, k.dtype()), k}, 2);
        v = concat({cast(pastValues, v.dtype()), v}, 2);
    }

    /// A single query sees all keys, also those that came as inputs rather than as the past.
    Wire isKeyAhead() const {
        const Dim firstPosition = past + k.dim(2) * max(2 - q.dim(2), 0);
        return apply(Fn::Less, keyDistances(q.dim(2), k.dim(2), dimScalar(q.builder(), firstPosition)), 0);
    }

    /// The mask and bias may be no tensor.
    Wire attend(const NodeReader& op, const Wire& mask, const Wire& bias) const {
        Wire scores = scaleAndShift(attentionScores(q, k, op.real("scale", 0)), {}, bias);
        const float hidden = op.real("mask_filter_value", -10000);
        if (mask) scores = scores + where(isKeyShown(mask, scores), scalarLike(scores, 0), scalarLike(scores, hidden));
        if (op.flag("unidirectional")) {
            scores = where(isKeyAhead(), scalarLike(scores, -infinity), scores);
        }
        return mergeHeads(weighValues(softmax(scores, -1), v));
    }
};

/// `projected` holds the queries, keys and values side by side.
void lowerPackedAttention(NodeReader& op, const Wire& projected, const Wire& mask, const Wire& past, const Wire& bias,
                          DType to) {
    requireUnset(op, {"do_rotary", "past_present_share_buffer"});
    ignore(op, {"rotary_embedding_dim"});
    Shape sizes = toShape(op.integers("qkv_hidden_sizes"));
    if (sizes.size() != 3) sizes.assign(3, projected.dim(2) / 3);
    const Wires parts = split(projected, 2, sizes);
    const int64_t count = op.integer("num_heads");
    Heads heads{splitHeads(parts[0], count), splitHeads(parts[1], count), splitHeads(parts[2], count)};
    if (past) heads.prepend(select(past, 0, 0), select(past, 0, 1));
    op.setOutput(cast(heads.attend(op, mask, bias), to));
    if (op.hasOutput(1)) op.setOutput(1, cast(concat({unsqueeze(heads.k, {0}), unsqueeze(heads.v, {0})}, 0), to));
}

void lowerAttention(NodeReader& op) {
    const Wire projected = scaleAndShift(matMul(widened(op.input(0)), widened(op.input(1))), {}, op.optionalInput(2));
    lowerPackedAttention(op, projected, op.optionalInput(3), op.optionalInput(4), op.optionalInput(5),
                         op.input(0).dtype());
}

void lowerQAttention(NodeReader& op) {
    const Wire sums =
        cast(integerProduct(op.input(0), op.optionalInput(6), op.input(1), op.optionalInput(7)), DType::Float32);
    const Wire scale = reshape(widened(op.input(3)), {}) * perColumn(widened(op.input(4)), sums);
    const Wire projected = scaleAndShift(sums, scale, op.input(2));
    lowerPackedAttention(op, projected, op.optionalInput(5), op.optionalInput(8), {}, op.input(2).dtype());
}

void lowerMultiHeadAttention(NodeReader& op) {
    requireAbsent(op, {8, 9});
    const int64_t count = op.integer("num_heads");
    Dim biasStart = 0;
    const auto part = [&](int index) {
        const Wire x = widened(op.input(index));
        // Keys and values that come in heads were kept from an earlier step, and have their bias already.
        if (index > 0 && x.rank() == 4) return x;
        const Wire bias = op.hasInput(3) ? narrow(op.input(3), 0, biasStart, x.dim(-1)) : Wire();
        biasStart = biasStart + x.dim(-1);
        return splitHeads(scaleAndShift(x, {}, bias), count);
    };
    Heads heads{part(0), part(1), part(2)};
    if (op.hasInput(6)) heads.prepend(op.input(6), op.input(7));
    const DType to = op.input(0).dtype();
    op.setOutputs(
        {cast(heads.attend(op, op.optionalInput(4), op.optionalInput(5)), to), cast(heads.k, to), cast(heads.v, to)});
}

/// A cache of `length` steps: the first starts[example] steps of `past`, then `fresh`, then zeros.
Wire extendCache(const Wire& past, const Wire& fresh, const Wire& starts, const Dim& length) {
    Builder& builder = fresh.builder();
    Wire cache = filled(builder, {fresh.dim(0), fresh.dim(1), length, fresh.dim(3)}, 0, fresh.dtype());
    if (past) {
        const Wire isKept = moveAxis(isKeyWithin(length, starts), 3, 2);
        cache = where(isKept, padAxis(cast(past, fresh.dtype()), 2, 0, length - past.dim(2)), scalarLike(fresh, 0));
    }
    return builder.add(Scatter{2}, {cache, keyDistances(fresh.dim(2), 1, starts), fresh});
}

/// The position of each step, as [batch, steps].
Wire rotaryPositions(const NodeReader& op, const Wire& starts, const Dim& steps) {
    Builder& builder = op.builder();
    if (!op.hasInput(9)) return unsqueeze(starts, {1}) + iota(builder, steps);
    // A first prompt counts on from the first id in every example, and may be given that one alone.
    const Wire ids = reshape(op.input(9), {-1});
    const Wire isFirstPrompt = apply(Fn::Equal, scalarInput(op, 6, 0, DType::Int64), dimScalar(builder, steps));
    const Wire places = reshape(iota(builder, starts.dim(0) * steps), {starts.dim(0), steps});
    const Wire zero = scalarLike(places, 0);
    const Wire given = gather(ids, where(isFirstPrompt, zero, places), 0);
    return given + where(isFirstPrompt, iota(builder, steps), zero);
}

void lowerGroupQueryAttention(NodeReader& op) {
    requireAbsent(op, {11, 12, 13, 14, 15, 16});
    requireUnset(op, {"smooth_softmax", "qk_output"});
    const int64_t queryHeads = op.integer("num_heads");
    const int64_t keyHeads = op.integer("kv_num_heads");
    const Wire query = widened(op.input(0));
    Wires qkv = op.hasInput(1) ? Wires{splitHeads(query, queryHeads), splitHeads(widened(op.input(1)), keyHeads),
                                       splitHeads(widened(op.input(2)), keyHeads)}
                               : split(splitHeads(query, (Dim(keyHeads) * 2 + queryHeads).value()), 1,
                                       {queryHeads, keyHeads, keyHeads});
    const Dim& steps = query.dim(1);
    const Wire totals = reshape(cast(op.input(5), DType::Int64), {-1}) + 1;
    // A first prompt that is padded on the right starts at 0 too.
    const Wire starts = apply(Fn::Max, totals - dimScalar(op.builder(), steps), 0);
    const bool interleaved = op.flag("rotary_interleaved");
    if (op.flag("do_rotary")) {
        const Wire positions = rotaryPositions(op, starts, steps);
        const Wire cos = gather(op.input(7), positions, 0);
        const Wire sin = gather(op.input(8), positions, 0);
        for (const int i : {0, 1}) qkv[i] = rotate(qkv[i], cos, sin, interleaved);
    }
    const Dim length = max(inputDim(op, 6), op.hasInput(3) ? op.input(3).dim(2) : 0);
    const Wire k = extendCache(op.optionalInput(3), qkv[1], starts, length);
    const Wire v = extendCache(op.optionalInput(4), qkv[2], starts, length);

    Wire scores = softcapped(op, attentionScores(qkv[0], k, op.real("scale", 0)));
    if (const Wire bias = op.optionalInput(10)) scores = scores + padAxis(widened(bias), 3, 0, length - bias.dim(3));
    // The padding of a prompt sees what its last real step sees.
    const Wire distances = apply(Fn::Min, keyDistances(steps, length, starts), keyDistances(1, length, totals - 1));
    Wire isHidden = apply(Fn::Less, distances, 0);
    const int64_t window = op.integer("local_window_size", -1);
    require(window != 0, "its local_window_size is 0, which hides every key");
    if (window > 0) isHidden = apply(Fn::Or, isHidden, apply(Fn::LessOrEqual, -distances, double(-window)));
    const Wire y = mergeHeads(weighValues(softmax(where(isHidden, scalarLike(scores, -infinity), scores), -1), v));
    const DType to = op.input(0).dtype();
    op.setOutputs({cast(y, to), cast(k, to), cast(v, to)});
}

void lowerRotaryEmbedding(NodeReader& op) {
    requireUnset(op, {"is_packed_batching"});
    require(op.real("scale", 1) == 1, "Kerf does not support its scale");
    Wire positions = op.input(1);
    // A single number is the position of the first step.
    if (positions.rank() < 2) positions = reshape(positions, {1, 1}) + iota(op.builder(), op.input(0).dim(-2));
    const Wire cos = gather(op.input(2), positions, 0);
    lowerRotary(op, cos, gather(op.input(3), positions, 0));
}

constexpr OpKind layer = OpKind::Layer;

constexpr OpDefinition rows[] = {
    {"Attention", layer,
     "input, weights, bias, mask_index, past, attention_bias, past_sequence_length -> output, present",
     "Self-attention with its input projection.", lowerAttention},
    {"GroupQueryAttention", layer,
     "query, key, value, past_key, past_value, seqlens_k, total_sequence_length, cos_cache, sin_cache, position_ids, "
     "attention_bias, head_sink, k_scale, v_scale, q_norm_weight, k_norm_weight, query_seqlens -> output, present_key, "
     "present_value",
     "Causal attention with shared key heads and a cache.", lowerGroupQueryAttention},
    {"MultiHeadAttention", layer,
     "query, key, value, bias, key_padding_mask, attention_bias, past_key, past_value, past_sequence_length, "
     "cache_indirection -> output, present_key, present_value",
     "Attention on projected queries, keys and values.", lowerMultiHeadAttention},
    {"QAttention", layer,
     "input, weight, bias, input_scale, weight_scale, mask_index, input_zero_point, weight_zero_point, past -> output, "
     "present",
     "Self-attention with a quantized input projection.", lowerQAttention},
    {"RotaryEmbedding", OpKind::Math, "input, position_ids, cos_cache, sin_cache -> output",
     "Turns pairs of elements by their position's angles.", lowerRotaryEmbedding},
};

}  // namespace

Rows fusedAttentionRows() { return rows; }

}  // namespace kerf::onnx
