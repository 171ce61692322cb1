#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/movement.h"

namespace kerf::onnx {
namespace {

Dim productWithoutZeros(Shape dims) {
    std::erase(dims, 0);
    return product(dims);
}

void lowerReshape(NodeReader& op) {
    const Wire x = op.input(0);
    Shape shape = op.opset() < 5 ? toShape(op.integers("shape")) : op.inputDims(1);
    const bool zeroCopies = !op.flag("allowzero");
    for (int axis = 0; axis < shape.size(); ++axis) {
        if (shape[axis] == 0 && zeroCopies) shape[axis] = x.dim(axis);
    }
    // Beside a 0 any size would do for -1. ONNX Runtime takes the one that the other dims leave, as for an empty batch.
    if (const auto open = std::ranges::find(shape, Dim(-1));
        open != shape.end() && product(shape) == 0 && x.type().elements() == 0)
        *open = productWithoutZeros(x.shape()) / -productWithoutZeros(shape);
    op.setOutput(reshape(x, shape));
}

void lowerSqueeze(NodeReader& op) {
    const Wire x = op.input(0);
    Ints axes = listArgument(op, "axes", 1, 13);
    if (axes.empty()) {
        for (int axis = 0; axis < x.rank(); ++axis) {
            const std::optional<bool> isOne = isEqual(x.dim(axis), 1);
            require(isOne.has_value(), "it names no axes, so its rank depends on whether {} is 1", x.dim(axis));
            if (*isOne) axes.push_back(axis);
        }
    }
    op.setOutput(squeeze(x, axes));
}

void lowerConcat(NodeReader& op) {
    Wires parts = op.inputs();
    std::erase_if(parts, [](const Wire& part) { return !part; });
    require(!parts.empty(), "it has no inputs");
    op.setOutput(concat(parts, op.integer("axis")));
}

void lowerSplit(NodeReader& op) {
    const Wire x = op.input(0);
    const int64_t axis = op.integer("axis", 0);
    const int64_t count = op.integer("num_outputs", op.outputCount());
    require(count == op.outputCount() && count > 0, "it has {} outputs for {} parts", op.outputCount(), count);
    Shape sizes = op.hasInput(1) ? op.inputDims(1) : toShape(op.integers("split"));
    if (sizes.empty()) {
        sizes.assign(count, op.opset() < 18 ? x.dim(axis) / count : ceilDiv(x.dim(axis), count));
        if (op.opset() >= 18) sizes.back() = x.dim(axis) - sizes.back() * (count - 1);
    }
    require(sizes.size() == count, "it has {} outputs for the sizes {}", count, toString(sizes));
    op.setOutputs(split(x, axis, sizes));
}

/// A Slice's start or end as a position in [low, high]; nothing where data decides from which end it counts.
std::optional<Dim> slicePosition(const Dim& index, const Dim& size, const Dim& low, const Dim& high) {
    // Exporters write "to the end" as a huge number.
    constexpr int64_t huge = 999'999'999;
    if (index.isConstant() && !size.isConstant() && index.value() >= huge) return high;
    if (index.isConstant() && !size.isConstant() && index.value() <= -huge) return low;
    if (index == 0) return 0;
    if (isLess(index, 0).value_or(false)) return max(index + size, low);
    // An index such as size - 1 is negative only for sizes so small that counting from the end also gives `low`.
    const bool countsFromStart = isLess(index, 0) == false || (low == 0 && isLess(index, size - 2) == false);
    if (countsFromStart) return min(max(index, 0), high);
    if (std::ranges::any_of(index.symbols(), Symbols::isFresh)) return std::nullopt;
    const Dim isNegative = min(max(-index, 0), 1);
    return min(max(index + isNegative * size, low), high);
}

/// Where a backward Slice starts, which is -1 on an empty axis.
std::optional<Dim> backwardStart(const Dim& index, const Dim& size) {
    if (index == -1) return size - 1;
    const std::optional<Dim> position = slicePosition(index, size, 0, size - 1);
    return position ? std::optional(min(*position, size - 1)) : std::nullopt;
}

void lowerSlice(NodeReader& op) {
    const Wire x = op.input(0);
    const auto bounds = [&](std::string_view name, int index) {
        return op.opset() < 10 ? toShape(op.integers(name)) : op.input(index).contents();
    };
    const std::optional<Contents> starts = bounds("starts", 1);
    const std::optional<Contents> ends = bounds("ends", 2);
    const size_t count = starts ? starts->size() : op.input(1).type().elements().value();
    Ints axes = listArgument(op, "axes", 3, 10);
    Ints steps = listArgument(op, "steps", 4, 10);
    if (axes.empty()) axes = axisRange(0, int64_t(std::min<size_t>(count, x.rank())));
    if (steps.empty()) steps.assign(axes.size(), 1);
    require(axes.size() == count && steps.size() == count && (!ends || ends->size() == count),
            "its starts, ends, axes and steps differ in length");

    Slice slice{Shape(x.rank()), x.shape(), Ints(x.rank(), 1)};
    for (size_t i = 0; i < count; ++i) {
        require(steps[i] != 0, "a step is 0");
        const int axis = normalizeAxis(axes[i], x.rank());
        const Dim& size = x.dim(axis);
        const int64_t step = std::clamp<int64_t>(steps[i], -INT32_MAX, INT32_MAX);
        const Dim last = step > 0 ? size : size - 1;
        std::optional<Dim> start;
        if (starts) start = step > 0 ? slicePosition((*starts)[i], size, 0, last) : backwardStart((*starts)[i], size);
        auto end = ends ? slicePosition((*ends)[i], size, step > 0 ? 0 : -1, last) : std::nullopt;
        // As in ONNX Runtime, the largest integer means "to the end" also when stepping backwards.
        if (step < 0 && ends && ((*ends)[i] == INT64_MAX || (*ends)[i] == INT32_MAX)) end = -1;
        // No size is negative, though its expression may not show that.
        if (step == 1 && start == Dim(0) && end == size) continue;
        const auto unknown = [&] { return op.builder().symbols().fresh(size.bound()); };
        slice.sizes[axis] = size == 0      ? 0
                            : start && end ? max(ceilDiv(step > 0 ? *end - *start : *start - *end, std::abs(step)), 0)
                                           : unknown();
        // The same size, in the form that people would write.
        if (step == 1 && end == size && start && start != Dim(0) && (*starts)[i].isConstant()) {
            const Dim index = std::clamp<int64_t>((*starts)[i].value(), -INT32_MAX, INT32_MAX);
            if (!size.isConstant()) slice.sizes[axis] = index.value() < 0 ? min(size, -index) : max(size - index, 0);
        }
        slice.starts[axis] = slice.sizes[axis] == 0 ? 0 : start ? *start : unknown();
        slice.steps[axis] = step;
    }
    const bool takesAll = slice.sizes == x.shape() && std::ranges::all_of(steps, [](int64_t step) { return step > 0; });
    op.setOutput(takesAll ? x : op.add(slice, {x}));
}

void lowerPad(NodeReader& op) {
    const Wire x = op.input(0);
    const Shape pads = op.opset() < 11 ? toShape(op.integers("pads")) : op.inputDims(1);
    const Ints axes = op.hasInput(3) ? op.inputInts(3) : axisRange(0, x.rank());
    require(pads.size() == 2 * axes.size(), "pads {} do not give both sides of {} axes", toString(pads), axes.size());
    Pad pad{Shape(x.rank()), Shape(x.rank()), Pad::Mode(choice(op, "mode", {"constant", "reflect", "edge", "wrap"}))};
    const std::optional<Contents> stated = op.opset() < 11 ? pads : op.input(1).contents();
    for (size_t i = 0; i < axes.size(); ++i) {
        const int axis = normalizeAxis(axes[i], x.rank());
        const size_t end = axes.size() + i;
        // An amount that only a run can tell may be negative, so the symbol stands for the whole size.
        const bool isKnown = stated && (*stated)[i] == pads[i] && (*stated)[end] == pads[end];
        pad.before[axis] = pads[i];
        pad.after[axis] = isKnown ? pads[end] : op.builder().symbols().fresh() - x.dim(axis) - pads[i];
    }
    const bool hasValue = op.hasInput(2) && op.input(2).type().elements() != 0;
    const Wire value = hasValue ? scalarInput(op, 2, 0, x.dtype()) : scalarLike(x, op.real("value", 0));
    op.setOutput(pads == Shape(pads.size()) ? x : op.add(pad, {x, value}));
}

void lowerCenterCropPad(NodeReader& op) {
    Wire x = op.input(0);
    const Shape sizes = op.inputDims(1);
    const Ints axes = op.has("axes") ? op.integers("axes") : axisRange(0, x.rank());
    require(sizes.size() == axes.size(), "shape {} does not fit {} axes", toString(sizes), axes.size());
    for (size_t i = 0; i < axes.size(); ++i) {
        const Dim growth = sizes[i] - x.dim(axes[i]);
        const Dim before = max(growth, 0) / 2 - max(-growth, 0) / 2;
        x = padAxis(x, axes[i], before, growth - before);
    }
    op.setOutput(x);
}

template <bool toSpace>
void lowerBlockShuffle(NodeReader& op) {
    const Wire x = op.input(0);
    requireRank(x, 4, "the input");
    const int64_t block = op.integer("blocksize");
    require(block > 0 && block < 1 << 16, "blocksize is {}", block);
    const bool depthFirst = choice(op, "mode", {"DCR", "CRD"}) == 0;
    const Dim& batch = x.dim(0);
    const Dim channels = toSpace ? x.dim(1) / (block * block) : x.dim(1);
    const Dim height = toSpace ? x.dim(2) : x.dim(2) / block;
    const Dim width = toSpace ? x.dim(3) : x.dim(3) / block;
    if (toSpace) {
        const Wire blocks =
            depthFirst ? transpose(reshape(x, {batch, block, block, channels, height, width}), {0, 3, 4, 1, 5, 2})
                       : transpose(reshape(x, {batch, channels, block, block, height, width}), {0, 1, 4, 2, 5, 3});
        return op.setOutput(reshape(blocks, {batch, channels, height * block, width * block}));
    }
    const Wire blocks = reshape(x, {batch, channels, height, block, width, block});
    op.setOutput(reshape(transpose(blocks, depthFirst ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}),
                         {batch, channels * block * block, height, width}));
}

constexpr OpKind shape = OpKind::Shape;

constexpr OpDefinition rows[] = {
    {"CenterCropPad", shape, "input_data, shape -> output_data", "Crops or pads evenly to a size.", lowerCenterCropPad},
    {"Concat", shape, "inputs... -> result", "Joins tensors along an axis.", lowerConcat},
    {"DepthToSpace", shape, "input -> output", "Spreads channels into blocks of pixels.", lowerBlockShuffle<true>},
    {"Expand", shape, "input, shape -> output", "Broadcasts to a shape.",
     [](NodeReader& op) { op.setOutput(expand(op.input(0), op.inputDims(1))); }},
    {"Flatten", shape, "input -> output", "Reshapes to a matrix.",
     [](NodeReader& op) { op.setOutput(flatten(op.input(0), op.integer("axis", 1))); }},
    {"Identity", shape, "input -> output", "Passes its input on.", [](NodeReader& op) { op.setOutput(op.input(0)); }},
    {"Pad", shape, "data, pads, constant_value, axes -> output", "Adds elements at the edges.", lowerPad},
    {"Reshape", shape, "data, shape -> reshaped", "The same elements in another shape.", lowerReshape},
    {"Slice", shape, "data, starts, ends, axes, steps -> output", "Takes a range along axes.", lowerSlice},
    {"SpaceToDepth", shape, "input -> output", "Folds blocks of pixels into channels.", lowerBlockShuffle<false>},
    {"Split", shape, "input, split -> outputs...", "Divides a tensor along an axis.", lowerSplit},
    {"Squeeze", shape, "data, axes -> squeezed", "Removes dims of 1.", lowerSqueeze},
    {"Tile", shape, "input, repeats -> output", "Repeats a tensor along each axis.",
     [](NodeReader& op) { op.setOutput(tile(op.input(0), op.inputDims(1))); }},
    {"Transpose", shape, "data -> transposed", "Reorders axes.",
     [](NodeReader& op) { op.setOutput(transposeOrReverse(op.input(0), op.integers("perm"))); }},
    {"Unsqueeze", shape, "data, axes -> expanded", "Inserts dims of 1.",
     [](NodeReader& op) { op.setOutput(unsqueeze(op.input(0), listArgument(op, "axes", 1, 13))); }},
};

}  // namespace

Rows shapeRows() { return rows; }

}  // namespace kerf::onnx
