#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/resize.h"

namespace kerf::caffe2 {
namespace {

void passOn(NodeReader& op) { op.setOutput(op.input(0)); }

void passAllOn(NodeReader& op) {
    for (int index = 0; index < op.outputCount(); ++index) op.setOutput(index, op.input(index));
}

void lowerSplit(NodeReader& op) {
    const Wire x = op.input(0);
    const int axis = normalizeAxis(joinAxis(op), x.rank());
    const int count = op.outputCount();
    Shape sizes = op.hasInput(1) ? op.inputDims(1) : toShape(op.integers("split"));
    if (sizes.empty() && count > 0) {
        require(mayEqual(x.dim(axis) % count, 0), "it cannot split {} into {} equal parts", x.dim(axis), count);
        sizes.assign(count, x.dim(axis) / count);
    }
    require(int(sizes.size()) == count, "it has {} outputs, but the sizes {}", count, sizes);
    const Wires parts = split(x, axis, sizes);
    const bool dropsAxis = op.has("axis") && op.flag("add_axis");
    for (int index = 0; index < count; ++index)
        op.setOutput(index, dropsAxis ? squeeze(parts[index], {axis}) : parts[index]);
}

Ints distinctDims(const NodeReader& op) {
    Ints axes = op.integers("dims");
    std::ranges::sort(axes);
    axes.erase(std::unique(axes.begin(), axes.end()), axes.end());
    return axes;
}

void lowerPrependDim(NodeReader& op) {
    const Wire x = op.input(0);
    const int64_t size = op.integer("dim_size");
    require(size > 0, "its dim_size is {}", size);
    Shape shape = dimsOf(x, 1, x.rank());
    shape.insert(shape.begin(), {size, x.dim(0) / size});
    op.setOutput(reshape(x, shape));
}

void lowerTile(NodeReader& op) {
    const Wire x = op.input(0);
    const int64_t axis = op.hasInput(2) ? integerIn(op.inputValue(2)) : op.integer("axis", 0);
    Shape repeats(x.rank(), 1);
    repeats[normalizeAxis(axis, x.rank())] = op.hasInput(1) ? sizeFrom(op.input(1)) : op.integer("tiles", 1);
    op.setOutput(tile(x, repeats));
}

void lowerExpand(NodeReader& op) {
    Shape shape = op.inputDims(1);
    std::ranges::replace(shape, Dim(-1), Dim(1));
    op.setOutput(expand(op.input(0), shape));
}

void lowerShape(NodeReader& op) {
    const Wire x = op.input(0);
    Shape dims;
    for (const int64_t axis : op.integers("axes")) dims.push_back(x.dim(axis));
    op.setOutput(dimValues(op.builder(), dims.empty() ? x.shape() : dims));
}

void lowerHasElements(NodeReader& op) {
    Dim total = 0;
    for (const Wire& x : op.inputs()) total = total + x.type().elements();
    op.setOutput(apply(Fn::Less, dimScalar(op.builder(), 0), dimScalar(op.builder(), total)));
}

/// Top, left, bottom and right. Each side falls back on `pad`.
Ints imagePads(const NodeReader& op) {
    if (op.integers("pads").size() == 4) return op.integers("pads");
    const int64_t all = op.integer("pad", 0);
    return {op.integer("pad_t", all), op.integer("pad_l", all), op.integer("pad_b", all), op.integer("pad_r", all)};
}

Wire padImage(const Wire& x, const Ints& pads, const Dim& sign, Pad::Mode mode = Pad::Mode::Constant,
              double value = 0) {
    requireRank(x, 4, "its input");
    const Pad pad{{0, 0, sign * pads[0], sign * pads[1]}, {0, 0, sign * pads[2], sign * pads[3]}, mode};
    return x.builder().add(pad, {x, scalarLike(x, value)});
}

void lowerPadImage(NodeReader& op) {
    const std::string name = op.text("mode", "constant");
    require(name == "constant" || name == "reflect" || name == "edge", "its mode \"{}\" has no meaning", name);
    require(op.integer("legacy_pad", 0) == 0, "it cannot have a legacy_pad");
    const Pad::Mode mode = name == "constant" ? Pad::Mode::Constant
                           : name == "edge"   ? Pad::Mode::Edge
                                              : Pad::Mode::Reflect;
    op.setOutput(
        fromChannelsFirst(op, padImage(toChannelsFirst(op, op.input(0)), imagePads(op), 1, mode, op.real("value", 0))));
}

int64_t blockSize(const NodeReader& op) {
    const int64_t block = op.integer("block_size", 2);
    require(block > 0 && !isChannelsLast(op), "it needs a positive block_size and the order NCHW");
    return block;
}

/// Caffe2 reads `pad` for every side but the top, whatever `pad_l`, `pad_b` and `pad_r` say.
Ints blockPads(const NodeReader& op) {
    const int64_t all = op.integer("pad", 0);
    return {op.integer("pad_t", all), all, all, all};
}

void lowerSpaceToBatch(NodeReader& op) {
    const int64_t block = blockSize(op);
    const Wire x = padImage(op.input(0), blockPads(op), 1);
    const Dim height = x.dim(2) / block;
    const Dim width = x.dim(3) / block;
    const Wire blocks = transpose(reshape(x, {x.dim(0), x.dim(1), height, block, width, block}), {3, 5, 0, 1, 2, 4});
    op.setOutput(reshape(blocks, {x.dim(0) * block * block, x.dim(1), height, width}));
}

void lowerBatchToSpace(NodeReader& op) {
    const int64_t block = blockSize(op);
    const Wire x = op.input(0);
    requireRank(x, 4, "its input");
    const Dim batch = x.dim(0) / (Dim(block) * block);
    const Wire blocks = transpose(reshape(x, {block, block, batch, x.dim(1), x.dim(2), x.dim(3)}), {2, 3, 4, 0, 5, 1});
    op.setOutput(padImage(reshape(blocks, {batch, x.dim(1), x.dim(2) * block, x.dim(3) * block}), blockPads(op), -1));
}

/// The height and width factors, from a second input or else from attributes.
std::vector<float> imageScales(const NodeReader& op, const Wire& x) {
    if (const Ints size = op.integers("output_size"); op.node().type == "Int8ResizeNearest" && !size.empty()) {
        require(size.size() == 2 && x.dim(2) != 0 && x.dim(3) != 0, "it cannot resize {} to {}", x.shape(), size);
        // Caffe2 rounds these down to whole numbers.
        const int64_t height = size[0] / x.dim(2).value(), width = size[1] / x.dim(3).value();
        return {1, 1, float(height), float(width)};
    }
    if (!op.hasInput(1)) return {1, 1, op.real("height_scale", 1), op.real("width_scale", 1)};
    const std::vector<double> given = op.inputValue(1).toDoubles();
    require(given.size() == 2, "it needs two scales, but gets {}", given.size());
    return {1, 1, float(given[0]), float(given[1])};
}

Wire resizeImage(const NodeReader& op, const Wire& image, Resize::Mode mode) {
    const Wire x = toChannelsFirst(op, image);
    requireRank(x, 4, "its input");
    Resize resize{x.shape(), imageScales(op, x), mode};
    for (const int axis : {2, 3})
        resize.shape[axis] = scaledSize(x.dim(axis), resize.scales[axis], op.builder().symbols());
    if (mode == Resize::Mode::Linear) {
        resize.coordinates = Resize::Coordinates::AlignCorners;
        resize.scales.clear();
    }
    return fromChannelsFirst(op, op.add(resize, {x}));
}

void assumeChannelsMoved(Assumptions& op, bool toLast) {
    const TensorType* y = op.output(0);
    if (!y || y->rank() < 3) return;
    TensorType x = *y;
    std::rotate(x.shape.begin() + 1, toLast ? x.shape.end() - 1 : x.shape.begin() + 2, x.shape.end());
    op.assumeInput(0, x);
}

/// One unknown input makes up the rest of a known result. With `add_axis`, all inputs are alike.
void assumeConcat(Assumptions& op) {
    const int count = int(op.node().inputs.size());
    const TensorType* y = op.output(0);
    if (!y) return;
    const int axis = normalizeAxis(joinAxis(op), y->rank());
    TensorType rest = *y;
    if (op.flag("add_axis")) rest.shape.erase(rest.shape.begin() + axis);
    int unknown = 0;
    for (int index = 0; index < count && !op.flag("add_axis"); ++index) {
        const TensorType* x = op.input(index);
        if (x ? x->rank() != y->rank() : ++unknown > 1) return;
        if (x) rest.shape[axis] = rest.shape[axis] - x->shape[axis];
    }
    for (int index = 0; index < count; ++index) op.assumeInput(index, rest);
}

constexpr OpKind moves = OpKind::Shape;
constexpr std::string_view one = "X -> Y";
constexpr auto same = assumeSameType;

constexpr OpDefinition rows[] = {
    {"Alias", moves, one, "Another name for X", passOn, same},
    {"AliasWithName", moves, one, "Another name for X", passOn, same},
    {"Copy", moves, one, "A copy of X", passOn, same},
    {"CopyCPUToGPU", moves, one, "Copies X to a GPU", passOn, same},
    {"CopyGPUToCPU", moves, one, "Copies X from a GPU", passOn, same},
    {"CopyCPUToIDEEP", moves, one, "Copies X to the IDEEP device", passOn, same},
    {"CopyIDEEPToCPU", moves, one, "Copies X from the IDEEP device", passOn, same},
    {"CopyFromCPUInput", moves, one, "Copies X to the op's device", passOn, same},
    {"CopyOnDeviceLike", moves, "X, like -> Y", "Copies X to the device of another tensor", passOn, same},
    {"EnsureCPUOutput", moves, one, "Copies X to the CPU", passOn, same},
    {"EnsureDense", moves, one, "Passes X on, and makes its gradient dense", passOn, same},
    {"StopGradient", moves, one, "Passes X on, and no gradient back", passOn, same},
    {"NegateGradient", moves, one, "Passes X on, and the negated gradient back", passOn, same},
    {"NanCheck", moves, "X... -> Y", "Passes X on; Kerf does not stop at a NaN", passOn, same},
    {"Int8FCPackWeight", moves, one, "Packs a weight, which Kerf does when it compiles", passOn},
    {"Int8ConvPackWeight", moves, one, "Packs a weight, which Kerf does when it compiles", passOn},
    {"DataCouple", moves, "X... -> Y...", "Passes its first inputs on once all are ready", passAllOn},
    {"AsyncNetBarrier", moves, "X... -> Y...", "Passes its inputs on once all are ready", passAllOn},

    {"Reshape", moves, "X, shape -> Y, old_shape", "The same elements under another shape", lowerReshape},
    {"ResizeLike", moves, "X, like -> Y", "The same elements under the shape of another tensor",
     [](NodeReader& op) { op.setOutput(reshape(op.input(0), op.input(1).shape())); }},
    {"Flatten", moves, one, "Flattens to two dims, parted at `axis`", lowerFlatten},
    {"FlattenToVec", moves, one, "Flattens to one dim",
     [](NodeReader& op) { op.setOutput(reshape(op.input(0), {op.input(0).type().elements()})); }},
    {"ExpandDims", moves, one, "Inserts dims of 1",
     [](NodeReader& op) { op.setOutput(unsqueeze(op.input(0), distinctDims(op))); }},
    {"Squeeze", moves, one, "Removes dims of 1",
     [](NodeReader& op) { op.setOutput(squeeze(op.input(0), distinctDims(op))); }},
    {"PrependDim", moves, one, "Splits the first dim in two", lowerPrependDim},
    {"MergeDim", moves, one, "Merges the first two dims",
     [](NodeReader& op) { op.setOutput(mergedRows(op.input(0))); }},
    {"Transpose", moves, one, "Permutes the axes", lowerTranspose},
    {"NCHW2NHWC", moves, one, "Moves the channels to the last axis",
     [](NodeReader& op) { op.setOutput(moveAxis(op.input(0), 1, -1)); },
     [](Assumptions& op) { assumeChannelsMoved(op, true); }},
    {"NHWC2NCHW", moves, one, "Moves the channels to the second axis",
     [](NodeReader& op) { op.setOutput(moveAxis(op.input(0), -1, 1)); },
     [](Assumptions& op) { assumeChannelsMoved(op, false); }},
    {"ChannelShuffle", moves, one, "Interleaves groups of channels",
     [](NodeReader& op) { op.setOutput(shuffleChannels(op, op.input(0))); }, same},
    {"SpaceToBatch", moves, one, "Moves blocks of an image into the batch", lowerSpaceToBatch},
    {"BatchToSpace", moves, one, "Moves examples of the batch into blocks of an image", lowerBatchToSpace},

    {"Concat", moves, "X... -> Y, sizes", "Joins tensors along an axis", lowerConcat, assumeConcat},
    {"DepthConcat", moves, "X... -> Y, sizes", "The old name of Concat", lowerConcat, assumeConcat},
    {"Split", moves, "X, sizes -> Y...", "Splits a tensor along an axis", lowerSplit},
    {"DepthSplit", moves, "X, sizes -> Y...", "The old name of Split", lowerSplit},
    {"Slice", moves, "X, starts, ends -> Y", "A part of a tensor", lowerSlice},
    {"Tile", moves, "X, tiles, axis -> Y", "Repeats a tensor along an axis", lowerTile},
    {"NumpyTile", moves, "X, repeats -> Y", "Repeats a tensor along every axis",
     [](NodeReader& op) { op.setOutput(tile(op.input(0), op.inputDims(1))); }},
    {"Expand", moves, "X, shape -> Y", "Broadcasts to a shape", lowerExpand},
    {"PadImage", moves, one, "Pads the height and width", lowerPadImage},
    {"ResizeNearest", moves, "X, scales -> Y", "Scales an image, taking the nearest pixel",
     [](NodeReader& op) { op.setOutput(resizeNearest(op, op.input(0))); }},
    {"UpsampleBilinear", moves, "X, scales -> Y", "Scales an image, blending four pixels",
     [](NodeReader& op) { op.setOutput(resizeImage(op, op.input(0), Resize::Mode::Linear)); }},

    {"Shape", OpKind::Constant, "X -> shape", "The dims of a tensor", lowerShape},
    {"Size", OpKind::Constant, "X -> size", "The number of elements",
     [](NodeReader& op) { op.setOutput(dimScalar(op.builder(), op.input(0).type().elements())); }},
    {"IsEmpty", OpKind::Constant, one, "Whether a tensor has no elements",
     [](NodeReader& op) {
         op.setOutput(apply(Fn::Equal, dimScalar(op.builder(), op.input(0).type().elements()), 0.0));
     }},
    {"HasElements", OpKind::Constant, "X... -> Y", "Whether any input has an element", lowerHasElements},
};

}  // namespace

Rows shapeRows() { return rows; }

void lowerConcat(NodeReader& op) { lowerConcatAlong(op, joinAxis(op)); }

void lowerConcatAlong(NodeReader& op, int64_t givenAxis) {
    Wires parts = op.inputs();
    const bool addsAxis = op.has("axis") && op.flag("add_axis");
    const int axis = normalizeAxis(givenAxis, op.input(0).rank() + (addsAxis ? 1 : 0));
    Shape sizes;
    for (Wire& part : parts) {
        if (addsAxis) part = unsqueeze(part, {axis});
        sizes.push_back(part.dim(axis));
    }
    op.setOutput(concat(parts, axis));
    if (op.hasOutput(1)) op.setOutput(1, cast(dimValues(op.builder(), sizes), DType::Int32));
}

void lowerFlatten(NodeReader& op) { op.setOutput(flatten(op.input(0), splitAxis(op, "axis", op.input(0).rank()))); }

void lowerReshape(NodeReader& op) {
    const Wire x = op.input(0);
    Shape shape = op.hasInput(1) ? op.inputDims(1) : toShape(op.integers("shape"));
    // A 0 copies the input's dim, unless the input is empty.
    for (int axis = 0; axis < std::min<int>(x.rank(), shape.size()); ++axis) {
        if (shape[axis] == 0 && x.type().elements() != 0) shape[axis] = x.dim(axis);
    }
    if (x.type().elements() == 0) std::ranges::replace(shape, Dim(-1), Dim(0));
    op.setOutput(reshape(x, shape));
    if (!op.hasOutput(1)) return;
    op.setOutput(1, cast(dimValues(op.builder(), x.shape()), op.hasInput(1) ? op.input(1).dtype() : DType::Int64));
}

void lowerSlice(NodeReader& op) {
    Wire x = op.input(0);
    const Shape starts = op.hasInput(1) ? op.inputDims(1) : toShape(op.integers("starts"));
    const Shape ends = op.hasInput(2) ? op.inputDims(2) : toShape(op.integers("ends"));
    require(starts.size() == ends.size() && int(starts.size()) <= x.rank(),
            "its starts {} and ends {} do not suit the input {}", starts, ends, x.shape());
    for (int axis = 0; axis < int(starts.size()); ++axis) {
        const Dim size = x.dim(axis);
        // -1 is the end itself, not the last element.
        const auto position = [&](const Dim& index) {
            return isLess(index, 0) == true ? size + 1 + index : min(index, size);
        };
        const Dim start = position(starts[axis]);
        if (size != 0) x = narrow(x, axis, start, position(ends[axis]) - start);
    }
    op.setOutput(x);
}

void lowerTranspose(NodeReader& op) { op.setOutput(transposeOrReverse(op.input(0), op.integers("axes"))); }

Wire resizeNearest(const NodeReader& op, const Wire& x) { return resizeImage(op, x, Resize::Mode::Nearest); }

Wire shuffleChannels(const NodeReader& op, const Wire& x) {
    const int64_t groups = op.integer("group", 1);
    require(groups > 0, "it has {} groups", groups);
    const int axis = normalizeAxis(channelAxis(op, x.rank()), x.rank());
    Shape shape = x.shape();
    shape[axis] = shape[axis] / groups;
    shape.insert(shape.begin() + axis, groups);
    return reshape(moveAxis(reshape(x, shape), axis, axis + 1), x.shape());
}

}  // namespace kerf::caffe2
