#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/fixed_point.h"
#include "engine/ir/ops/sorting.h"

namespace kerf::caffe2 {
namespace {

constexpr FusedRowLayout fused8{8, DType::Float32};
constexpr FusedRowLayout fused8Half{8, DType::Float16};
constexpr FusedRowLayout fused4{4, DType::Float16};
constexpr FusedRowLayout fused2{2, DType::Float16};

/// The variants of the SparseLengths family, which its names spell out.
struct Pooling {
    bool weighted;
    bool positional;  ///< A weight for each place in a segment, rather than for each index.
    bool averaged;
    bool separateScales;  ///< A last input has the scale and offset of each row.
    bool pruned;          ///< A last input maps indices to rows, or to -1.
    std::optional<FusedRowLayout> fused{};

    explicit Pooling(std::string_view type) {
        const auto has = [&](std::string_view word) { return type.find(word) != std::string_view::npos; };
        weighted = has("Weighted");
        positional = has("Positional");
        averaged = has("Mean");
        separateScales = has("8BitsRowwise");
        pruned = has("RowwiseSparse");
        if (has("Fused") || pruned) fused = has("8Bit") ? fused8 : has("4Bit") ? fused4 : fused2;
    }
    int indicesAt() const { return weighted ? 2 : 1; }
};

Wire rescaledRows(const Wire& rows, const Wire& scalesAndOffsets) {
    const auto column = [&](int index) { return perRow(narrow(scalesAndOffsets, 1, index, 1), rows); };
    return cast(rows, DType::Float32) * column(0) + column(1);
}

/// Caffe2 takes the mapping [0] to say that no row was pruned.
bool meansUnpruned(const Wire& mapping) {
    const std::optional<Tensor> value = mapping.type().elements() == 1 ? mapping.value() : std::nullopt;
    return value && value->item() == 0;
}

void lowerSparseLengths(NodeReader& op) {
    const Pooling pooling(op.node().type);
    Wire table = op.input(0);
    Wire indices = op.input(pooling.indicesAt());
    const Wire lengths = op.input(pooling.indicesAt() + 1);
    Wire weights = pooling.weighted ? op.input(1) : Wire();
    if (pooling.positional) weights = gather(weights, segmentsOf(lengths, indices.dim(0)).places, 0);
    if (pooling.pruned && !meansUnpruned(op.input(pooling.indicesAt() + 2))) {
        const Wire mapped = gather(op.input(pooling.indicesAt() + 2), indices, 0);
        const Wire isKept = cast(apply(Fn::LessOrEqual, scalarLike(mapped, 0), mapped), DType::Float32);
        weights = weights ? weights * isKept : isKept;
        indices = apply(Fn::Max, mapped, 0.0);
    }
    if (table.dtype() != DType::Float32) {
        // Only the rows that are looked up are widened: a whole table would take several times its memory.
        const Wire rows = gather(table, indices, 0);
        table = pooling.fused            ? op.add(UnpackRows{*pooling.fused}, {rows})
                : pooling.separateScales ? rescaledRows(rows, gather(op.input(pooling.indicesAt() + 2), indices, 0))
                                         : cast(rows, DType::Float32);
        indices = iota(op.builder(), indices.dim(0));
    }
    const Wire sums =
        op.add(SegmentSum{}, weights ? Wires{table, indices, lengths, weights} : Wires{table, indices, lengths});
    op.setOutput(pooling.averaged ? meanFrom(sums, lengths) : sums);
}

void assumeSparseLengths(Assumptions& op) {
    const Pooling pooling(op.node().type);
    const int at = pooling.indicesAt();
    const TensorType* indices = op.input(at);
    const Shape ids = indices ? indices->shape : Shape{op.batch() * op.sequence()};
    if (!op.input(0) && !pooling.fused && !pooling.separateScales)
        op.assumeInput(0, {DType::Float32, {op.unknown(), op.unknown()}});
    if (pooling.weighted && !pooling.positional) op.assumeInput(1, {DType::Float32, ids});
    op.assumeInput(at, {DType::Int64, ids});
    op.assumeInput(at + 1, {DType::Int32, {op.batch()}});
}

template <const FusedRowLayout& layout>
void lowerPack(NodeReader& op) {
    op.setOutput(op.add(PackRows{layout}, {op.input(0)}));
}

template <const FusedRowLayout& layout, DType type = DType::Float32>
void lowerUnpack(NodeReader& op) {
    op.setOutput(cast(op.add(UnpackRows{layout}, {op.input(0)}), type));
}

void lowerGather(NodeReader& op, int64_t defaultAxis) {
    const Wire data = op.input(0);
    const Wire indices = op.input(1);
    const int axis = normalizeAxis(op.integer("axis", defaultAxis), data.rank());
    if (!op.flag("match_outer") || axis == 0) return op.setOutput(gather(data, indices, axis));
    // Each position before the axis has indices of its own.
    const Dim outer = product(dimsOf(data, 0, axis));
    const Wire starts = iota(op.builder(), outer) * dimScalar(op.builder(), data.dim(axis));
    const Wire flat = reshape(cast(flatten(indices, axis), DType::Int64) + unsqueeze(starts, {1}), indices.shape());
    Shape shape = dimsOf(data, axis, data.rank());
    shape[0] = outer * shape[0];
    op.setOutput(gather(reshape(data, shape), flat, 0));
}

/// Updates of any shape, as one row for each index.
Wire asRowsFor(const Wire& updates, const Wire& indices, const Wire& target) {
    Shape shape = dimsOf(target, 1, target.rank());
    shape.insert(shape.begin(), indices.type().elements());
    return reshape(updates, shape);
}

void lowerScatterWeightedSum(NodeReader& op) {
    const Wire indices = op.input(2);
    const Wire touched = gather(op.input(0), reshape(indices, {indices.type().elements()}), 0);
    // Caffe2 scales a row once for each time that it is named.
    const Wire factors = expand(reshape(op.input(1), {}), touched.shape());
    Wire result = scatterRows(op.input(0), indices, factors, Scatter::Combine::Multiply);
    for (int index = 3; index < op.inputCount(); index += 2) {
        const Wire term = asRowsFor(op.input(index), indices, result) * reshape(op.input(index + 1), {});
        result = scatterRows(result, indices, term, Scatter::Combine::Add);
    }
    op.setOutput(result);
}

void lowerSparseToDense(NodeReader& op) {
    const Wire indices = op.input(0);
    const Wire values = op.input(1);
    Dim count = op.hasInput(2) ? op.input(2).dim(0) : op.integer("output_first_dim", 0);
    if (!op.hasInput(2) && count == 0) count = countOf(indices);
    op.setOutput(scatterRows(zeroRows(values, count), indices, values, Scatter::Combine::Add));
}

/// [batch, width] positions as rows of one flat tensor.
Wire flatPositions(const Wire& lengths, const Wire& columns, const Dim& width) {
    return segmentsOf(lengths, columns.dim(0)).ids * dimScalar(lengths.builder(), width) + cast(columns, DType::Int64);
}

void lowerBatchSparseToDense(NodeReader& op) {
    const Wire lengths = op.input(0);
    const Dim width = op.hasInput(3) ? op.input(3).dim(1) : op.integer("dense_last_dim");
    const Wire empty = filled(op.builder(), {lengths.dim(0) * width}, op.real("default_value", 0), op.input(2).dtype());
    op.setOutput(
        reshape(scatterRows(empty, flatPositions(lengths, op.input(1), width), op.input(2)), {lengths.dim(0), width}));
}

void lowerSparseToDenseMask(NodeReader& op) {
    Builder& builder = op.builder();
    const Wire ids = cast(op.input(0), DType::Int64);
    const Wire values = op.input(1);
    const Wire mask = builder.constant(Tensor::of(op.integers("mask")));
    const Wire lengths = op.hasInput(3) ? op.input(3) : dimValues(builder, {ids.dim(0)});
    const Dim cells = lengths.dim(0) * mask.dim(0);
    const Wire matches = cast(apply(Fn::Equal, unsqueeze(ids, {1}), mask), DType::Int32);
    const Wire columns = squeeze(op.add(ArgReduce{1}, {matches}), {1});
    const Wire isListed = cast(reduce(Reduce::Kind::Max, matches, {1}, false), DType::Bool);
    // Ids that the mask lacks go to a spare last row.
    const Wire positions = where(isListed, flatPositions(lengths, columns, mask.dim(0)), dimScalar(builder, cells));
    const auto spread = [&](const Wire& rows, const Wire& absent) {
        Shape shape = dimsOf(rows, 1, rows.rank());
        shape.insert(shape.begin(), mask.dim(0));
        if (op.hasInput(3)) shape.insert(shape.begin(), lengths.dim(0));
        return reshape(narrow(scatterRows(rowsLike(rows, cells + 1, absent), positions, rows), 0, 0, cells), shape);
    };
    op.setOutput(spread(values, reshape(op.input(2), dimsOf(values, 1, values.rank()))));
    if (op.hasOutput(1)) op.setOutput(1, spread(isListed, builder.scalar(0, DType::Bool)));
}

void lowerOneHot(NodeReader& op) {
    const Wire columns = iota(op.builder(), sizeFrom(op.input(1)));
    op.setOutput(cast(apply(Fn::Equal, unsqueeze(cast(op.input(0), DType::Int64), {1}), columns), DType::Float32));
}

void lowerBatchOneHot(NodeReader& op) {
    const Wire values = op.input(2);
    const Wire features = gather(op.input(0), segmentsOf(op.input(1), values.dim(0)).ids, 1);
    op.setOutput(cast(apply(Fn::Equal, features, values), values.dtype()));
}

void lowerBooleanMask(NodeReader& op) {
    const Wire positions = positionsOf(op.input(1));
    require(mayEqual(op.input(0).dim(0), op.input(1).dim(0)), "its mask {} does not suit {}", op.input(1).shape(),
            op.input(0).shape());
    op.setOutputs({gather(op.input(0), positions, 0), positions});
}

void lowerUnique(NodeReader& op) {
    requireRank(op.input(0), 1, "its input");
    const Wires groups = op.builder().addAll(UniqueRows{}, {unsqueeze(op.input(0), {1})});
    op.setOutputs({gather(op.input(0), groups[0], 0), cast(groups[1], DType::Int32)});
}

void lowerFillExamples(NodeReader& op) {
    const Wire data = op.input(0);
    const Wire positions = positionsOf(op.input(1));
    op.setOutput(scatterRows(zeroRows(data, op.input(1).dim(0)), positions, data));
}

void lowerSparseLabelSplit(NodeReader& op) {
    const int64_t labels = op.integer("num_labels");
    require(labels > 0 && labels <= op.outputCount(), "its {} labels do not suit its outputs", labels);
    const Dim examples = op.input(0).dim(0);
    Types types;
    for (int index = 0; index < op.outputCount(); ++index) {
        const Dim count = index < labels       ? op.builder().symbols().fresh(examples.bound())
                          : index < 2 * labels ? types[index - labels].shape[0]
                                               : op.input(1).dim(0);
        types.push_back({index < labels ? op.input(2).dtype() : DType::Int32, {count}});
    }
    op.setOutputTypesOnly(types);
}

constexpr OpDefinition pooled(std::string_view type, std::string_view signature, std::string_view summary) {
    return {type, OpKind::Lookup, signature, summary, lowerSparseLengths, assumeSparseLengths};
}

using OpKind::Lookup;
constexpr OpKind converts = OpKind::Quantization;
constexpr std::string_view plain = "table, indices, lengths, extra -> Y";
constexpr std::string_view weighted = "table, weights, indices, lengths, extra -> Y";
constexpr std::string_view one = "X -> Y";
constexpr DType half = DType::Float16;

constexpr OpDefinition rows[] = {
    pooled("SparseLengthsSum", plain, "Looks up rows and sums each segment of them"),
    pooled("SparseLengthsMean", plain, "Looks up rows and averages each segment of them"),
    pooled("SparseLengthsWeightedSum", weighted, "SparseLengthsSum with a weight for each index"),
    pooled("SparseLengthsPositionalWeightedSum", weighted,
           "SparseLengthsSum with a weight for each place in a segment"),
    pooled("SparseLengthsSum8BitsRowwise", plain, "SparseLengthsSum on 8-bit rows with separate scales"),
    pooled("SparseLengthsMean8BitsRowwise", plain, "SparseLengthsMean on 8-bit rows with separate scales"),
    pooled("SparseLengthsWeightedSum8BitsRowwise", weighted,
           "SparseLengthsWeightedSum on 8-bit rows with separate scales"),
    pooled("SparseLengthsWeightedMean8BitsRowwise", weighted, "A weighted mean of 8-bit rows with separate scales"),
    pooled("SparseLengthsSumFused8BitRowwise", plain, "SparseLengthsSum on fused 8-bit rows"),
    pooled("SparseLengthsSumFused4BitRowwise", plain, "SparseLengthsSum on fused 4-bit rows"),
    pooled("SparseLengthsSumFused2BitRowwise", plain, "SparseLengthsSum on fused 2-bit rows"),
    pooled("SparseLengthsMeanFused8BitRowwise", plain, "SparseLengthsMean on fused 8-bit rows"),
    pooled("SparseLengthsMeanFused4BitRowwise", plain, "SparseLengthsMean on fused 4-bit rows"),
    pooled("SparseLengthsMeanFused2BitRowwise", plain, "SparseLengthsMean on fused 2-bit rows"),
    pooled("SparseLengthsWeightedSumFused8BitRowwise", weighted, "SparseLengthsWeightedSum on fused 8-bit rows"),
    pooled("SparseLengthsWeightedSumFused4BitRowwise", weighted, "SparseLengthsWeightedSum on fused 4-bit rows"),
    pooled("SparseLengthsWeightedSumFused2BitRowwise", weighted, "SparseLengthsWeightedSum on fused 2-bit rows"),
    pooled("SparseLengthsSum8BitRowwiseSparse", plain, "SparseLengthsSum on a pruned table of fused 8-bit rows"),
    pooled("SparseLengthsSum4BitRowwiseSparse", plain, "SparseLengthsSum on a pruned table of fused 4-bit rows"),
    pooled("SparseLengthsSum2BitRowwiseSparse", plain, "SparseLengthsSum on a pruned table of fused 2-bit rows"),
    pooled("SparseLengthsMean8BitRowwiseSparse", plain, "SparseLengthsMean on a pruned table of fused 8-bit rows"),
    pooled("SparseLengthsMean4BitRowwiseSparse", plain, "SparseLengthsMean on a pruned table of fused 4-bit rows"),
    pooled("SparseLengthsMean2BitRowwiseSparse", plain, "SparseLengthsMean on a pruned table of fused 2-bit rows"),
    pooled("SparseLengthsWeightedSum8BitRowwiseSparse", weighted,
           "SparseLengthsWeightedSum on a pruned table of fused 8-bit rows"),
    pooled("SparseLengthsWeightedSum4BitRowwiseSparse", weighted,
           "SparseLengthsWeightedSum on a pruned table of fused 4-bit rows"),
    pooled("SparseLengthsWeightedSum2BitRowwiseSparse", weighted,
           "SparseLengthsWeightedSum on a pruned table of fused 2-bit rows"),

    {"FloatToFused8BitRowwiseQuantized", converts, one, "Packs rows into 8 bits, each with its scale and offset",
     lowerPack<fused8>},
    {"FloatToFused8BitRowwiseQuantizedHalfScaleBias", converts, one, "The same with a float16 scale and offset",
     lowerPack<fused8Half>},
    {"FloatToFused4BitRowwiseQuantized", converts, one, "Packs rows into 4 bits, each with its scale and offset",
     lowerPack<fused4>},
    {"FloatToFused2BitRowwiseQuantized", converts, one, "Packs rows into 2 bits, each with its scale and offset",
     lowerPack<fused2>},
    {"HalfFloatToFused8BitRowwiseQuantized", converts, one, "Packs float16 rows into 8 bits", lowerPack<fused8>},
    {"HalfToFused4BitRowwiseQuantized", converts, one, "Packs float16 rows into 4 bits", lowerPack<fused4>},
    {"HalfToFused2BitRowwiseQuantized", converts, one, "Packs float16 rows into 2 bits", lowerPack<fused2>},
    {"Fused8BitRowwiseQuantizedToFloat", converts, one, "Unpacks fused 8-bit rows", lowerUnpack<fused8>},
    {"Fused8BitRowwiseQuantizedHalfScaleBiasToFloat", converts, one,
     "Unpacks 8-bit rows with a float16 scale and offset", lowerUnpack<fused8Half>},
    {"Fused4BitRowwiseQuantizedToFloat", converts, one, "Unpacks fused 4-bit rows", lowerUnpack<fused4>},
    {"Fused2BitRowwiseQuantizedToFloat", converts, one, "Unpacks fused 2-bit rows", lowerUnpack<fused2>},
    {"Fused8BitRowwiseQuantizedToHalfFloat", converts, one, "Unpacks fused 8-bit rows to float16",
     lowerUnpack<fused8, half>},
    {"Fused4BitRowwiseQuantizedToHalf", converts, one, "Unpacks fused 4-bit rows to float16",
     lowerUnpack<fused4, half>},
    {"Fused2BitRowwiseQuantizedToHalf", converts, one, "Unpacks fused 2-bit rows to float16",
     lowerUnpack<fused2, half>},
    {"Rowwise8BitQuantizedToFloat", converts, "X, scales_and_offsets -> Y", "Widens 8-bit rows with separate scales",
     [](NodeReader& op) { op.setOutput(rescaledRows(op.input(0), op.input(1))); }},
    {"GatherFused8BitRowwise", Lookup, "table, indices -> Y", "Looks up and unpacks fused 8-bit rows",
     [](NodeReader& op) { op.setOutput(op.add(UnpackRows{fused8}, {gather(op.input(0), op.input(1), 0)})); }},

    {"Gather", Lookup, "data, positions -> Y", "Takes slices by index", [](NodeReader& op) { lowerGather(op, 0); }},
    {"BatchGather", Lookup, "data, positions -> Y", "Gather along the second axis",
     [](NodeReader& op) { lowerGather(op, 1); }},
    {"BatchPermutation", Lookup, "data, positions -> Y", "Reorders the batch",
     [](NodeReader& op) { lowerGather(op, 0); }},
    {"BooleanMask", Lookup, "data, mask -> Y, positions", "The rows where a mask holds", lowerBooleanMask},
    {"Unique", Lookup, "X -> values, positions", "The distinct integers, in ascending order", lowerUnique},
    {"OneHot", Lookup, "positions, size -> Y", "A row with a single 1 for each index", lowerOneHot},
    {"BatchOneHot", Lookup, "X, counts, values -> Y", "Compares each feature with its own list of values",
     lowerBatchOneHot},
    {"Scatter", Lookup, "data, positions, updates -> Y", "Writes elements by index along an axis",
     [](NodeReader& op) {
         op.setOutput(op.add(Scatter{normalizeAxis(op.integer("axis", 1), op.input(0).rank())},
                             {op.input(0), op.input(1), op.input(2)}));
     }},
    {"ScatterAssign", Lookup, "data, positions, rows -> Y", "Overwrites rows by index",
     [](NodeReader& op) {
         op.setOutput(scatterRows(op.input(0), op.input(1), asRowsFor(op.input(2), op.input(1), op.input(0))));
     }},
    {"ScatterWeightedSum", Lookup, "data, factor, positions, more... -> Y", "WeightedSum on the rows that are named",
     lowerScatterWeightedSum},
    {"SparseToDense", Lookup, "positions, values, like -> Y", "Adds rows into zeros by index", lowerSparseToDense},
    {"BatchSparseToDense", Lookup, "lengths, indices, values, like -> Y",
     "A dense row from each segment of indices and values", lowerBatchSparseToDense},
    {"SparseToDenseMask", Lookup, "ids, values, default, lengths -> Y, present",
     "A dense row of the listed ids for each segment", lowerSparseToDenseMask},
    {"FillExamplesWithIndicator", Lookup, "data, indicator -> Y", "Spreads rows out to where an indicator is set",
     lowerFillExamples},
    {"SparseLabelSplit", Lookup, "lengths, labels, values -> Y...", "Splits examples by label (shapes only)",
     lowerSparseLabelSplit},
};

}  // namespace

Rows lookupRows() { return rows; }

}  // namespace kerf::caffe2
