#include <cmath>

#include "engine/dialects/caffe2/records.h"
#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/cumulative.h"
#include "engine/ir/ops/sorting.h"
#include "engine/ir/ops/sources.h"

// The ops around a recommendation or mobile net, which prepare its features and calibrate its results.
namespace kerf::caffe2 {
namespace {

struct HashIndices {
    static constexpr std::string_view name = "HashIndices";
    int64_t seed;
    int64_t modulo;

    TensorType infer(TypeSpan inputs) const {
        const DType type = inputs[0].dtype;
        require(type == DType::Int64 || type == DType::Int32, "it needs int32 or int64 indices, but gets {}", type);
        require(modulo > 0 && (type == DType::Int64 || modulo <= INT32_MAX), "its modulo of {} does not suit {}",
                modulo, type);
        return inputs[0];
    }
    void run(Inputs inputs, Outputs outputs) const {
        const int width = elementSize(inputs[0].dtype());
        const auto* bytes = reinterpret_cast<const int8_t*>(inputs[0].raw());
        Ints hashes;
        for (int64_t index = 0; index < inputs[0].size(); ++index) {
            uint64_t hash = uint64_t(seed) * 0xDEADBEEF;
            for (int byte = 0; byte < width; ++byte) hash = hash * 65537 + uint64_t(*bytes++);
            const int64_t remainder = (width == 4 ? int32_t(hash) : int64_t(hash)) % modulo;
            hashes.push_back(remainder < 0 ? remainder + modulo : remainder);
        }
        outputs[0].assign(Tensor::of(hashes));
    }
};

void lowerPiecewiseLinear(NodeReader& op) {
    const auto list = [&](int input, std::string_view name) {
        return op.hasInput(input) ? reshape(op.input(input), {-1}) : op.builder().constant(Tensor::of(op.reals(name)));
    };
    const Wire slopes = list(2, "slopes");
    // Each function has one more bound than it has pieces.
    const Dim functions = list(1, "bounds").dim(0) - slopes.dim(0);
    require(functions.value() > 0 && slopes.dim(0) != 0, "it needs more bounds than slopes");
    const Dim pieces = slopes.dim(0) / functions;
    const Wire bounds = reshape(list(1, "bounds"), {functions, pieces + 1});
    const Wire all = flatten(op.input(0), 1);
    const bool isPair = op.flag("binary") && all.dim(1) == 2;
    const Wire given = isPair ? narrow(all, 1, 1, 1) : all;

    const auto bound = [&](const Dim& index) { return select(bounds, 1, index); };
    const Wire x = apply(Fn::Min, apply(Fn::Max, given, bound(0)), bound(pieces));
    const Wire isPast = cast(apply(Fn::Less, narrow(bounds, 1, 1, pieces), unsqueeze(x, {2})), DType::Int64);
    const Wire piece =
        reduce(Reduce::Kind::Sum, isPast, {2}, false) + iota(op.builder(), functions) * double(pieces.value());
    const Wire y = gather(slopes, piece, 0) * x + gather(list(3, "intercepts"), piece, 0);
    op.setOutput(reshape(isPair ? concat({1.0 - y, y}, 1) : y, op.input(0).shape()));
}

/// For each example and feature, how many of the feature's own boundaries compare as `fn` with its value.
Wire countBoundaries(Fn fn, const Wire& features, const Wire& boundaries, const Wire& lengths) {
    Builder& builder = features.builder();
    const Wire values = gather(transpose(features, {1, 0}), segmentsOf(lengths, boundaries.dim(0)).ids, 0);
    const Wire flags = cast(apply(fn, unsqueeze(boundaries, {1}), values), DType::Int32);
    return transpose(builder.add(SegmentSum{}, {flags, iota(builder, boundaries.dim(0)), lengths}), {1, 0});
}

void lowerBatchBucketOneHot(NodeReader& op) {
    const Wire x = op.input(0);
    const Wire lengths = op.input(1);
    const Wire boundaries = op.input(2);
    // A value that equals a run of boundaries goes in the middle of that run.
    const Wire buckets =
        (countBoundaries(Fn::Less, x, boundaries, lengths) + countBoundaries(Fn::LessOrEqual, x, boundaries, lengths)) /
        2.0;
    const Wire columns = buckets + op.add(Cumulative{0, true}, {cast(lengths, DType::Int32) + 1.0});
    const Wire zeros = filled(op.builder(), {x.dim(0), boundaries.dim(0) + x.dim(1)}, 0, x.dtype());
    op.setOutput(op.add(Scatter{1}, {zeros, columns, filled(op.builder(), x.shape(), 1, x.dtype())}));
}

void lowerGatherRangesToDense(NodeReader& op) {
    const Wire ranges = cast(op.input(1), DType::Int64);
    requireRank(ranges, 3, "the ranges");
    const Ints widths = op.integers("lengths");
    const auto padded = [](const Wire& x) { return concat({x, zeroRows(x, 1)}, 0); };
    const Wire data = padded(op.input(0));
    for (int feature = 0; feature < int(widths.size()); ++feature) {
        const Wire range = select(ranges, 1, feature);
        // A range that is empty, or of another length, gives zeros.
        const Wire fits = apply(Fn::Equal, narrow(range, 1, 1, 1), double(widths[feature]));
        Wire positions = where(fits, narrow(range, 1, 0, 1) + iota(op.builder(), widths[feature]),
                               dimScalar(op.builder(), op.input(0).dim(0)));
        if (op.hasInput(2)) {
            const Wire order =
                op.builder().addAll(TopK{1, widths[feature], false}, {gather(padded(op.input(2)), positions, 0)})[1];
            positions = op.add(GatherElements{1}, {positions, order});
        }
        op.setOutput(feature, gather(data, positions, 0));
    }
}

void lowerSequenceMask(NodeReader& op) {
    require(!op.has("batch") && !op.has("repeat_from_axis"), "Kerf does not support batch or repeat_from_axis");
    const Wire x = flatten(op.input(0), splitAxis(op, "axis", op.input(0).rank()));
    const Wire row = unsqueeze(iota(op.builder(), x.dim(0)), {1});
    const Wire column = iota(op.builder(), x.dim(1));
    const std::string mode = op.text("mode");
    const Wire given = op.hasInput(1) ? unsqueeze(cast(op.input(1), DType::Int64), {1}) : Wire();
    Wire isMasked;
    if (mode == "sequence") isMasked = apply(Fn::LessOrEqual, given, column);
    if (mode == "window")
        isMasked = apply(Fn::Less, scalarLike(row, double(op.integer("radius", 10))), apply(Fn::Abs, column - given));
    if (mode == "upper" || mode == "upperdiag")
        isMasked = apply(mode == "upper" ? Fn::Less : Fn::LessOrEqual, row, column);
    if (mode == "lower" || mode == "lowerdiag")
        isMasked = apply(mode == "lower" ? Fn::Less : Fn::LessOrEqual, column, row);
    require(bool(isMasked), "its mode \"{}\" has no meaning", mode);
    const Wire fill = scalarLike(x, op.flag("grad") ? 0 : op.real("fill_val", -INFINITY));
    op.setOutput(reshape(where(isMasked, fill, x), op.input(0).shape()));
}

void lowerInteraction(NodeReader& op) {
    Wires features = op.inputs(1);
    for (Wire& feature : features) feature = unsqueeze(feature, {1});
    require(!features.empty(), "it has no features");
    const Wire stack = concat(features, 1);
    op.setOutput(gather(flatten(matMul(stack, stack, false, true), 1), op.input(0), 1));
}

void lowerStylizerInput(NodeReader& op) {
    requireRank(op.input(0), 4, "its input");
    const Wire colors =
        cast(moveAxis(narrow(op.input(0), 3, 0, 3), 3, 1), DType::Float32) - alongAxis(op.input(1), 1, 4);
    const float noise = op.real("noise_std", 10);
    op.setOutput(noise == 0
                     ? colors
                     : colors + op.add(Random{colors.shape(), true, randomSeedOf(op.owner(), op.node())}) * noise);
}

void lowerStylizerOutput(NodeReader& op) {
    const Wire x = op.input(0);
    requireRank(x, 4, "its input");
    const Wire colors = cast(clip(moveAxis(x, 1, 3) + op.input(1), 0, UINT8_MAX), DType::UInt8);
    op.setOutput(concat({colors, filled(op.builder(), {x.dim(0), x.dim(2), x.dim(3), 1}, UINT8_MAX, DType::UInt8)}, 3));
}

void lowerNormalizePlanar(NodeReader& op) {
    const auto perChannel = [&](int input) { return alongAxis(reshape(op.input(input), {-1}), 1, op.input(0).rank()); };
    op.setOutput((op.input(0) - perChannel(1)) / perChannel(2));
}

using OpKind::Lookup, OpKind::Math;

constexpr OpDefinition rows[] = {
    {"IndexHash", Lookup, "ids -> Y", "Hashes ids into a range",
     [](NodeReader& op) {
         op.setOutput(op.add(HashIndices{op.integer("seed", 0), op.integer("modulo")}, {op.input(0)}));
     },
     assumeSameType},
    {"BatchBucketize", Lookup, "X, columns, boundaries, counts -> Y", "The bucket of each chosen feature",
     [](NodeReader& op) {
         op.setOutput(countBoundaries(Fn::Less, gather(op.input(0), op.input(1), 1), op.input(2), op.input(3)));
     }},
    {"BatchBucketOneHot", Lookup, "X, counts, boundaries -> Y", "A one-hot run for the bucket of each feature",
     lowerBatchBucketOneHot},
    {"GatherRangesToDense", Lookup, "X, ranges, keys -> Y...", "A matrix from each column of fixed-length ranges",
     lowerGatherRangesToDense},
    {"ConcatBatchMatMulBatchGatherOp", OpKind::Layer, "positions, features... -> Y",
     "Chosen dot products between features", lowerInteraction},
    {"PiecewiseLinearTransform", Math, "X, bounds, slopes, intercepts -> Y",
     "Calibrates each column by a piecewise linear function", lowerPiecewiseLinear, assumeSameType},
    {"SequenceMask", Math, "X, positions -> Y", "Overwrites a triangle, or what lies outside a length or window",
     lowerSequenceMask, assumeSameType},
    {"PackedInt8BGRANHWCToNCHWCStylizerPreprocess", Math, "pixels, mean -> Y",
     "From BGRA pixels to centred, noisy floats", lowerStylizerInput},
    {"BRGNCHWCToPackedInt8BGRAStylizerDeprocess", Math, "X, mean -> pixels", "From centred floats to BGRA pixels",
     lowerStylizerOutput},
    {"NormalizePlanarYUV", OpKind::Normalization, "X, mean, deviation -> Y", "Centres and scales each channel",
     lowerNormalizePlanar, assumeSameType},
};

}  // namespace

Rows featureRows() { return rows; }

}  // namespace kerf::caffe2
