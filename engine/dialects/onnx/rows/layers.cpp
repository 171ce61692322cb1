#include <ranges>

#include "engine/dialects/onnx/rows/einsum.h"
#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/indexing.h"
#include "engine/ir/ops/matmul.h"
#include "engine/ir/ops/pool.h"
#include "engine/ir/ops/sampling.h"

namespace kerf::onnx {
namespace {

Shape spatialDims(const Wire& x) { return dimsOf(x, 2, x.rank()); }

WindowSpec weightWindow(const NodeReader& op, const Wire& weight) {
    const Ints kernel = toInts(spatialDims(weight));
    const Ints stated = op.integers("kernel_shape");
    require(stated.empty() || stated == kernel, "kernel_shape is {}, and the weight is {}", toString(stated),
            weight.type());
    return windowSpec(op, kernel);
}

void lowerConvTranspose(NodeReader& op) {
    const Wire x = op.input(0);
    WindowSpec spec = weightWindow(op, op.input(1));
    Ints size = op.integers("output_shape");
    if (size.size() == spec.kernel.size() + 2) size.erase(size.begin(), size.begin() + 2);
    // Given a size, ONNX puts the odd element of padding at the start unless told otherwise.
    if (!size.empty() && spec.fit == WindowSpec::Fit::Floor) spec.fit = WindowSpec::Fit::SameLower;
    const Window window = Window::resolveTransposed(spatialDims(x), spec, op.integers("output_padding"), size);
    op.setOutput(op.add(ConvTranspose{window, op.integer("group", 1)}, withBias(x, op.input(1), op.optionalInput(2))));
}

/// Whether it is a layer of 16-bit floats that only adds a bias to each column. Devices have a kernel for that.
bool isNarrowLinearLayer(const NodeReader& op) {
    const Wire b = op.input(1);
    if (!isFloat(b.dtype()) || elementBits(b.dtype()) != 16 || op.input(0).rank() != 2 || !op.hasInput(2)) return false;
    const Dim& columns = b.dim(op.flag("transB") ? 0 : -1);
    const Shape& bias = op.input(2).shape();
    return op.real("alpha", 1) == 1 && op.real("beta", 1) == 1 && (bias == Shape{columns} || bias == Shape{1, columns});
}

void lowerGemm(NodeReader& op) {
    ignore(op, {"broadcast"});
    if (isNarrowLinearLayer(op)) return op.setOutput(op.add(MatMul{op.flag("transA"), op.flag("transB")}, op.inputs()));
    const bool hasSeveralSteps = op.hasInput(2) || op.real("alpha", 1) != 1;
    const Wire a = widenedIf(hasSeveralSteps, op.input(0));
    op.setOutput(cast(gemmOf(op, a, widenedIf(hasSeveralSteps, op.input(1))), op.input(0).dtype()));
}

void lowerAveragePool(NodeReader& op) {
    const Pool::Kind kind = op.flag("count_include_pad") ? Pool::Kind::AverageWithPadding : Pool::Kind::Average;
    op.setOutput(op.add(Pool{kind, poolWindow(op, op.input(0))}, {op.input(0)}));
}

Wire columnMajor(const Wire& positions, const Shape& plane) {
    Builder& builder = positions.builder();
    Wire result = scalarLike(positions, 0);
    Wire rest = positions;
    for (const Dim& size : std::span(plane) | std::views::reverse) {
        const Wire length = dimScalar(builder, size);
        result = result * length + apply(Fn::Mod, rest, length);
        rest = rest / length;
    }
    return result;
}

void lowerMaxPool(NodeReader& op) {
    const Wire x = op.input(0);
    const Window window = poolWindow(op, x);
    const bool isColumnMajor = op.flag("storage_order");
    op.setOutput(op.add(Pool{Pool::Kind::Max, window}, {x}));
    if (!op.hasOutput(1)) return;
    const Wire inPlane = op.add(Pool{Pool::Kind::ArgMax, window}, {x});
    const Wire planes =
        reshape(iota(op.builder(), x.dim(0) * x.dim(1)), joined({dimsOf(x, 0, 2), Shape(window.rank(), 1)}));
    const Wire starts = planes * dimScalar(op.builder(), product(spatialDims(x)));
    op.setOutput(1, starts + (isColumnMajor ? columnMajor(inPlane, spatialDims(x)) : inPlane));
}

void lowerMaxUnpool(NodeReader& op) {
    const Wire x = op.input(0);
    const Window window = Window::resolveTransposed(spatialDims(x), windowSpec(op, op.integers("kernel_shape")));
    const Shape shape = op.hasInput(2) ? op.inputDims(2) : joined({dimsOf(x, 0, 2), window.outputSize});
    const Wire zeros = filled(op.builder(), {product(shape)}, 0, x.dtype());
    op.setOutput(reshape(op.add(Scatter{0}, {zeros, reshape(op.input(1), {-1}), reshape(x, {-1})}), shape));
}

template <Reduce::Kind kind>
Wire overPlanes(const Wire& x) {
    require(x.rank() > 2, "needs [N, C, spatial...], not {}", x.type());
    return reduce(kind, x, axisRange(2, x.rank()), true);
}

template <bool global>
void lowerLpPool(NodeReader& op) {
    const auto p = double(op.integer("p", 2));
    const Wire powers = apply(Fn::Pow, apply(Fn::Abs, widened(op.input(0))), p);
    const Wire sums = global ? overPlanes<Reduce::Kind::Sum>(powers)
                             : op.add(Pool{Pool::Kind::Sum, poolWindow(op, powers)}, {powers});
    op.setOutput(cast(apply(Fn::Pow, sums, 1 / p), op.input(0).dtype()));
}

/// Where each tap of each window lies along one axis of the padded input. It broadcasts to [kernel..., output...].
Wire tapPositions(Builder& builder, const Window& window, int axis) {
    const int rank = window.rank();
    const Wire taps = alongAxis(iota(builder, window.kernel[axis]), axis, 2 * rank);
    const Wire windows = alongAxis(iota(builder, window.outputSize[axis]), rank + axis, 2 * rank);
    return taps * double(window.dilations[axis]) + windows * double(window.strides[axis]);
}

void lowerDeformConv(NodeReader& op) {
    const Wire x = widened(op.input(0));
    const Wire weight = widened(op.input(1));
    const Window window = Window::resolve(spatialDims(x), weightWindow(op, weight));
    const int rank = window.rank();
    const int64_t groups = op.integer("group", 1);
    const int64_t offsetGroups = op.integer("offset_group", 1);
    require(groups > 0 && offsetGroups > 0, "it has {} groups and {} offset groups", groups, offsetGroups);
    const Dim images = x.dim(0) * offsetGroups;
    const Dim taps = window.volume();
    const Dim places = product(window.outputSize);
    const Wire offsets = reshape(widened(op.input(2)), {images, taps, rank, places});
    const auto number = [&](const Dim& dim) { return dimScalar(op.builder(), dim, x.dtype()); };
    Wires grid;
    for (int axis = rank - 1; axis >= 0; --axis) {
        const Wire regular =
            expand(tapPositions(op.builder(), window, axis), joined({toShape(window.kernel), window.outputSize}));
        const Wire at = cast(reshape(regular, {taps, places}), x.dtype()) - number(window.padsBefore[axis]) +
                        select(offsets, 2, axis);
        grid.push_back(
            reshape((at * 2 + 1) / number(x.dim(2 + axis)) - 1, joined({{images, taps * places}, Shape(rank, 1)})));
    }
    const GridSample bilinear{GridSample::Mode::Linear, GridSample::Padding::Zeros, false};
    Wire columns =
        op.add(bilinear, {reshape(x, joined({{images, x.dim(1) / offsetGroups}, spatialDims(x)})), concat(grid, -1)});
    if (op.hasInput(4)) columns = columns * reshape(widened(op.input(4)), joined({{images, 1}, spatialDims(columns)}));
    const Dim depth = weight.dim(1) * taps;
    const Wire sums = matMul(reshape(weight, {groups, weight.dim(0) / groups, depth}),
                             reshape(columns, {x.dim(0), groups, depth, places}));
    const Wire y = reshape(sums, joined({{x.dim(0), weight.dim(0)}, window.outputSize}));
    op.setOutput(cast(scaleAndShift(y, {}, perAxis(op.optionalInput(3), y, 1)), op.input(0).dtype()));
}

void lowerCausalConv(NodeReader& op) {
    const Wire x = op.input(0);
    const Wire weight = op.input(1);
    requireRank(x, 3, "the input");
    const WindowSpec spec{.kernel = {weight.dim(2).value()}, .dilations = {op.integer("dilation", 1)}};
    const Dim history = (weight.dim(2) - 1) * spec.dilations[0];
    const Wire all = op.hasInput(3) ? concat({op.input(3), x}, 2) : padAxis(x, 2, history, 0);
    const bool isGated = choice(op, "activation", {"none", "silu", "swish"}) > 0;
    if (x.dim(2) == 0) return op.setOutputs({x, all});
    const Conv conv{Window::resolve(spatialDims(all), spec), x.dim(1).value()};
    Wires operands = withBias(all, weight, op.optionalInput(2));
    for (Wire& operand : operands) operand = widenedIf(isGated, operand);
    const Wire z = op.add(conv, operands);
    op.setOutputs({cast(isGated ? z * apply(Fn::Sigmoid, z) : z, x.dtype()), narrow(all, 2, x.dim(2), history)});
}

void lowerGroupedMatMul(NodeReader& op) {
    requireRank(op.input(0), 2, "the input");
    const bool hasBias = op.hasInput(3);
    const auto chosen = [&](int index) { return widenedIf(hasBias, gather(op.input(index), op.input(2), 0)); };
    const Wire x = unsqueeze(widenedIf(hasBias, op.input(0)), {1, 2});
    const Wire y = squeeze(matMul(x, chosen(1), false, op.flag("transB")), {2});
    op.setOutput(cast(hasBias ? y + chosen(3) : y, op.input(0).dtype()));
}

void lowerCol2Im(NodeReader& op) {
    const Wire x = op.input(0);
    requireRank(x, 3, "the input");
    const Shape image = op.inputDims(1);
    const Window window = Window::resolve(image, windowSpec(op, op.inputInts(2)));
    const int rank = window.rank();
    // For each tap of each window, its place in the padded image.
    Wire places = op.builder().scalar(0, DType::Int64);
    Shape padded;
    for (int axis = 0; axis < rank; ++axis) {
        padded.push_back(image[axis] + window.padsBefore[axis] + window.padsAfter[axis]);
        places = places * dimScalar(op.builder(), padded.back()) + tapPositions(op.builder(), window, axis);
    }
    const Dim channels = x.dim(1) / window.volume();
    const Dim taps = places.type().elements();
    const Wire zeros = filled(op.builder(), {x.dim(0), channels, product(padded)}, 0, x.dtype());
    const Wire sums = op.add(Scatter{2, Scatter::Combine::Add},
                             {zeros, reshape(places, {1, 1, taps}), reshape(x, {x.dim(0), channels, taps})});
    Wire result = reshape(sums, joined({{x.dim(0), channels}, padded}));
    for (int axis = 0; axis < rank; ++axis) result = narrow(result, 2 + axis, window.padsBefore[axis], image[axis]);
    op.setOutput(result);
}

constexpr OpKind layer = OpKind::Layer;
constexpr OpKind pool = OpKind::Pool;

constexpr OpDefinition rows[] = {
    {"AveragePool", pool, "X -> Y", "Mean over sliding windows.", lowerAveragePool},
    {"CausalConvWithState", layer, "input, weight, bias, past_state -> output, present_state",
     "Causal depthwise convolution that carries its history.", lowerCausalConv},
    {"DeformConv", layer, "X, W, offset, B, mask -> Y", "Convolution whose taps move by given offsets.",
     lowerDeformConv},
    {"GroupedMatMul", layer, "input, weights, group_indices, bias -> output", "Multiplies each row by chosen matrices.",
     lowerGroupedMatMul},
    {"Col2Im", OpKind::Shape, "input, image_shape, block_shape -> output", "Adds overlapping blocks up into an image.",
     lowerCol2Im},
    {"Conv", layer, "X, W, B -> Y", "Convolution.",
     [](NodeReader& op) { op.setOutput(convolution(op, op.input(0), op.input(1), op.optionalInput(2))); }},
    {"ConvTranspose", layer, "X, W, B -> Y", "Transposed convolution.", lowerConvTranspose},
    {"Einsum", layer, "Inputs... -> Output", "Products and sums in Einstein's notation.",
     [](NodeReader& op) { op.setOutput(einsum(op.text("equation"), op.inputs())); }},
    {"Gemm", layer, "A, B, C -> Y", "alpha * A * B + beta * C.", lowerGemm},
    {"GlobalAveragePool", pool, "X -> Y", "Mean of each channel.",
     [](NodeReader& op) { op.setOutput(overPlanes<Reduce::Kind::Mean>(op.input(0))); }},
    {"GlobalLpPool", pool, "X -> Y", "Lp norm of each channel.", lowerLpPool<true>},
    {"GlobalMaxPool", pool, "X -> Y", "Largest element of each channel.",
     [](NodeReader& op) { op.setOutput(overPlanes<Reduce::Kind::Max>(op.input(0))); }},
    {"LpPool", pool, "X -> Y", "Lp norm over sliding windows.", lowerLpPool<false>},
    {"MatMul", layer, "A, B -> Y", "Matrix product, with broadcasting.",
     [](NodeReader& op) { op.setOutput(matMul(op.input(0), op.input(1))); }},
    {"MaxPool", pool, "X -> Y, Indices", "Largest element of sliding windows.", lowerMaxPool},
    {"MaxUnpool", pool, "X, I, output_shape -> output", "Puts pooled elements back in their places.", lowerMaxUnpool},
};

}  // namespace

WindowSpec windowSpec(const NodeReader& op, Ints kernel) {
    WindowSpec spec{std::move(kernel), op.integers("strides"), op.integers("dilations"), op.integers("pads")};
    if (op.flag("ceil_mode")) spec.fit = WindowSpec::Fit::Ceil;
    const int padding = choice(op, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
    if (padding > 0) spec.pads.clear();
    if (padding > 1) spec.fit = padding == 2 ? WindowSpec::Fit::SameUpper : WindowSpec::Fit::SameLower;
    return spec;
}

Wire convolution(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias) {
    require(x.rank() == weight.rank(), "input {} and weight {} differ in rank", x.type(), weight.type());
    const Window window = Window::resolve(spatialDims(x), weightWindow(op, weight));
    return op.add(Conv{window, op.integer("group", 1)}, withBias(x, weight, bias));
}

Wire gemmOf(const NodeReader& op, const Wire& a, const Wire& b) {
    if (op.opset() < 29) requireRank(a, 2, "A");
    requireRank(b, 2, "B");
    const auto scaled = [](const Wire& x, float factor) {
        require(isFloat(x.dtype()) || factor == std::floor(factor), "Kerf cannot scale integers by {}", factor);
        return x * factor;
    };
    const Wire product = scaled(matMul(a, b, op.flag("transA"), op.flag("transB")), op.real("alpha", 1));
    const float beta = op.real("beta", 1);
    return op.hasInput(2) && beta != 0 ? product + scaled(widened(op.input(2)), beta) : product;
}

Window poolWindow(const NodeReader& op, const Wire& x) {
    return Window::resolve(spatialDims(x), windowSpec(op, op.integers("kernel_shape")));
}

Rows layerRows() { return rows; }

}  // namespace kerf::onnx
