#include "engine/dialects/onnx/rows/rows.h"

namespace kerf::onnx {
namespace {

template <Fn fn>
Wire biasThen(const NodeReader& op, const Wire& x) {
    return apply(fn, scaleAndShift(x, {}, op.optionalInput(1)));
}

Wire biasAdd(const NodeReader& op, const Wire& x) { return x + widened(op.input(1)) + widened(op.input(2)); }

Wire biasSplitGelu(const NodeReader& op, const Wire& x) {
    const Wires halves = split(scaleAndShift(x, {}, op.input(1)), -1, Shape(2, x.dim(-1) / 2));
    return halves[0] * apply(Fn::Gelu, halves[1]);
}

Wire quickGelu(const NodeReader& op, const Wire& x) { return x * apply(Fn::Sigmoid, x * op.real("alpha", 1.702F)); }

template <bool centered>
void lowerSkipLayerNorm(NodeReader& op) {
    const Wire sum = scaleAndShift(widened(op.input(0)), {}, op.optionalInput(centered ? 4 : 3)) + widened(op.input(1));
    const float epsilon = op.real("epsilon", 1e-12F);
    const Wire y = layerNorm(sum, op.input(2), centered ? op.optionalInput(3) : Wire(), -1, epsilon, centered);
    op.setOutput(cast(y, op.input(0).dtype()));
    if (op.hasOutput(3)) op.setOutput(3, cast(sum, op.input(0).dtype()));
    if (!op.hasOutput(1) && !op.hasOutput(2)) return;
    const LayerStatistics statistics = layerStatistics(sum, -1, epsilon, centered);
    op.setOutput(1, cast(statistics.mean, DType::Float32));
    op.setOutput(2, cast(statistics.inverseDeviation, DType::Float32));
}

void lowerEmbedLayerNorm(NodeReader& op) {
    ignore(op, {"mask_index_type"});
    const Wire ids = op.input(0);
    requireRank(ids, 2, "input_ids");
    const Wire positions = op.hasInput(8) ? op.input(8) : iota(op.builder(), ids.dim(1));
    const auto embedded = [&](int table, const Wire& indices) { return widened(gather(op.input(table), indices, 0)); };
    Wire sum = embedded(2, ids);
    sum = sum + embedded(3, positions);
    if (op.hasInput(1) && op.hasInput(4)) sum = sum + embedded(4, op.input(1));
    const Wire lengths =
        op.hasInput(7) ? reduce(Reduce::Kind::Sum, cast(apply(Fn::Equal, op.input(7), 1), DType::Int32), {1}, false)
                       : filled(op.builder(), {ids.dim(0)}, 0, DType::Int32);
    const Wire y = layerNorm(sum, op.input(5), op.input(6), -1, op.real("epsilon", 1e-12F));
    op.setOutputs({cast(y, op.input(2).dtype()), lengths, cast(sum, op.input(2).dtype())});
}

void lowerGroupNorm(NodeReader& op) {
    const bool isChannelsLast = op.flag("channels_last", true);
    const Wire x = widened(isChannelsLast ? moveAxis(op.input(0), -1, 1) : op.input(0));
    const Wire normalized = reshape(normalizeGroups(x, op.integer("groups"), op.real("epsilon", 1e-5F)), x.shape());
    Wire y = scaleAndShift(normalized, perAxis(op.input(1), x, 1), perAxis(op.input(2), x, 1));
    if (op.flag("activation")) y = y * apply(Fn::Sigmoid, y);
    op.setOutput(cast(isChannelsLast ? moveAxis(y, 1, -1) : y, op.input(0).dtype()));
}

Wire activate(const NodeReader& op, const Wire& x, std::vector<float> parameters) {
    parameters.resize(2);
    switch (choice(op, "activation", {"Identity", "Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"})) {
    case 0: return x;
    case 1: return apply(Fn::Relu, x);
    case 2: return apply(Fn::Tanh, x);
    case 3: return apply(Fn::Sigmoid, x);
    case 4: return apply(Fn::PRelu, x, parameters[0]);
    case 5: return clip(x, parameters[0], parameters[1]);
    default: return clip(x * parameters[0] + parameters[1], 0, 1);
    }
}

void lowerFusedConv(NodeReader& op) {
    // Clipping gives the same before rounding and after it.
    const std::string kind = op.text("activation", "");
    const bool hasSeveralSteps = op.hasInput(3) || (kind != "Relu" && kind != "Clip");
    const Wire x = widenedIf(hasSeveralSteps, op.input(0));
    const Wire weight = widenedIf(hasSeveralSteps, op.input(1));
    const Wire y = convolution(op, x, weight, widenedIf(hasSeveralSteps, op.optionalInput(2)));
    const Wire sum = scaleAndShift(y, {}, op.optionalInput(3));
    op.setOutput(cast(activate(op, sum, op.reals("activation_params")), op.input(0).dtype()));
}

Wire fusedGemm(const NodeReader& op, const Wire& a) {
    const bool isLeaky = op.text("activation", "") == "LeakyRelu";
    return activate(op, gemmOf(op, a, widened(op.input(1))),
                    {op.real("activation_alpha", isLeaky ? 0.01F : 0.2F), op.real("activation_beta", 0.5F)});
}

void lowerFusedMatMul(NodeReader& op) {
    const float alpha = op.real("alpha", 1);
    const auto side = [&](int index, std::string_view movesBatch) {
        return widenedIf(alpha != 1, op.flag(movesBatch) ? moveAxis(op.input(index), 0, -2) : op.input(index));
    };
    const Wire a = side(0, "transBatchA");
    const Wire b = side(1, "transBatchB");
    const Wire product = matMul(a, b, op.flag("transA") && a.rank() > 1, op.flag("transB") && b.rank() > 1);
    op.setOutput(cast(product * alpha, op.input(0).dtype()));
}

void lowerCDist(NodeReader& op) {
    const Wire squares = squaredDistances(op.input(0), op.input(1));
    op.setOutput(choice(op, "metric", {"sqeuclidean", "euclidean"}) == 0 ? squares : apply(Fn::Sqrt, squares));
}

constexpr OpKind activation = OpKind::Activation;
constexpr OpKind normalization = OpKind::Normalization;

constexpr OpDefinition rows[] = {
    {"BiasAdd", OpKind::Math, "X, bias, skip -> Y", "X + bias + skip.", lowerWide<biasAdd>},
    {"BiasGelu", activation, "A, B -> C", "Gelu(A + B).", lowerWide<biasThen<Fn::Gelu>>},
    {"BiasSplitGelu", activation, "X, bias -> Y", "One half of X + bias times Gelu of the other.",
     lowerWide<biasSplitGelu>},
    {"CDist", OpKind::Math, "A, B -> C", "Distances between the rows of two matrices.", lowerCDist},
    {"EmbedLayerNormalization", OpKind::Lookup,
     "input_ids, segment_ids, word_embedding, position_embedding, segment_embedding, gamma, beta, mask, position_ids "
     "-> "
     "output, mask_index, embedding_sum",
     "BERT's embeddings, added and normalized.", lowerEmbedLayerNorm},
    {"FastGelu", activation, "X, bias -> Y", "The tanh form of Gelu(X + bias).", lowerWide<biasThen<Fn::GeluTanh>>},
    {"FusedConv", OpKind::Layer, "X, W, B, Z -> Y", "Convolution, an addition and an activation.", lowerFusedConv},
    {"FusedGemm", OpKind::Layer, "A, B, C -> Y", "Gemm and an activation.", lowerWide<fusedGemm>},
    {"FusedMatMul", OpKind::Layer, "A, B -> Y", "Scaled matrix product with transposes.", lowerFusedMatMul},
    {"Gelu", activation, "X -> Y", "x times the normal distribution function of x.", lowerUnary<Fn::Gelu>},
    {"GroupNorm", normalization, "X, gamma, beta -> Y", "Normalizes groups of channels, perhaps with Swish.",
     lowerGroupNorm},
    {"QuickGelu", activation, "X -> Y", "x * sigmoid(alpha * x).", lowerWide<quickGelu>},
    {"SkipLayerNormalization", normalization,
     "input, skip, gamma, beta, bias -> output, mean, inv_std_var, input_skip_bias_sum",
     "A residual addition and LayerNormalization.", lowerSkipLayerNorm<true>},
    {"SkipSimplifiedLayerNormalization", normalization,
     "input, skip, gamma, bias -> output, mean, inv_std_var, input_skip_bias_sum",
     "A residual addition and RMSNormalization.", lowerSkipLayerNorm<false>},
};

}  // namespace

Wire squaredDistances(const Wire& a, const Wire& b) {
    requireRank(a, 2, "the first matrix");
    requireRank(b, 2, "the second matrix");
    // In Float64, since the terms nearly cancel for rows that are close.
    const Wire left = cast(a, DType::Float64);
    const Wire right = cast(b, DType::Float64);
    const Wire lengths = reduce(Reduce::Kind::Sum, left * left, {1}, true);
    const Wire sums = lengths + reduce(Reduce::Kind::Sum, right * right, {1}, false);
    return cast(apply(Fn::Relu, sums - matMul(left, right, false, true) * 2), a.dtype());
}

Rows fusedRows() { return rows; }

}  // namespace kerf::onnx
