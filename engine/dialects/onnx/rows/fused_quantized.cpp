#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/pool.h"

namespace kerf::onnx {
namespace {

/// Input `index` as real numbers, by the scale and zero point that follow it.
Wire realInput(const NodeReader& op, int index) {
    const Wire q = op.input(index);
    return dequantize(q, scalarInput(op, index + 1, 1, DType::Float32), scalarInput(op, index + 2, 0, q.dtype()));
}

/// Quantizes `y` by the scale at input `index` and the zero point after it.
void setQuantized(NodeReader& op, const Wire& y, int index, DType to) {
    op.setOutput(quantize(y, scalarInput(op, index, 1, DType::Float32), scalarInput(op, index + 1, 0, to), to));
}

template <Fn fn>
void lowerBinary(NodeReader& op) {
    const Wire a = realInput(op, 0);
    setQuantized(op, apply(fn, a, realInput(op, 3)), 6, op.input(0).dtype());
}

template <Wire (*function)(const NodeReader&, const Wire&)>
void lowerThroughReals(NodeReader& op) {
    const bool isChannelsLast = op.flag("channels_last");
    const Wire y = function(op, isChannelsLast ? moveAxis(realInput(op, 0), -1, 1) : realInput(op, 0));
    setQuantized(op, isChannelsLast ? moveAxis(y, 1, -1) : y, 3, op.input(0).dtype());
}

Wire sigmoid(const NodeReader& /*op*/, const Wire& x) { return apply(Fn::Sigmoid, x); }

Wire leakyRelu(const NodeReader& op, const Wire& x) { return apply(Fn::PRelu, x, op.real("alpha", 0.01F)); }

/// Unlike AveragePool, it counts as padding also what a last window reaches past the pads.
Wire averagePool(const NodeReader& op, const Wire& x) {
    const Window window = poolWindow(op, x);
    if (!op.flag("count_include_pad")) return op.add(Pool{Pool::Kind::Average, window}, {x});
    if (!op.flag("ceil_mode")) return op.add(Pool{Pool::Kind::AverageWithPadding, window}, {x});
    return op.add(Pool{Pool::Kind::Sum, window}, {x}) / double(window.volume());
}

Wire globalAverage(const NodeReader& /*op*/, const Wire& x) {
    return reduce(Reduce::Kind::Mean, x, axisRange(2, x.rank()), true);
}

Wire softmaxOf(const NodeReader& op, const Wire& x) {
    const int64_t axis = op.integer("axis", -1);
    return op.integer("opset") >= 13 ? softmax(x, axis) : reshape(softmax(flatten(x, axis), 1), x.shape());
}

void lowerConcat(NodeReader& op) {
    const DType to = op.input(2).dtype();
    Wires parts;
    for (int index = 2; index < op.inputCount(); index += 3) parts.push_back(realInput(op, index));
    setQuantized(op, concat(parts, op.integer("axis")), 0, to);
}

void lowerWhere(NodeReader& op) {
    const Wire x = realInput(op, 1);
    setQuantized(op, where(op.input(0), x, realInput(op, 4)), 7, op.input(1).dtype());
}

void lowerQGemm(NodeReader& op) {
    const auto side = [&](int index, std::string_view flag) {
        return op.flag(flag) ? transpose(op.input(index), {1, 0}) : op.input(index);
    };
    const Wire a = side(0, "transA");
    const Wire product = integerProduct(a, op.input(2), side(3, "transB"), op.input(5));
    const Wire sums = cast(scaleAndShift(product, {}, op.optionalInput(6)), DType::Float32);
    const Wire scale = reshape(op.input(1), {}) * perColumn(op.input(4), sums) * op.real("alpha", 1);
    if (!op.hasInput(7)) return op.setOutput(sums * scale);
    const Wire zero = reshape(op.input(8), {});
    op.setOutput(quantize(sums * (scale / reshape(op.input(7), {})), scalarLike(sums, 1), zero, zero.dtype()));
}

/// `a` holds the quantized left side, its scale and its zero point.
void setRealProduct(NodeReader& op, const Wires& a, const Wire& bScale, const Wire& bZero, const Wire& bias) {
    const Wire sums = cast(integerProduct(a[0], a[2], op.input(1), bZero), DType::Float32);
    const Wire scale = widened(perRow(a[1], sums)) * widened(perColumn(bScale, sums));
    op.setOutput(cast(scaleAndShift(sums, scale, bias), bScale.dtype()));
}

void lowerIntegerToFloat(NodeReader& op) {
    setRealProduct(op, {op.input(0), op.input(2), op.optionalInput(4)}, op.input(3), op.optionalInput(5),
                   op.optionalInput(6));
}

void lowerDynamicMatMul(NodeReader& op) {
    setRealProduct(op, quantizeDynamically(op.input(0)), op.input(2), op.optionalInput(3), op.optionalInput(4));
}

/// The first `count` codes of `bits` bits in each row of bytes, from the low bits of each byte up.
Wire unpackCodes(const Wire& bytes, int64_t bits, const Dim& count) {
    require(bytes.dtype() == DType::UInt8 && (bits == 2 || bits == 4 || bits == 8),
            "Kerf cannot unpack {} bits from {}", bits, bytes.type());
    const Wire shifts = cast(iota(bytes.builder(), 8 / bits) * double(bits), DType::UInt8);
    const Wire codes = apply(Fn::BitAnd, apply(Fn::ShiftRight, unsqueeze(bytes, {-1}), shifts), (1 << bits) - 1);
    return narrow(reshape(codes, joined({dimsOf(bytes, 0, bytes.rank() - 1), {bytes.dim(-1) * (8 / bits)}})), -1, 0,
                  count);
}

void lowerMatMulNBits(NodeReader& op) {
    ignore(op, {"accuracy_level"});
    requireAbsent(op, {4});
    const int64_t depth = op.integer("K");
    const int64_t columns = op.integer("N");
    const int64_t bits = op.integer("bits", 4);
    const int64_t block = op.integer("block_size");
    require(block > 0 && depth > 0 && columns > 0, "its block_size, K and N must be positive");
    const Dim blocks = ceilDiv(depth, block);
    const Wire a = widened(op.input(0));
    const Wire codes =
        reshape(unpackCodes(reshape(op.input(1), {columns, -1}), bits, blocks * block), {columns, blocks, block});
    Wire zero =
        op.hasInput(3) ? reshape(op.input(3), {columns, -1}) : filled(op.builder(), {1, 1}, 1 << (bits - 1), a.dtype());
    if (zero.dtype() == DType::UInt8) zero = unpackCodes(zero, bits, blocks);
    const Wire weights =
        dequantize(codes, reshape(cast(op.input(2), a.dtype()), {columns, blocks, 1}), unsqueeze(zero, {2}));
    const Wire y = matMul(a, narrow(flatten(weights, 1), 1, 0, depth), false, true);
    op.setOutput(cast(scaleAndShift(y, {}, op.optionalInput(5)), op.input(0).dtype()));
}

void lowerGatherBlockQuantized(NodeReader& op) {
    const Wire data = op.input(0);
    const int64_t bits = op.integer("bits", 4);
    const int64_t block = op.integer("block_size", 128);
    const int gatherAxis = normalizeAxis(op.integer("gather_axis", 0), data.rank());
    require(normalizeAxis(op.integer("quantize_axis", 1), data.rank()) == data.rank() - 1 &&
                gatherAxis < data.rank() - 1 && block > 0 && bits > 0,
            "Kerf needs its blocks along the last axis, and its indices along another");
    const auto picked = [&](int index) { return gather(op.input(index), op.input(1), gatherAxis); };
    const bool isPacked = data.dtype() == DType::UInt8;
    const Wire codes = isPacked ? unpackCodes(picked(0), bits, data.dim(-1) * (8 / bits)) : picked(0);
    const Wire scales = widened(picked(2));
    const Wire blockOf = iota(op.builder(), codes.dim(-1)) / double(block);
    Wire zero = isPacked ? scalarLike(codes, 1 << (bits - 1)) : Wire();
    if (op.hasInput(3)) zero = gather(isPacked ? unpackCodes(picked(3), bits, scales.dim(-1)) : picked(3), blockOf, -1);
    op.setOutput(cast(dequantize(codes, gather(scales, blockOf, -1), zero), op.input(2).dtype()));
}

constexpr OpKind layer = OpKind::Layer;
constexpr std::string_view unary = "X, X_scale, X_zero_point, Y_scale, Y_zero_point -> Y";
constexpr std::string_view binary = "A, A_scale, A_zero_point, B, B_scale, B_zero_point, C_scale, C_zero_point -> C";

constexpr OpDefinition rows[] = {
    {"DequantizeLinear", OpKind::Quantization, "x, x_scale, x_zero_point -> y", "(x - zero point) * scale.",
     lowerDequantize},
    {"DynamicQuantizeLSTM", layer,
     "X, W, R, B, sequence_lens, initial_h, initial_c, P, W_scale, W_zero_point, R_scale, R_zero_point -> Y, Y_h, Y_c",
     "LSTM with quantized weights, which Kerf expands to floats.", lowerQuantizedLstm},
    {"DynamicQuantizeMatMul", layer, "A, B, b_scale, b_zero_point, bias -> Y",
     "Quantizes A by its range, and multiplies.", lowerDynamicMatMul},
    {"GatherBlockQuantized", OpKind::Lookup, "data, indices, scales, zero_points -> output",
     "Looks rows up in a table quantized in blocks.", lowerGatherBlockQuantized},
    {"MatMulIntegerToFloat", layer, "A, B, a_scale, b_scale, a_zero_point, b_zero_point, bias -> Y",
     "Quantized matrix product with a real result.", lowerIntegerToFloat},
    {"MatMulNBits", layer, "A, B, scales, zero_points, g_idx, bias -> Y",
     "Product with weights quantized in blocks, which Kerf expands to floats.", lowerMatMulNBits},
    {"QGemm", layer, "A, a_scale, a_zero_point, B, b_scale, b_zero_point, C, y_scale, y_zero_point -> Y",
     "Quantized Gemm.", lowerQGemm},
    {"QLinearAdd", OpKind::Math, binary, "Quantized addition.", lowerBinary<Fn::Add>},
    {"QLinearAveragePool", OpKind::Pool, unary, "Quantized AveragePool.", lowerThroughReals<averagePool>},
    {"QLinearConcat", OpKind::Shape, "Y_scale, Y_zero_point, inputs... -> Y", "Quantized Concat.", lowerConcat},
    {"QLinearGlobalAveragePool", OpKind::Pool, unary, "Quantized GlobalAveragePool.", lowerThroughReals<globalAverage>},
    {"QLinearLeakyRelu", OpKind::Activation, unary, "Quantized LeakyRelu.", lowerThroughReals<leakyRelu>},
    {"QLinearMul", OpKind::Math, binary, "Quantized multiplication.", lowerBinary<Fn::Mul>},
    {"QLinearSigmoid", OpKind::Activation, unary, "Quantized Sigmoid.", lowerThroughReals<sigmoid>},
    {"QLinearSoftmax", OpKind::Activation, unary, "Quantized Softmax.", lowerThroughReals<softmaxOf>},
    {"QLinearWhere", OpKind::Math,
     "condition, X, x_scale, x_zero_point, Y, y_scale, y_zero_point, z_scale, z_zero_point -> Z", "Quantized Where.",
     lowerWhere},
    {"QuantizeLinear", OpKind::Quantization, "x, y_scale, y_zero_point -> y",
     "round(x / scale) + zero point, saturated.", lowerQuantize},
};

}  // namespace

Rows fusedQuantizedRows() { return rows; }

}  // namespace kerf::onnx
