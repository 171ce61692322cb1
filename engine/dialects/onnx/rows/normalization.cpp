#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/normalize.h"

namespace kerf::onnx {
namespace {

Wire mean(const Wire& x, const Ints& axes) { return reduce(Reduce::Kind::Mean, x, axes, true); }

Wire meanSquare(const Wire& x, const Ints& axes) { return mean(x * x, axes); }

void lowerBatchNorm(NodeReader& op) {
    ignore(op, {"is_test"});
    // The data, the scale and bias, and the statistics may each have a type of their own.
    const Wire x = widenedFor(widenedFor(op.input(0), op.input(1).dtype()), op.input(3).dtype());
    const DType to = op.input(0).dtype();
    const double momentum = op.real("momentum", 0.9F);
    const auto parameter = [&](int index) { return cast(op.input(index), x.dtype()); };
    BatchNormParameters parameters{parameter(1), parameter(2), parameter(3), parameter(4), op.real("epsilon", 1e-5F)};
    require(op.opset() >= 14 || !op.hasOutput(1), "Kerf has its training mode only from opset 14 on");
    if (op.flag("training_mode")) {
        Ints axes = axisRange(2, x.rank());
        axes.push_back(0);
        const Moments moments = momentsOf(x, axes);
        parameters.mean = reshape(moments.mean, {-1});
        parameters.variance = reshape(moments.variance, {-1});
        const auto running = [&](const Wire& before, const Wire& current) {
            return cast(cast(before, x.dtype()) * momentum + current * (1 - momentum), before.dtype());
        };
        op.setOutput(1, running(op.input(3), parameters.mean));
        op.setOutput(2, running(op.input(4), parameters.variance));
    }
    if (op.flag("spatial", true) || parameters.scale.rank() == 1) {
        const Wire y =
            x.rank() == 1 ? squeeze(batchNorm(unsqueeze(x, {1}), parameters), {1}) : batchNorm(x, parameters);
        return op.setOutput(cast(y, to));
    }
    const Wire normalized = (x - parameters.mean) / apply(Fn::Sqrt, parameters.variance + parameters.epsilon);
    op.setOutput(cast(scaleAndShift(normalized, parameters.scale, parameters.bias), to));
}

void lowerInstanceNorm(NodeReader& op) {
    const Wire x = op.input(0);
    op.setOutput(layerNorm(x, perAxis(op.input(1), x, 1), perAxis(op.input(2), x, 1), 2, op.real("epsilon", 1e-5F)));
}

void lowerGroupNorm(NodeReader& op) {
    const Wire x = widenedFor(op.input(0), dtypeAttribute(op, "stash_type", DType::Float32));
    const Wire normalized = normalizeGroups(x, op.integer("num_groups"), op.real("epsilon", 1e-5F));
    // Opset 18 has a scale and a bias for each group, and later ones for each channel.
    const Wire y = op.opset() < 21 ? normalized : reshape(normalized, x.shape());
    const Wire result = scaleAndShift(y, perAxis(op.input(1), y, 1), perAxis(op.input(2), y, 1));
    op.setOutput(cast(reshape(result, x.shape()), op.input(0).dtype()));
}

Wire lpNormalize(const NodeReader& op, const Wire& x) {
    const int64_t p = op.integer("p", 2);
    require(p == 1 || p == 2, "p is {}, and must be 1 or 2", p);
    const Wire sum = reduce(Reduce::Kind::Sum, p == 1 ? apply(Fn::Abs, x) : x * x, {op.integer("axis", -1)}, true);
    const Wire norm = where(apply(Fn::Equal, sum, 0), scalarLike(x, 1), p == 1 ? sum : apply(Fn::Sqrt, sum));
    return x / norm;
}

Wire standardize(const NodeReader& op, const Wire& x) {
    const Ints axes = op.has("axes") ? op.integers("axes") : Ints{0, 2, 3};
    const Wire deviation = x - mean(x, axes);
    const Wire spread = apply(Fn::Sqrt, meanSquare(deviation, axes)) + op.real("epsilon", 1e-9F);
    return deviation / spread;
}

void lowerLrn(NodeReader& op) {
    const Lrn lrn{op.integer("size"), op.real("alpha", 1e-4F), op.real("beta", 0.75F), op.real("bias", 1)};
    op.setOutput(op.add(lrn, {op.input(0)}));
}

constexpr OpKind kind = OpKind::Normalization;

constexpr OpDefinition rows[] = {
    {"BatchNormalization", kind, "X, scale, B, mean, var -> Y, running_mean, running_var",
     "Normalizes each channel by stored statistics.", lowerBatchNorm},
    {"GroupNormalization", kind, "X, scale, bias -> Y", "Normalizes groups of channels.", lowerGroupNorm},
    {"InstanceNormalization", kind, "input, scale, B -> output", "Normalizes each channel of each example.",
     lowerInstanceNorm},
    {"LRN", kind, "X -> Y", "Normalizes by neighbouring channels.", lowerLrn},
    {"LayerNormalization", kind, "X, Scale, B -> Y, Mean, InvStdDev", "Normalizes over the last axes.",
     [](NodeReader& op) { lowerLayerNorm(op, true); }},
    {"LpNormalization", kind, "input -> output", "Scales to unit length along an axis.", lowerWide<lpNormalize>},
    {"MeanVarianceNormalization", kind, "X -> Y", "Gives mean 0 and variance 1 over axes.", lowerWide<standardize>},
    {"RMSNormalization", kind, "X, scale -> Y", "Divides by the root mean square over the last axes.",
     [](NodeReader& op) { lowerLayerNorm(op, false); }},
    {"SimplifiedLayerNormalization", kind, "X, scale -> Y, inv_std_var", "ONNX Runtime's name for RMSNormalization.",
     [](NodeReader& op) { lowerLayerNorm(op, false); }},
};

}  // namespace

Wire scaleAndShift(const Wire& x, const Wire& scale, const Wire& bias) {
    const Wire scaled = scale ? x * cast(scale, x.dtype()) : x;
    return bias ? scaled + cast(bias, x.dtype()) : scaled;
}

Wire layerNorm(const Wire& x, const Wire& scale, const Wire& bias, int64_t axis, float epsilon, bool centered) {
    const Wire normalized = x.builder().add(Normalize{normalizeAxis(axis, x.rank()), epsilon, centered}, {widened(x)});
    return cast(scaleAndShift(normalized, scale, bias), x.dtype());
}

void lowerLayerNorm(NodeReader& op, bool centered) {
    const DType stash = dtypeAttribute(op, "stash_type", DType::Float32);
    const Wire x = widenedFor(widenedFor(op.input(0), stash), op.input(1).dtype());
    const int axis = normalizeAxis(op.integer("axis", -1), x.rank());
    const float epsilon = op.real("epsilon", 1e-5F);
    const Wire y = layerNorm(x, op.input(1), op.optionalInput(2), axis, epsilon, centered);
    op.setOutput(cast(y, op.input(centered ? 0 : 1).dtype()));
    if (!op.hasOutput(1) && !op.hasOutput(2)) return;
    const LayerStatistics statistics = layerStatistics(x, axis, epsilon, centered);
    if (centered) op.setOutput(1, cast(statistics.mean, stash));
    op.setOutput(centered ? 2 : 1, cast(statistics.inverseDeviation, stash));
}

LayerStatistics layerStatistics(const Wire& x, int64_t axis, float epsilon, bool centered) {
    const Ints axes = axisRange(normalizeAxis(axis, x.rank()), x.rank());
    const Wire average = centered ? mean(x, axes) : Wire();
    const Wire inverse = 1 / apply(Fn::Sqrt, meanSquare(centered ? x - average : x, axes) + epsilon);
    return {centered ? average : filled(x.builder(), inverse.shape(), 0, x.dtype()), inverse};
}

Rows normalizationRows() { return rows; }

}  // namespace kerf::onnx
