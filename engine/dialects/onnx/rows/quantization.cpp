#include "engine/dialects/onnx/rows/rows.h"

namespace kerf::onnx {
namespace {

/// A scale or zero point of QuantizeLinear or DequantizeLinear, shaped to broadcast against the op's input.
Wire parameterOf(const NodeReader& op, int index) {
    const Wire x = op.input(0);
    const Wire parameter = op.optionalInput(index);
    const int64_t axis = op.integer("axis", 1);
    const int64_t block = op.integer("block_size", 0);
    if (!parameter || block <= 0 || parameter.type().elements() == 1) return perAxis(parameter, x, axis);
    return gather(parameter, iota(op.builder(), x.dim(axis)) / double(block), axis);
}

Wire integerConvolution(const NodeReader& op, const Wire& xZero, const Wire& w, const Wire& wZero, const Wire& bias) {
    const Wire x = op.input(0);
    return convolution(op, centered(x, perAxis(xZero, x, 1)), centered(w, perAxis(wZero, w, 0)), bias);
}

/// Takes Int32 sums to the quantization in inputs 6 and 7. One multiplier serves, so that ties round as in other
/// runtimes.
Wire requantize(const NodeReader& op, const Wire& sums, const Wire& inputScale, const Wire& weightScale) {
    const Wire multiplier = widened(inputScale) * widened(weightScale) / scalarInput(op, 6, 1, DType::Float32);
    const Wire zero = reshape(op.input(7), {});
    return quantize(cast(sums, DType::Float32) * multiplier, scalarLike(multiplier, 1), zero, zero.dtype());
}

void lowerQLinearConv(NodeReader& op) {
    const Wire sums = integerConvolution(op, op.input(2), op.input(3), op.input(5), op.optionalInput(8));
    op.setOutput(requantize(op, sums, reshape(op.input(1), {}), perAxis(op.input(4), sums, 1)));
}

void lowerQLinearMatMul(NodeReader& op) {
    const Wire sums = integerProduct(op.input(0), op.input(2), op.input(3), op.input(5));
    op.setOutput(requantize(op, sums, perRow(op.input(1), sums), perColumn(op.input(4), sums)));
}

void lowerDynamicQuantize(NodeReader& op) { op.setOutputs(quantizeDynamically(op.input(0))); }

constexpr OpKind quantization = OpKind::Quantization;

constexpr OpDefinition rows[] = {
    {"ConvInteger", OpKind::Layer, "x, w, x_zero_point, w_zero_point -> y", "Convolution of integers.",
     [](NodeReader& op) {
         op.setOutput(integerConvolution(op, op.optionalInput(2), op.input(1), op.optionalInput(3), {}));
     }},
    {"DequantizeLinear", quantization, "x, x_scale, x_zero_point -> y", "(x - zero point) * scale.", lowerDequantize},
    {"DynamicQuantizeLinear", quantization, "x -> y, y_scale, y_zero_point", "Quantizes to uint8 by the input's range.",
     lowerDynamicQuantize},
    {"MatMulInteger", OpKind::Layer, "A, B, a_zero_point, b_zero_point -> Y", "Matrix product of integers.",
     [](NodeReader& op) {
         op.setOutput(integerProduct(op.input(0), op.optionalInput(2), op.input(1), op.optionalInput(3)));
     }},
    {"QLinearConv", OpKind::Layer, "x, x_scale, x_zero_point, w, w_scale, w_zero_point, y_scale, y_zero_point, B -> y",
     "Quantized convolution.", lowerQLinearConv},
    {"QLinearMatMul", OpKind::Layer, "a, a_scale, a_zero_point, b, b_scale, b_zero_point, y_scale, y_zero_point -> y",
     "Quantized matrix product.", lowerQLinearMatMul},
    {"QuantizeLinear", quantization, "x, y_scale, y_zero_point -> y", "round(x / scale) + zero point, saturated.",
     lowerQuantize},
};

}  // namespace

Wire perAxis(const Wire& parameter, const Wire& x, int64_t axis) {
    if (!parameter) return parameter;
    return parameter.type().elements() == 1 ? reshape(parameter, {}) : alongAxis(parameter, axis, x.rank());
}

Wire centered(const Wire& q, const Wire& zeroPoint) {
    require(isInteger(q.dtype()), "Kerf has this op only for integers, not for {}", q.dtype());
    return zeroPoint ? cast(q, DType::Int32) - cast(zeroPoint, DType::Int32) : cast(q, DType::Int32);
}

Wire perRow(const Wire& parameter, const Wire& a) {
    return parameter && parameter.rank() > 1 ? parameter : perAxis(parameter, a, -2);
}

Wire perColumn(const Wire& parameter, const Wire& b) {
    return parameter && parameter.rank() > 1 ? parameter : perAxis(parameter, b, -1);
}

Wire integerProduct(const Wire& a, const Wire& aZero, const Wire& b, const Wire& bZero) {
    return matMul(centered(a, perRow(aZero, a)), centered(b, perColumn(bZero, b)));
}

Wires quantizeDynamically(const Wire& x) {
    const Ints axes = axisRange(0, x.rank());
    const Wire low = apply(Fn::Min, reduce(Reduce::Kind::Min, x, axes, false), 0);
    const Wire range = apply(Fn::Max, reduce(Reduce::Kind::Max, x, axes, false), 0) - low;
    const Wire scale = where(apply(Fn::Equal, range, 0), scalarLike(x, 1), range / 255);
    const Wire zero = quantize(-low, scale, {}, DType::UInt8);
    return {quantize(x, scale, zero, DType::UInt8), scale, zero};
}

void lowerQuantize(NodeReader& op) {
    const Wire zero = parameterOf(op, 2);
    const DType to = dtypeAttribute(op, "output_dtype", zero ? zero.dtype() : DType::UInt8);
    // ONNX would divide in the scale's type by default, but ONNX Runtime keeps 32 bits.
    const DType precision = dtypeAttribute(op, "precision", DType::Float32);
    Wire x = cast(op.input(0), precision);
    Wire scale = cast(parameterOf(op, 1), precision);
    if (isFloat(to)) {
        const Wire scaled = widened(x / scale);
        return op.setOutput(castAsAsked(op, zero ? scaled + cast(zero, scaled.dtype()) : scaled, to));
    }
    ignore(op, {"saturate"});
    // The division has the stated precision, but the zero point may not fit in it.
    if (elementBits(precision) < 32) {
        x = widened(x / scale);
        scale = scalarLike(x, 1);
    }
    op.setOutput(quantize(x, scale, zero, to));
}

void lowerDequantize(NodeReader& op) {
    const DType to = dtypeAttribute(op, "output_dtype", op.input(1).dtype());
    const Wire scale = widened(parameterOf(op, 1));
    op.setOutput(cast(dequantize(op.input(0), scale, parameterOf(op, 2)), to));
}

Rows quantizationRows() { return rows; }

}  // namespace kerf::onnx
