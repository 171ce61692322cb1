#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/conv.h"

namespace kerf::caffe2 {
namespace {

enum class LegacyPad { NotSet = 0, Valid = 1, Same = 2, CaffePooling = 3 };

/// `kernel`, `kernel_h` with `kernel_w`, and `kernels` are one thing. Caffe2 ignores half of a pair.
Ints perAxis(const AttributeReader& op, const std::string& name, int rank) {
    if (op.has(name)) return Ints(rank, op.integer(name));
    if (op.has(name + "_h") && op.has(name + "_w")) return {op.integer(name + "_h"), op.integer(name + "_w")};
    return op.integers(name + "s");
}

Ints padsOf(const AttributeReader& op, int rank) {
    if (op.has("pad")) return Ints(2 * rank, op.integer("pad"));
    if (op.has("pad_t") && op.has("pad_l") && op.has("pad_b") && op.has("pad_r")) {
        return {op.integer("pad_t"), op.integer("pad_l"), op.integer("pad_b"), op.integer("pad_r")};
    }
    return op.integers("pads");
}

WindowSpec windowOf(const AttributeReader& op, int rank) {
    WindowSpec spec{perAxis(op, "kernel", rank), perAxis(op, "stride", rank), perAxis(op, "dilation", rank),
                    padsOf(op, rank)};
    switch (LegacyPad(op.integer("legacy_pad", 0))) {
    case LegacyPad::NotSet: break;
    case LegacyPad::Valid: spec.pads.clear(); break;
    case LegacyPad::Same:
        spec.pads.clear();
        spec.fit = WindowSpec::Fit::SameUpper;
        break;
    case LegacyPad::CaffePooling:
        // Caffe pads both ends as it does the start, and rounds the size up.
        if (int(spec.pads.size()) == 2 * rank) std::copy_n(spec.pads.begin(), rank, spec.pads.begin() + rank);
        spec.fit = WindowSpec::Fit::Ceil;
        break;
    default: fail("its legacy_pad of {} has no meaning", op.integer("legacy_pad"));
    }
    return spec;
}

Shape spatialSize(const Wire& x) {
    require(x.rank() >= 3, "its input must have a batch, channels and a size, but has the shape {}", x.shape());
    return dimsOf(x, 2, x.rank());
}

WindowSpec filterWindow(const AttributeReader& op, const Wire& x, const Wire& filter) {
    require(filter.rank() == x.rank(), "its weight has the shape {}, which does not suit the input {}", filter.shape(),
            x.shape());
    WindowSpec spec = windowOf(op, int(spatialSize(x).size()));
    if (spec.kernel.empty()) spec.kernel = toInts(spatialSize(filter));
    return spec;
}

void lowerConv(NodeReader& op) { op.setOutput(convolve(op, op.input(0), op.input(1), op.optionalInput(2))); }

void lowerMaxPool(NodeReader& op) { op.setOutput(pool(op, op.input(0), Pool::Kind::Max)); }

void lowerAveragePool(NodeReader& op) {
    const bool withPadding = op.flag("count_include_pad");
    op.setOutput(pool(op, op.input(0), withPadding ? Pool::Kind::AverageWithPadding : Pool::Kind::Average));
}

void lowerLpPool(NodeReader& op) {
    const double p = op.real("p", 2);
    const Wire sums = pool(op, apply(Fn::Pow, apply(Fn::Abs, op.input(0)), p), Pool::Kind::Sum);
    op.setOutput(apply(Fn::Pow, sums, 1 / p));
}

void lowerFullyConnected(NodeReader& op) { op.setOutput(fullyConnect(op, op.input(0), op.input(1), op.input(2))); }

void lowerMatMul(NodeReader& op) {
    const Wire a = flatten(op.input(0), splitAxis(op, "axis_a", op.input(0).rank()));
    const Wire b = flatten(op.input(1), splitAxis(op, "axis_b", op.input(1).rank()));
    op.setOutput(matMul(a, b, op.flag("trans_a"), op.flag("trans_b")));
}

void lowerBatchMatMul(NodeReader& op) {
    const Wire a = op.input(0);
    const Wire b = op.input(1);
    const Wire product = matMul(a, b, op.flag("trans_a") && a.rank() > 1, op.flag("trans_b") && b.rank() > 1);
    op.setOutput(product.rank() == 0 ? reshape(product, {1}) : product);
}

/// [batch, features], where a vector is a batch of single numbers.
Wire asRows(const Wire& x) { return x.rank() == 0 ? reshape(x, {1, 1}) : flatten(x, 1); }

Wire sumOfRows(const Wire& x) { return reduce(Reduce::Kind::Sum, asRows(x), {1}, false); }

void lowerCosineSimilarity(NodeReader& op) {
    constexpr double smallest = 1e-12;
    const auto squaredNorm = [](const Wire& x) { return apply(Fn::Max, sumOfRows(x * x), smallest); };
    const Wire norms = apply(Fn::Sqrt, squaredNorm(op.input(0)) * squaredNorm(op.input(1)));
    op.setOutput(sumOfRows(op.input(0) * op.input(1)) / norms);
}

void assumeFloatConv(Assumptions& op) { assumeConv(op, false, DType::Float32, DType::Float32); }

void assumeFloatFullyConnected(Assumptions& op) { assumeFullyConnected(op, false, DType::Float32, DType::Float32); }

/// A pool keeps the batch and the channels.
void assumePool(Assumptions& op) {
    const TensorType* y = op.output(0);
    if (!y || y->rank() < 3 || op.input(0)) return;
    TensorType x = *y;
    for (int axis = 1; axis < x.rank(); ++axis) {
        if (axis != channelAxis(op, x.rank())) x.shape[axis] = op.unknown();
    }
    op.assumeInput(0, x);
}

void assumeMatMul(Assumptions& op) {
    const TensorType* b = op.input(1);
    if (!b || b->rank() != 2 || op.flag("trans_a") || op.integer("axis_a", 1) != 1) return;
    op.assumeInput(0, b->withShape({op.batch(), b->shape[op.flag("trans_b") ? 1 : 0]}));
}

TensorType weightType(DType type, Shape shape) {
    return {type, std::move(shape), isFloat(type) ? std::nullopt : std::optional(Quantization())};
}

using OpKind::Layer, OpKind::Math;
constexpr std::string_view linear = "X, W, bias -> Y";

constexpr OpDefinition rows[] = {
    {"Conv", Layer, linear, "Convolution", lowerConv, assumeFloatConv},
    {"Conv1D", Layer, linear, "Convolution over one axis", lowerConv, assumeFloatConv},
    {"Conv2D", Layer, linear, "Convolution over two axes", lowerConv, assumeFloatConv},
    {"Conv3D", Layer, linear, "Convolution over three axes", lowerConv, assumeFloatConv},
    {"ConvRelu", Layer, linear, "Convolution followed by Relu",
     [](NodeReader& op) { op.setOutput(apply(Fn::Relu, convolve(op, op.input(0), op.input(1), op.optionalInput(2)))); },
     assumeFloatConv},
    {"ConvTranspose", Layer, linear, "Transposed convolution",
     [](NodeReader& op) { op.setOutput(convolveTransposed(op, op.input(0), op.input(1), op.optionalInput(2))); },
     [](Assumptions& op) { assumeConv(op, true, DType::Float32, DType::Float32); }},

    {"MaxPool", OpKind::Pool, "X -> Y", "The largest element of each window", lowerMaxPool, assumePool},
    {"MaxPool1D", OpKind::Pool, "X -> Y", "MaxPool over one axis", lowerMaxPool, assumePool},
    {"MaxPool2D", OpKind::Pool, "X -> Y", "MaxPool over two axes", lowerMaxPool, assumePool},
    {"MaxPool3D", OpKind::Pool, "X -> Y", "MaxPool over three axes", lowerMaxPool, assumePool},
    {"AveragePool", OpKind::Pool, "X -> Y", "The mean of each window", lowerAveragePool, assumePool},
    {"AveragePool1D", OpKind::Pool, "X -> Y", "AveragePool over one axis", lowerAveragePool, assumePool},
    {"AveragePool2D", OpKind::Pool, "X -> Y", "AveragePool over two axes", lowerAveragePool, assumePool},
    {"AveragePool3D", OpKind::Pool, "X -> Y", "AveragePool over three axes", lowerAveragePool, assumePool},
    {"LpPool", OpKind::Pool, "X -> Y", "The p-norm of each window", lowerLpPool, assumePool},

    {"FC", Layer, linear, "Fully connected layer: X times the transpose of W, plus bias", lowerFullyConnected,
     assumeFloatFullyConnected},
    {"FbFCPacked", Layer, linear, "FC with float16 weights", lowerFullyConnected, assumeFloatFullyConnected},
    {"FCTransposed", Layer, linear, "Fully connected layer: X times W, plus bias",
     [](NodeReader& op) { op.setOutput(fullyConnect(op, op.input(0), op.input(1), op.input(2), true)); },
     [](Assumptions& op) { assumeFullyConnected(op, true, DType::Float32, DType::Float32); }},
    {"MatMul", Layer, "A, B -> Y", "Matrix product of inputs flattened to two dims", lowerMatMul, assumeMatMul},
    {"BatchMatMul", Layer, "A, B -> Y", "Matrix products over the last two axes", lowerBatchMatMul},

    {"DotProduct", Math, "X, Y -> Z", "The dot product of each pair of rows",
     [](NodeReader& op) { op.setOutput(sumOfRows(op.input(0) * op.input(1))); }},
    {"CosineSimilarity", Math, "X, Y -> Z", "The cosine of the angle between each pair of rows", lowerCosineSimilarity},
    {"L1Distance", Math, "X, Y -> Z", "The L1 distance between each pair of rows",
     [](NodeReader& op) { op.setOutput(sumOfRows(apply(Fn::Abs, op.input(0) - op.input(1)))); }},
    {"SquaredL2Distance", Math, "X, Y -> Z", "Half the squared distance between each pair of rows",
     [](NodeReader& op) {
         const Wire difference = op.input(0) - op.input(1);
         op.setOutput(sumOfRows(difference * difference) * 0.5);
     }},
};

}  // namespace

Rows layerRows() { return rows; }

Wire convolve(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias) {
    const Wire input = toChannelsFirst(op, x);
    const Wire filter = toChannelsFirst(op, weight);
    const Window window = Window::resolve(spatialSize(input), filterWindow(op, input, filter));
    return fromChannelsFirst(op, op.add(Conv{window, op.integer("group", 1)}, withBias(input, filter, bias)));
}

Wire convolveTransposed(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias) {
    const Wire input = toChannelsFirst(op, x);
    const Wire filter = toChannelsFirst(op, weight);
    WindowSpec spec = filterWindow(op, input, filter);
    // Caffe2 has no dilation here, and takes SAME to mean no padding.
    spec.dilations.clear();
    spec.fit = WindowSpec::Fit::Floor;
    const Window window = Window::resolveTransposed(spatialSize(input), spec, perAxis(op, "adj", input.rank() - 2));
    return fromChannelsFirst(op, op.add(ConvTranspose{window, op.integer("group", 1)}, withBias(input, filter, bias)));
}

Wire pool(const NodeReader& op, const Wire& x, Pool::Kind kind) {
    const Wire input = toChannelsFirst(op, x);
    const Shape size = spatialSize(input);
    if (op.flag("global_pooling")) {
        const Reduce::Kind reduction = kind == Pool::Kind::Max   ? Reduce::Kind::Max
                                       : kind == Pool::Kind::Sum ? Reduce::Kind::Sum
                                                                 : Reduce::Kind::Mean;
        return fromChannelsFirst(op, reduce(reduction, input, axisRange(2, input.rank()), true));
    }
    const WindowSpec spec = windowOf(op, int(size.size()));
    require(!spec.kernel.empty(), "it gives no kernel size");
    const Window window = Window::resolve(size, spec);
    // With the padding counted, Caffe2 always divides by the whole window, even where that overhangs the padding.
    if (kind == Pool::Kind::AverageWithPadding && spec.fit == WindowSpec::Fit::Ceil) {
        return fromChannelsFirst(op, op.add(Pool{Pool::Kind::Sum, window}, {input}) / double(window.volume()));
    }
    return fromChannelsFirst(op, op.add(Pool{kind, window}, {input}));
}

Dim windowVolume(const NodeReader& op, const Wire& x) {
    if (!op.flag("global_pooling")) return product(perAxis(op, "kernel", x.rank() - 2));
    return product(isChannelsLast(op) ? dimsOf(x, 1, x.rank() - 1) : spatialSize(x));
}

Wire fullyConnect(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias, bool weightIsTransposed) {
    const int axis = splitAxis(op, "axis", x.rank());
    // A float16 input with wider parameters is widened, rather than those narrowed.
    const bool isMixed = x.dtype() == DType::Float16 && (weight.dtype() != x.dtype() || bias.dtype() != x.dtype());
    const Wire rowsOfX = flatten(isMixed ? inComputeType(x) : x, axis);
    const Wire matrix = cast(flatten(weight, splitAxis(op, "axis_w", weight.rank())), rowsOfX.dtype());
    const Dim& inputs = matrix.dim(weightIsTransposed ? 0 : 1);
    const Dim& outputs = matrix.dim(weightIsTransposed ? 1 : 0);
    require(mayEqual(rowsOfX.dim(1), inputs), "its weight {} expects {} features, but the input {} has {}",
            weight.shape(), inputs, x.shape(), rowsOfX.dim(1));
    require(mayEqual(bias.type().elements(), outputs), "its weight {} gives {} features, but the bias has the shape {}",
            weight.shape(), outputs, bias.shape());
    Shape shape = dimsOf(x, 0, axis);
    shape.push_back(outputs);
    const Wire product = matMul(rowsOfX, matrix, false, !weightIsTransposed);
    return cast(reshape(product + reshape(cast(bias, product.dtype()), {outputs}), shape), x.dtype());
}

void assumeConv(Assumptions& op, bool transposed, DType weights, DType bias) {
    const TensorType* x = op.input(0);
    const TensorType* w = op.input(1);
    const int rank = x ? x->rank() : w ? w->rank() : 2 + int(perAxis(op, "kernel", 2).size());
    const int64_t groups = op.integer("group", 1);
    if (rank < 3 || groups < 1 || (w && w->rank() != rank)) return;
    const int axis = channelAxis(op, rank);
    const Dim channels = x ? x->shape[axis] : !w ? op.unknown() : transposed ? w->shape[0] : w->shape[axis] * groups;
    const TensorType* b = op.input(2);
    const Dim filters = w ? (transposed ? w->shape[axis] * groups : w->shape[0]) : b ? b->elements() : op.unknown();
    const Ints kernel = perAxis(op, "kernel", rank - 2);
    if (!x) {
        Shape shape{op.batch()};
        for (int i = 1; i < rank; ++i) shape.push_back(i == axis ? channels : op.unknown());
        op.assumeInput(0, weightType(weights, shape));
    }
    if (!w && int(kernel.size()) == rank - 2) {
        Shape shape = toShape(kernel);
        shape.insert(shape.begin(), transposed ? channels : filters);
        shape.insert(shape.begin() + axis, (transposed ? filters : channels) / groups);
        op.assumeInput(1, weightType(weights, shape));
    }
    op.assumeInput(2, weightType(bias, {filters}));
}

void assumeFullyConnected(Assumptions& op, bool weightIsTransposed, DType weights, DType bias) {
    const TensorType* x = op.input(0);
    const TensorType* w = op.input(1);
    if (!w && !x) return;
    Dim inputs;
    Dim outputs;
    if (w) {
        const int split = splitAxis(op, "axis_w", w->rank());
        outputs = product(dimsOf(w->shape, 0, split));
        inputs = product(dimsOf(w->shape, split, w->rank()));
        if (weightIsTransposed) std::swap(inputs, outputs);
    } else {
        inputs = product(dimsOf(x->shape, splitAxis(op, "axis", x->rank()), x->rank()));
        outputs = op.input(2) ? op.input(2)->elements() : op.unknown();
        op.assumeInput(1, weightType(weights, weightIsTransposed ? Shape{inputs, outputs} : Shape{outputs, inputs}));
    }
    op.assumeInput(2, weightType(bias, {outputs}));
    if (x) return;
    // Caffe2's recurrent layers apply FC to [sequence, batch, features].
    const int64_t axis = op.integer("axis", 1);
    if (axis == 1) op.assumeInput(0, weightType(weights, {op.batch(), inputs}));
    if (axis == 2) op.assumeInput(0, weightType(weights, {op.sequence(), op.batch(), inputs}));
}

}  // namespace kerf::caffe2
