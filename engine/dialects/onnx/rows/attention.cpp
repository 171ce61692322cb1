#include "engine/dialects/onnx/rows/attention.h"

#include <array>

namespace kerf::onnx {
namespace {

/// Repeats each head of keys or values for the query heads that share it.
Wire shareHeads(const Wire& x, const Dim& heads) {
    if (x.dim(1) == heads || x.dim(1) == 1) return x;
    const Wire repeated = expand(unsqueeze(x, {2}), {heads / x.dim(1), 1, 1});
    return reshape(repeated, {x.dim(0), heads, x.dim(2), x.dim(3)});
}

/// All that hides keys from queries, as numbers to add to the scores. It is no tensor where nothing does.
Wire biasOf(const NodeReader& op, const Wire& scores) {
    const Dim& queries = scores.dim(2);
    const Dim& keys = scores.dim(3);
    Wire bias;
    const auto allow = [&](const Wire& isAllowed) {
        bias = where(isAllowed, bias ? bias : scalarLike(scores, 0), scalarLike(scores, -infinity));
    };
    if (const Wire mask = op.optionalInput(3)) {
        mask.dtype() == DType::Bool ? allow(mask) : void(bias = cast(mask, scores.dtype()));
        if (isLess(bias.dim(-1), keys).value_or(false)) bias = padAxis(bias, -1, 0, keys - bias.dim(-1), -infinity);
    }
    const int64_t left = op.integer("left_window_size", -1);
    const int64_t right = op.integer("right_window_size", -1);
    const bool isCausal = op.flag("is_causal");
    if (isCausal || left >= 0 || right >= 0) {
        const Wire offset = op.hasInput(6) ? op.input(6) - dimScalar(op.builder(), queries)
                                           : dimScalar(op.builder(), op.hasInput(4) ? op.input(4).dim(2) : 0);
        const Wire distances = keyDistances(queries, keys, offset);
        if (left >= 0) allow(apply(Fn::LessOrEqual, distances, double(left)));
        if (isCausal || right >= 0) allow(apply(Fn::LessOrEqual, -distances, isCausal ? 0 : double(right)));
    }
    if (op.hasInput(6)) allow(isKeyWithin(keys, op.input(6)));
    return bias;
}

void lowerAttention(NodeReader& op) {
    ignore(op, {"q_num_heads", "kv_num_heads"});
    const bool isMerged = op.input(0).rank() == 3;
    const auto heads = [&](int index, std::string_view count) {
        const Wire x = isMerged ? splitHeads(op.input(index), op.integer(count)) : op.input(index);
        requireRank(x, 4, inputName(*op.node().row, index));
        return index > 0 && op.hasInput(index + 3) ? concat({op.input(index + 3), x}, 2) : x;
    };
    const Wire q = heads(0, "q_num_heads");
    const Wire k = heads(1, "kv_num_heads");
    const Wire v = heads(2, "kv_num_heads");
    const Wire products = attentionScores(widened(q), widened(k), op.real("scale", 0));
    const Wire scores = softcapped(op, products);
    const Wire bias = biasOf(op, scores);
    const Wire biased = bias ? scores + bias : scores;
    Wire weights = softmax(widenedFor(biased, dtypeAttribute(op, "softmax_precision", biased.dtype())), -1);
    if (bias) {
        const Wire seesNothing = apply(Fn::Equal, reduce(Reduce::Kind::Max, bias, {-1}, true), -infinity);
        weights = where(seesNothing, scalarLike(weights, 0), weights);
    }
    const Wire y = weighValues(weights, cast(v, weights.dtype()));
    op.setOutputs({cast(isMerged ? mergeHeads(y) : y, q.dtype()), k, v});
    const int64_t stage = op.integer("qk_matmul_output_mode", 0);
    if (!op.hasOutput(3)) return;
    require(stage >= 0 && stage <= 3, "qk_matmul_output_mode is {}", stage);
    op.setOutput(3, cast(std::array{products, scores, biased, weights}[stage], q.dtype()));
}

void lowerRotaryEmbedding(NodeReader& op) {
    const auto angles = [&](int index) {
        return op.hasInput(3) ? gather(op.input(index), op.input(3), 0) : op.input(index);
    };
    const Wire cos = angles(1);
    lowerRotary(op, cos, angles(2));
}

constexpr OpDefinition rows[] = {
    {"Attention", OpKind::Layer,
     "Q, K, V, attn_mask, past_key, past_value, nonpad_kv_seqlen -> Y, present_key, present_value, qk_matmul_output",
     "Scaled dot-product attention.", lowerAttention},
    {"RotaryEmbedding", OpKind::Math, "X, cos_cache, sin_cache, position_ids -> Y",
     "Turns pairs of elements by their position's angles.", lowerRotaryEmbedding},
};

}  // namespace

Wire splitHeads(const Wire& x, int64_t heads) {
    requireRank(x, 3, "an input with merged heads");
    require(heads > 0, "it has {} heads", heads);
    return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Wire mergeHeads(const Wire& x) {
    return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Wire attentionScores(const Wire& q, const Wire& k, float scale) {
    const Wire products = matMul(q, shareHeads(k, q.dim(1)), false, true);
    return scale != 0 ? products * scale : products / apply(Fn::Sqrt, dimScalar(q.builder(), q.dim(3), q.dtype()));
}

Wire softcapped(const NodeReader& op, const Wire& scores) {
    const float softcap = op.real("softcap", 0);
    return softcap > 0 ? apply(Fn::Tanh, scores / softcap) * softcap : scores;
}

Wire weighValues(const Wire& weights, const Wire& v) { return matMul(weights, shareHeads(v, weights.dim(1))); }

Wire keyDistances(const Dim& queries, const Dim& keys, const Wire& offset) {
    Builder& builder = offset.builder();
    return reshape(cast(offset, DType::Int64), {-1, 1, 1, 1}) + unsqueeze(iota(builder, queries), {1}) -
           iota(builder, keys);
}

Wire isKeyWithin(const Dim& keys, const Wire& lengths) {
    return apply(Fn::Less, iota(lengths.builder(), keys), reshape(cast(lengths, DType::Int64), {-1, 1, 1, 1}));
}

Wire rotate(const Wire& x, const Wire& cos, const Wire& sin, bool interleaved) {
    const Dim& pairs = cos.dim(-1);
    const Wire c = cast(unsqueeze(cos, {1}), x.dtype());
    const Wire s = cast(unsqueeze(sin, {1}), x.dtype());
    const Wire a = narrow(x, 3, 0, pairs, interleaved ? 2 : 1);
    const Wire b = narrow(x, 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);
    const Ints axis{interleaved ? 4 : 3};
    const Wire turned = concat({unsqueeze(a * c - b * s, axis), unsqueeze(a * s + b * c, axis)}, axis[0]);
    const Wire front = reshape(turned, joined({dimsOf(x, 0, 3), {pairs * 2}}));
    return x.dim(3) == pairs * 2 ? front : concat({front, narrow(x, 3, pairs * 2, x.dim(3) - pairs * 2)}, 3);
}

void lowerRotary(NodeReader& op, const Wire& cos, const Wire& sin) {
    const Wire x = widened(op.input(0));
    const int64_t stated = op.integer("num_heads", 0);
    const Wire heads = x.rank() == 4 ? x : splitHeads(x, stated > 0 ? stated : (x.dim(-1) / (cos.dim(-1) * 2)).value());
    const int64_t turned = op.integer("rotary_embedding_dim", 0);
    const auto used = [&](const Wire& angles) { return turned > 0 ? narrow(angles, -1, 0, turned / 2) : angles; };
    const Wire y = rotate(heads, used(cos), used(sin), op.flag("interleaved"));
    op.setOutput(cast(x.rank() == 4 ? y : mergeHeads(y), op.input(0).dtype()));
}

Rows attentionRows() { return rows; }

}  // namespace kerf::onnx
