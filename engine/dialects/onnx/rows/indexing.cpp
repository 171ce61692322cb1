#include "engine/ir/ops/indexing.h"

#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/sorting.h"

namespace kerf::onnx {
namespace {

int axisOf(const NodeReader& op) { return normalizeAxis(op.integer("axis", 0), op.input(0).rank()); }

Scatter::Combine combineOf(const NodeReader& op) {
    return Scatter::Combine(choice(op, "reduction", {"none", "add", "mul", "max", "min"}));
}

void lowerScatterElements(NodeReader& op) {
    op.setOutput(op.add(Scatter{axisOf(op), combineOf(op)}, {op.input(0), op.input(1), op.input(2)}));
}

/// The data of GatherND or ScatterND as rows, and the row that each tuple of indices names.
struct RowLookup {
    Wire table;
    Wire rows;
    Shape rowShape;

    RowLookup(const Wire& data, const Wire& indices, int64_t batchDims) {
        Builder& builder = data.builder();
        const int64_t depth = indices.dim(-1).value();
        require(batchDims >= 0 && batchDims < indices.rank() && depth > 0 && depth <= data.rank() - batchDims,
                "indices {} do not fit data {}", indices.type(), data.type());
        table = flatten(data, batchDims + depth);
        rowShape = dimsOf(data, int(batchDims + depth), data.rank());
        for (int64_t axis = 0; axis < batchDims + depth; ++axis) {
            // Looking an index up among the positions checks its range, and counts a negative one from the end.
            const Wire positions = iota(builder, data.dim(axis));
            const Wire position = axis < batchDims ? alongAxis(positions, axis, indices.rank() - 1)
                                                   : gather(positions, select(indices, -1, axis - batchDims), 0);
            rows = rows ? rows * dimScalar(builder, data.dim(axis)) + position : position;
        }
    }
};

void lowerGatherND(NodeReader& op) {
    const RowLookup lookup(op.input(0), op.input(1), op.integer("batch_dims", 0));
    op.setOutput(reshape(gather(lookup.table, lookup.rows, 0), joined({lookup.rows.shape(), lookup.rowShape})));
}

void lowerScatterND(NodeReader& op) {
    const RowLookup lookup(op.input(0), op.input(1), 0);
    const Dim count = lookup.rows.type().elements();
    const Wire rows = reshape(lookup.rows, {count, 1});
    const Wire updates = reshape(op.input(2), {count, lookup.table.dim(1)});
    op.setOutput(reshape(op.add(Scatter{0, combineOf(op)}, {lookup.table, rows, updates}), op.input(0).shape()));
}

void lowerTensorScatter(NodeReader& op) {
    const Wire cache = op.input(0);
    const Wire update = op.input(1);
    const int axis = normalizeAxis(op.integer("axis", -2), cache.rank());
    Wire positions = alongAxis(iota(op.builder(), update.dim(axis)), axis, cache.rank());
    if (op.hasInput(2)) positions = positions + alongAxis(op.input(2), 0, cache.rank());
    if (choice(op, "mode", {"linear", "circular"}) == 1) {
        positions = apply(Fn::Mod, positions, dimScalar(op.builder(), cache.dim(axis)));
    }
    positions = reshape(positions, joined({Shape(cache.rank() - positions.rank(), 1), positions.shape()}));
    op.setOutput(op.add(Scatter{axis}, {cache, positions, update}));
}

void lowerNonZero(NodeReader& op) {
    const Wire x = op.input(0);
    op.setOutput(op.add(NonZero{}, {x.rank() == 0 ? reshape(x, {1}) : x}));
}

void lowerCompress(NodeReader& op) {
    const Wire chosen = positionsOf(op.input(1));
    op.setOutput(op.has("axis") ? gather(op.input(0), chosen, axisOf(op))
                                : gather(reshape(op.input(0), {-1}), chosen, 0));
}

void lowerUnique(NodeReader& op) {
    const Wire x = op.has("axis") ? op.input(0) : reshape(op.input(0), {-1});
    const int64_t axis = op.integer("axis", 0);
    const Wires groups = op.builder().addAll(UniqueRows{op.flag("sorted", true)}, {flatten(moveAxis(x, axis, 0), 1)});
    op.setOutputs({gather(x, groups[0], axis), groups[0], groups[1], groups[2]});
}

void lowerOneHot(NodeReader& op) {
    const Wire given = cast(op.input(0), DType::Int64);
    const std::optional<Tensor> real = isFloat(op.input(1).dtype()) ? op.input(1).value() : std::nullopt;
    const Dim depth = real ? integerIn(*real) : inputDim(op, 1);
    const int axis = normalizeAxis(op.integer("axis", -1), given.rank() + 1);
    const Wire indices = where(apply(Fn::Less, given, 0), given + dimScalar(op.builder(), depth), given);
    const Wire isHot =
        apply(Fn::Equal, unsqueeze(indices, {axis}), alongAxis(iota(op.builder(), depth), axis, given.rank() + 1));
    const Wire values = reshape(op.input(2), {2});
    op.setOutput(where(isHot, select(values, 0, 1), select(values, 0, 0)));
}

void lowerReverseSequence(NodeReader& op) {
    op.setOutput(reverseSequences(op.input(0), op.input(1), op.integer("time_axis", 0), op.integer("batch_axis", 1)));
}

constexpr OpKind lookup = OpKind::Lookup;
constexpr std::string_view gathers = "data, indices -> output";
constexpr std::string_view scatters = "data, indices, updates -> output";

constexpr OpDefinition rows[] = {
    {"Compress", lookup, "input, condition -> output", "Keeps the slices where a condition holds.", lowerCompress},
    {"Gather", lookup, gathers, "Takes slices along an axis by index.",
     [](NodeReader& op) { op.setOutput(gather(op.input(0), op.input(1), axisOf(op))); }},
    {"GatherElements", lookup, gathers, "Takes one element for each index.",
     [](NodeReader& op) { op.setOutput(op.add(GatherElements{axisOf(op)}, {op.input(0), op.input(1)})); }},
    {"GatherND", lookup, gathers, "Takes slices by tuples of indices.", lowerGatherND},
    {"NonZero", lookup, "X -> Y", "Coordinates of the elements that are not 0.", lowerNonZero},
    {"OneHot", lookup, "indices, depth, values -> output", "Turns indices into one-hot vectors.", lowerOneHot},
    {"ReverseSequence", OpKind::Shape, "input, sequence_lens -> Y", "Reverses the first steps of each sequence.",
     lowerReverseSequence},
    {"Scatter", lookup, scatters, "The old name of ScatterElements.", lowerScatterElements},
    {"ScatterElements", lookup, scatters, "Writes one element for each index.", lowerScatterElements},
    {"ScatterND", lookup, scatters, "Writes slices by tuples of indices.", lowerScatterND},
    {"TensorScatter", lookup, "past_cache, update, write_indices -> present_cache",
     "Writes new steps into a key or value cache.", lowerTensorScatter},
    {"Unique", lookup, "X -> Y, indices, inverse_indices, counts", "The distinct elements or slices.", lowerUnique},
};

}  // namespace

Rows indexingRows() { return rows; }

}  // namespace kerf::onnx
