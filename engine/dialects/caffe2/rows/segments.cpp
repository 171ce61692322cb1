#include <cmath>

#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/cumulative.h"
#include "engine/ir/ops/segment_ids.h"

namespace kerf::caffe2 {
namespace {

using Kind = Reduce::Kind;

Wire startsOf(const Wire& lengths) { return lengths.builder().add(Cumulative{0, true}, {lengths}); }

Segments allSegments(const Wire& lengths) {
    return segmentsOf(lengths, sizeFrom(reduce(Kind::Sum, lengths, {0}, false)));
}

Wire sumByLengths(const Wire& data, const Wire& lengths) {
    return data.builder().add(SegmentSum{}, {data, iota(data.builder(), data.dim(0)), lengths});
}

Wire sumByIds(const Wire& data, const Wire& ids, const Dim& count) {
    return scatterRows(zeroRows(data, count), ids, data, Scatter::Combine::Add);
}

Wire lengthsFrom(const Wire& ids, const Dim& count) {
    return sumByIds(filled(ids.builder(), ids.shape(), 1, DType::Int32), ids, count);
}

void lowerLengthsMax(NodeReader& op) {
    const Wire data = op.input(0);
    const Wire lengths = op.input(1);
    const Wire lowest = rowsLike(data, lengths.dim(0), scalarLike(data, -INFINITY));
    const Wire largest = scatterRows(lowest, segmentsOf(lengths, data.dim(0)).ids, data, Scatter::Combine::Max);
    op.setOutput(where(perRow(cast(lengths, DType::Bool), largest), largest, scalarLike(data, 0)));
}

/// The SortedSegment and UnsortedSegment families. Inputs: data, weights if "Weighted", indices if "Sparse", and ids.
void lowerByIds(NodeReader& op) {
    const std::string& type = op.node().type;
    require(op.inputCount() >= 2, "it needs data and ids");
    const Wire ids = op.input(op.inputCount() - 1);
    Wire data = type.starts_with("Sparse") ? gather(op.input(0), op.input(op.inputCount() - 2), 0) : op.input(0);
    if (type.ends_with("WeightedSum")) data = data * perRow(op.input(1), data);
    const Dim count = op.integer("num_segments", -1) >= 0 ? op.integer("num_segments") : countOf(ids);
    const Wire sums = sumByIds(data, ids, count);
    op.setOutput(type.ends_with("Mean") ? meanFrom(sums, lengthsFrom(ids, count)) : sums);
}

/// The runs of rows with the given starts and lengths, end to end.
Wire gatherRuns(const Wire& data, const Wire& starts, const Wire& lengths) {
    const Segments segments = allSegments(lengths);
    return gather(data, gather(cast(starts, DType::Int64), segments.ids, 0) + segments.places, 0);
}

void lowerGatherRanges(NodeReader& op) {
    const Wire ranges = op.input(1);
    requireRank(ranges, 3, "the ranges");
    const Wire lengths = narrow(ranges, 2, 1, 1);
    const Shape flat{ranges.dim(0) * ranges.dim(1)};
    op.setOutputs({gatherRuns(op.input(0), reshape(narrow(ranges, 2, 0, 1), flat), reshape(lengths, flat)),
                   cast(reduce(Kind::Sum, lengths, {1, 2}, false), DType::Int32)});
}

void lowerLengthsGather(NodeReader& op) {
    const Wire lengths = op.input(1);
    op.setOutput(gatherRuns(op.input(0), gather(startsOf(lengths), op.input(2), 0), gather(lengths, op.input(2), 0)));
}

/// [segments, width, ...]: each segment, cut or padded to one width.
Wire packed(const Wire& data, const Wire& lengths, const Dim& width, double padding) {
    Builder& builder = data.builder();
    const Wire places = iota(builder, width);
    const Wire wide = unsqueeze(cast(lengths, DType::Int64), {1});
    const Wire rows = unsqueeze(cast(startsOf(lengths), DType::Int64), {1}) + places;
    const Wire padded = concat({data, rowsLike(data, 1, scalarLike(data, padding))}, 0);
    return gather(padded, where(apply(Fn::Less, places, wide), rows, dimScalar(builder, data.dim(0))), 0);
}

void lowerPackSegments(NodeReader& op) {
    const Wire lengths = op.input(0);
    const Wire data = op.input(1);
    Dim width = op.integer("max_length", -1);
    if (width == -1)
        width = lengths.dim(0) == 0 ? Dim(0) : sizeFrom(reduce(Kind::Max, lengths, {0}, false), data.dim(0).bound());
    op.setOutput(packed(data, lengths, width, op.flag("pad_minf") && isFloat(data.dtype()) ? -INFINITY : 0));
    if (op.hasOutput(1))
        op.setOutput(1, apply(Fn::Less, iota(op.builder(), width), unsqueeze(cast(lengths, DType::Int64), {1})));
}

void lowerUnpackSegments(NodeReader& op) {
    const Wire data = op.input(1);
    const Wire width = dimScalar(op.builder(), data.dim(1));
    const Wire lengths = apply(Fn::Min, cast(op.input(0), DType::Int64), width);
    op.setOutput(gatherRuns(mergedRows(data), iota(op.builder(), data.dim(0)) * width, lengths));
}

void lowerLengthsToOffsets(NodeReader& op) {
    const Wire lengths = op.input(0);
    op.setOutput(startsOf(op.flag("include_last_offset") ? concat({lengths, zeroRows(lengths, 1)}, 0) : lengths));
}

void lowerLengthsToRanges(NodeReader& op) {
    op.setOutput(concat({unsqueeze(startsOf(op.input(0)), {1}), unsqueeze(op.input(0), {1})}, 1));
}

void lowerSplitByLengths(NodeReader& op) {
    const Wire x = op.input(0);
    const int64_t axis = joinAxis(op);
    const Wire totals = reduce(Kind::Sum, reshape(op.input(1), {op.outputCount(), -1}), {1}, false);
    Shape sizes;
    for (int index = 0; index < op.outputCount(); ++index)
        sizes.push_back(sizeFrom(narrow(totals, 0, index, 1), x.dim(axis).bound()));
    require(!op.flag("use_scaling_lengths"), "Kerf does not support use_scaling_lengths");
    op.setOutputs(split(x, axis, sizes));
}

void lowerReversePackedSegs(NodeReader& op) {
    requireRank(op.input(0), 3, "its input");
    op.setOutput(reverseSequences(op.input(0), op.input(1), 0, 1));
}

/// Lengths are one number an example.
template <int index>
void assumeLengths(Assumptions& op) {
    op.assumeInput(index, {DType::Int32, {op.batch()}});
}

using OpKind::Lookup;
constexpr std::string_view ragged = "X, lengths -> Y";
constexpr std::string_view ofLengths = "lengths -> Y";

constexpr OpDefinition rows[] = {
    {"LengthsSum", Lookup, ragged, "The sum of each segment of rows",
     [](NodeReader& op) { op.setOutput(sumByLengths(op.input(0), op.input(1))); }, assumeLengths<1>},
    {"LengthsMean", Lookup, ragged, "The mean of each segment of rows",
     [](NodeReader& op) { op.setOutput(meanFrom(sumByLengths(op.input(0), op.input(1)), op.input(1))); },
     assumeLengths<1>},
    {"LengthsWeightedSum", Lookup, "X, weights, lengths -> Y", "The weighted sum of each segment of rows",
     [](NodeReader& op) { op.setOutput(sumByLengths(op.input(0) * perRow(op.input(1), op.input(0)), op.input(2))); },
     assumeLengths<2>},
    {"LengthsMax", Lookup, ragged, "The largest elements of each segment of rows", lowerLengthsMax, assumeLengths<1>},

    {"SortedSegmentSum", Lookup, "X, ids -> Y", "The sum of the rows of each id", lowerByIds},
    {"SortedSegmentMean", Lookup, "X, ids -> Y", "The mean of the rows of each id", lowerByIds},
    {"SortedSegmentRangeSum", Lookup, "X, ids -> Y", "The sum of the rows of each id", lowerByIds},
    {"SortedSegmentRangeMean", Lookup, "X, ids -> Y", "The mean of the rows of each id", lowerByIds},
    {"SortedSegmentWeightedSum", Lookup, "X, weights, ids -> Y", "The weighted sum of the rows of each id", lowerByIds},
    {"UnsortedSegmentSum", Lookup, "X, ids -> Y", "The sum of the rows of each id, in any order", lowerByIds},
    {"UnsortedSegmentMean", Lookup, "X, ids -> Y", "The mean of the rows of each id, in any order", lowerByIds},
    {"UnsortedSegmentWeightedSum", Lookup, "X, weights, ids -> Y",
     "The weighted sum of the rows of each id, in any order", lowerByIds},
    {"SparseSortedSegmentSum", Lookup, "table, indices, ids -> Y", "Gather followed by SortedSegmentSum", lowerByIds},
    {"SparseSortedSegmentMean", Lookup, "table, indices, ids -> Y", "Gather followed by SortedSegmentMean", lowerByIds},
    {"SparseSortedSegmentWeightedSum", Lookup, "table, weights, indices, ids -> Y",
     "Gather followed by SortedSegmentWeightedSum", lowerByIds},
    {"SparseUnsortedSegmentSum", Lookup, "table, indices, ids -> Y", "Gather followed by UnsortedSegmentSum",
     lowerByIds},
    {"SparseUnsortedSegmentMean", Lookup, "table, indices, ids -> Y", "Gather followed by UnsortedSegmentMean",
     lowerByIds},
    {"SparseUnsortedSegmentWeightedSum", Lookup, "table, weights, indices, ids -> Y",
     "Gather followed by UnsortedSegmentWeightedSum", lowerByIds},

    {"LengthsToRanges", Lookup, ofLengths, "The start and length of each segment", lowerLengthsToRanges,
     assumeLengths<0>},
    {"LengthsToOffsets", Lookup, ofLengths, "The start of each segment", lowerLengthsToOffsets, assumeLengths<0>},
    {"LengthsToSegmentIds", Lookup, ofLengths, "The segment of each element",
     [](NodeReader& op) { op.setOutput(cast(allSegments(op.input(0)).ids, DType::Int32)); }, assumeLengths<0>},
    {"LengthsRangeFill", Lookup, ofLengths, "The place of each element in its segment",
     [](NodeReader& op) { op.setOutput(cast(allSegments(op.input(0)).places, DType::Int32)); }, assumeLengths<0>},
    {"SegmentIdsToLengths", Lookup, "ids, like -> Y", "How often each id occurs",
     [](NodeReader& op) {
         op.setOutput(lengthsFrom(op.input(0), op.hasInput(1) ? op.input(1).dim(0) : countOf(op.input(0))));
     }},
    {"LengthsTile", Lookup, ragged, "Repeats each row its own number of times",
     [](NodeReader& op) { op.setOutput(gather(op.input(0), allSegments(op.input(1)).ids, 0)); }},
    {"LengthsGather", Lookup, "X, lengths, positions -> Y", "Takes whole segments by index", lowerLengthsGather},
    {"GatherRanges", Lookup, "X, ranges -> Y, lengths", "Joins the given ranges of a vector for each example",
     lowerGatherRanges},
    {"LengthsPad", Lookup, ragged, "Pads each segment to one length",
     [](NodeReader& op) {
         op.setOutput(
             mergedRows(packed(op.input(0), op.input(1), op.integer("target_length"), op.real("padding_value", -1))));
     }},
    {"PackSegments", Lookup, "lengths, X -> Y, present", "Pads segments into one tensor", lowerPackSegments,
     assumeLengths<0>},
    {"UnpackSegments", Lookup, "lengths, X -> Y", "Undoes PackSegments", lowerUnpackSegments, assumeLengths<0>},
    {"SplitByLengths", OpKind::Shape, "X, lengths -> Y...", "Splits a tensor at sums of lengths", lowerSplitByLengths},
    {"ReversePackedSegs", OpKind::Shape, ragged, "Reverses each sequence within its length", lowerReversePackedSegs},
};

}  // namespace

Rows segmentRows() { return rows; }

Segments segmentsOf(const Wire& lengths, const Dim& count) {
    const Wire ids = lengths.builder().add(SegmentIds{count}, {lengths});
    return {ids, iota(lengths.builder(), count) - gather(cast(startsOf(lengths), DType::Int64), ids, 0)};
}

}  // namespace kerf::caffe2
