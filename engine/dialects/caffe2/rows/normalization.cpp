#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/normalize.h"

namespace kerf::caffe2 {
namespace {

constexpr float defaultEpsilon = 1e-5F;

Wire inverseDeviation(const Wire& variance, double epsilon) { return 1.0 / apply(Fn::Sqrt, variance + epsilon); }

Wire scaledPerChannel(const NodeReader& op, const Wire& x, int axis) {
    return x * alongAxis(op.input(1), axis, x.rank()) + alongAxis(op.input(2), axis, x.rank());
}

void lowerSpatialBatchNorm(NodeReader& op) {
    // A convolution before it has the channels first, and devices fold this into that only if it has too.
    const Wire x = toChannelsFirst(op, op.input(0));
    BatchNormParameters parameters{op.input(1), op.input(2), op.input(3), op.input(4),
                                   op.real("epsilon", defaultEpsilon)};
    if (!op.flag("is_test", op.outputCount() == 1)) {
        require(op.integer("num_batches", 1) == 1, "Kerf does not support statistics over several batches");
        Ints axes = axisRange(1, x.rank());
        require(!axes.empty(), "its input {} has no channels", x.shape());
        axes[0] = 0;
        const Moments moments = momentsOf(inComputeType(x), axes);
        parameters.mean = reshape(moments.mean, {x.dim(1)});
        parameters.variance = reshape(moments.variance, {x.dim(1)});
        const double momentum = op.real("momentum", 0.9F);
        const DType type = moments.mean.dtype();
        const Wire count = dimScalar(op.builder(), x.dim(0) * product(dimsOf(x, 2, x.rank())), type);
        const auto updated = [&](const Wire& running, const Wire& latest) {
            return cast(cast(running, type) * momentum + latest * (1 - momentum), running.dtype());
        };
        op.setOutput(1, updated(op.input(3), parameters.mean));
        op.setOutput(2, updated(op.input(4), parameters.variance * (count / (count - 1.0))));
        op.setOutput(3, parameters.mean);
        op.setOutput(4, inverseDeviation(parameters.variance, parameters.epsilon));
    }
    op.setOutput(fromChannelsFirst(op, batchNorm(x, parameters)));
}

void lowerGroups(NodeReader& op, const Wire& x, const Dim& groups) {
    const float epsilon = op.real("epsilon", defaultEpsilon);
    const Wire normalized = reshape(normalizeGroups(x, groups, epsilon), x.shape());
    op.setOutput(fromChannelsFirst(op, scaledPerChannel(op, normalized, 1)));
    if (!op.hasOutput(1)) return;
    const Moments moments = momentsOf(groupChannels(x, groups), {2});
    op.setOutput(1, squeeze(moments.mean, {2}));
    op.setOutput(2, squeeze(inverseDeviation(moments.variance, epsilon), {2}));
}

void lowerGroupNorm(NodeReader& op) { lowerGroups(op, toChannelsFirst(op, op.input(0)), op.integer("group", 32)); }

void lowerInstanceNorm(NodeReader& op) {
    const Wire x = toChannelsFirst(op, op.input(0));
    lowerGroups(op, x, x.dim(1));
}

Wire scaledPerFeature(const NodeReader& op, const Wire& x, int axis) {
    const Shape features = dimsOf(x, axis, x.rank());
    return x * reshape(op.input(1), features) + reshape(op.input(2), features);
}

void lowerLayerNorm(NodeReader& op) {
    const Wire x = op.input(0);
    const int axis = normalizeAxis(op.integer("axis", 1), x.rank());
    const float epsilon = op.real("epsilon", defaultEpsilon);
    const Wire y = op.add(Normalize{axis, epsilon}, {x});
    op.setOutput(op.hasInput(1) ? scaledPerFeature(op, y, axis) : y);
    if (!op.hasOutput(1)) return;
    Shape shape = dimsOf(x, 0, axis);
    shape.emplace_back(1);
    const Moments moments = momentsOf(x, axisRange(axis, x.rank()));
    op.setOutput(1, reshape(moments.mean, shape));
    op.setOutput(2, reshape(apply(Fn::Sqrt, moments.variance + epsilon), shape));
}

void lowerRmsNorm(NodeReader& op) {
    const Wire x = op.input(0);
    const int axis = normalizeAxis(op.integer("axis", 1), x.rank());
    const float epsilon = op.real("eps", 0);
    op.setOutput(scaledPerFeature(op, op.add(Normalize{axis, epsilon, false}, {x}), axis));
    op.setOutput(1, inverseDeviation(reduce(Reduce::Kind::Mean, x * x, axisRange(axis, x.rank()), false), epsilon));
}

void lowerLrn(NodeReader& op) {
    const Wire x = toChannelsFirst(op, op.input(0));
    const Lrn lrn{op.integer("size"), op.real("alpha"), op.real("beta"), op.real("bias", 1)};
    require(lrn.size % 2 == 1, "its size is {}, which is not odd", lrn.size);
    op.setOutput(fromChannelsFirst(op, op.add(lrn, {x})));
    if (!op.hasOutput(1)) return;
    // The divisor before its power: a mean of squares along the channels, seen as the height of an image.
    const Wire squares = reshape(x * x, {x.dim(0), 1, x.dim(1), product(dimsOf(x, 2, x.rank()))});
    const WindowSpec spec{.kernel = {lrn.size, 1}, .pads = {lrn.size / 2, 0, lrn.size / 2, 0}};
    const Window window = Window::resolve(dimsOf(squares, 2, 4), spec);
    const Wire means = reshape(op.add(Pool{Pool::Kind::AverageWithPadding, window}, {squares}), x.shape());
    op.setOutput(1, fromChannelsFirst(op, means * lrn.alpha + lrn.bias));
}

void lowerNormalize(NodeReader& op) {
    constexpr double smallest = 1e-12;
    const Wire x = op.input(0);
    const Wire norm = apply(Fn::Sqrt, reduce(Reduce::Kind::Sum, x * x, {op.integer("axis", -1)}, true));
    op.setOutput(x / apply(Fn::Max, norm, smallest));
}

void lowerNormalizeL1(NodeReader& op) {
    const Wire x = op.input(0);
    const Wire norm = reduce(Reduce::Kind::Sum, apply(Fn::Abs, x), {op.integer("axis", -1)}, true);
    op.setOutput(where(apply(Fn::Equal, norm, 0.0), x, x / norm));
}

void lowerMoments(NodeReader& op) {
    const Wire x = op.input(0);
    const Ints axes = op.integers("axes").empty() ? axisRange(0, x.rank()) : op.integers("axes");
    const Moments moments = momentsOf(x, axes);
    const bool keep = op.flag("keepdims", true);
    op.setOutputs(
        {keep ? moments.mean : squeeze(moments.mean, axes), keep ? moments.variance : squeeze(moments.variance, axes)});
}

void lowerChannelSums(NodeReader& op, Reduce::Kind kind) {
    const Wire x = op.input(0);
    Ints axes = axisRange(0, x.rank());
    std::erase(axes, channelAxis(op, x.rank()));
    op.setOutputs({reduce(kind, x, axes, false), reduce(kind, x * x, axes, false)});
}

void assumePerFeature(Assumptions& op) {
    assumeSameType(op);
    const TensorType* x = op.input(0);
    if (!x) return;
    const TensorType vector{x->dtype, {product(dimsOf(x->shape, splitAxis(op, "axis", x->rank()), x->rank()))}};
    op.assumeInput(1, vector);
    op.assumeInput(2, vector);
}

using OpKind::Math, OpKind::Normalization;

constexpr OpDefinition rows[] = {
    {"SpatialBN", Normalization,
     "X, scale, bias, mean, variance -> Y, running_mean, running_variance, saved_mean, saved_inv_std",
     "Batch normalization", lowerSpatialBatchNorm, assumePerChannel},
    {"InstanceNorm", Normalization, "X, scale, bias -> Y, saved_mean, saved_inv_std",
     "Normalizes each channel of each example", lowerInstanceNorm, assumePerChannel},
    {"GroupNorm", Normalization, "X, scale, bias -> Y, saved_mean, saved_inv_std",
     "Normalizes groups of channels in each example", lowerGroupNorm, assumePerChannel},
    {"LayerNorm", Normalization, "X, scale, bias -> Y, saved_mean, saved_std",
     "Normalizes over all axes from `axis` on", lowerLayerNorm, assumePerFeature},
    {"RMSNorm", Normalization, "X, scale, bias -> Y, inverse_rms",
     "Divides by the root mean square over all axes from `axis` on", lowerRmsNorm, assumePerFeature},
    {"LRN", Normalization, "X -> Y, divisor", "Local response normalization across channels", lowerLrn, assumeSameType},
    {"Normalize", Normalization, "X -> Y", "Scales to unit L2 norm along an axis", lowerNormalize, assumeSameType},
    {"NormalizeL1", Normalization, "X -> Y", "Scales to unit L1 norm along an axis", lowerNormalizeL1, assumeSameType},
    {"AffineChannel", Normalization, "X, scale, bias -> Y", "Scales and shifts each channel",
     [](NodeReader& op) {
         op.setOutput(fromChannelsFirst(op, scaledPerChannel(op, toChannelsFirst(op, op.input(0)), 1)));
     },
     assumePerChannel},
    {"ElementwiseLinear", Normalization, "X, scale, bias -> Y", "Scales and shifts each feature",
     [](NodeReader& op) { op.setOutput(scaledPerFeature(op, op.input(0), splitAxis(op, "axis", op.input(0).rank()))); },
     assumePerFeature},
    {"Softmax", OpKind::Activation, "X -> Y", "Softmax over all axes from `axis` on",
     [](NodeReader& op) { op.setOutput(softmaxOfRows(op, op.input(0))); }, assumeSameType},
    {"Moments", Math, "X -> means, variances", "The mean and variance over some axes", lowerMoments},
    {"BatchMoments", Math, "X -> means, mean_squares", "The mean and mean square of each channel",
     [](NodeReader& op) { lowerChannelSums(op, Reduce::Kind::Mean); }},
    {"ChannelStats", Math, "X -> sums, sums_of_squares", "The sum and sum of squares of each channel",
     [](NodeReader& op) { lowerChannelSums(op, Reduce::Kind::Sum); }},
};

}  // namespace

Rows normalizationRows() { return rows; }

Wire softmaxOfRows(const NodeReader& op, const Wire& x) {
    const int axis = normalizeAxis(op.integer("axis", 1), x.rank());
    if (product(dimsOf(x, axis + 1, x.rank())) == 1) return softmax(x, axis);
    return reshape(softmax(flatten(x, axis), 1), x.shape());
}

}  // namespace kerf::caffe2
