#pragma once

#include <initializer_list>
#include <limits>
#include <span>

#include "engine/ir/lowering/compose.h"
#include "engine/ir/lowering/node_reader.h"
#include "engine/ir/ops/window.h"

/// The families of ONNX's rows, and what they share.
namespace kerf::onnx {

using Rows = std::span<const OpDefinition>;

Rows mathRows();
Rows activationRows();
Rows reductionRows();
Rows sourceRows();
Rows shapeRows();
Rows indexingRows();
Rows layerRows();
Rows normalizationRows();
Rows imageRows();
Rows quantizationRows();
Rows recurrentRows();
Rows attentionRows();
Rows signalRows();
Rows controlRows();
Rows sequenceRows();
Rows fusedRows();
Rows fusedAttentionRows();
Rows fusedQuantizedRows();
Rows featureRows();
Rows predictorRows();

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Marks attributes that cannot change the result as read.
void ignore(const NodeReader& op, std::initializer_list<std::string_view> names);
/// The position of a text attribute among `choices`, of which the first is the default.
int choice(const NodeReader& op, std::string_view name, std::initializer_list<std::string_view> choices);
/// An attribute that gives an element type; 0 stands for the fallback.
DType dtypeAttribute(const NodeReader& op, std::string_view name, DType fallback = DType::Unknown);
/// A list that was an attribute before opset `inputSince`, and is input `index` from then on. Empty where absent.
Ints listArgument(const NodeReader& op, std::string_view name, int index, int inputSince);
/// An attribute as a constant Float32 vector.
Wire floatList(const NodeReader& op, std::string_view name);
/// An input that gives one size.
Dim inputDim(const NodeReader& op, int index);
/// An optional input of one element, as a scalar of `dtype`.
Wire scalarInput(const NodeReader& op, int index, double fallback, DType dtype);

/// A scalar of the type of `x`, exact also where a double would round it.
Wire integerLike(const Wire& x, int64_t value);

/// Floats narrower than 32 bits as Float32. A row of several steps widens its operands and rounds its result once; a
/// single canonical op does that itself. No tensor stays no tensor.
Wire widened(const Wire& x);
/// For a row that is a single canonical op unless `hasSeveralSteps`: devices then keep their 16-bit kernels.
Wire widenedIf(bool hasSeveralSteps, const Wire& x);
/// As widened(), and to Float64 if `other` is that.
Wire widenedFor(const Wire& x, DType other);
/// A negative amount crops.
Wire padAxis(const Wire& x, int64_t axis, const Dim& before, const Dim& after, double value = 0);

/// The strides, dilations, pads, auto_pad and ceil_mode of a convolution or pool.
WindowSpec windowSpec(const NodeReader& op, Ints kernel);
/// Conv with the node's attributes. The bias may be no tensor.
Wire convolution(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias);
/// The window of a pool over `x`, by the node's attributes.
Window poolWindow(const NodeReader& op, const Wire& x);
/// Over the axes from `axis` on, in the type of `x`. Scale and bias may be no tensor.
Wire layerNorm(const Wire& x, const Wire& scale, const Wire& bias, int64_t axis, float epsilon, bool centered = true);
struct LayerStatistics {
    Wire mean, inverseDeviation;
};
/// What layerNorm() subtracts and multiplies by, with dims of 1 from `axis` on.
LayerStatistics layerStatistics(const Wire& x, int64_t axis, float epsilon, bool centered);
/// LayerNormalization, or without `centered` its RMS form.
void lowerLayerNorm(NodeReader& op, bool centered);
void lowerQuantizedLstm(NodeReader& op);
void lowerQuantize(NodeReader& op);
void lowerDequantize(NodeReader& op);
/// Casts as ONNX does, by the node's `saturate` attribute.
Wire castAsAsked(const NodeReader& op, const Wire& x, DType to);
/// To uint8 by the range of `x`. Gives the result, the scale and the zero point.
Wires quantizeDynamically(const Wire& x);
/// q - zeroPoint as Int32; the zero point may be no tensor.
Wire centered(const Wire& q, const Wire& zeroPoint);
/// A scale or zero point, which is one number or one for each index along `axis`, shaped to broadcast against `x`.
Wire perAxis(const Wire& parameter, const Wire& x, int64_t axis);
/// The Int32 product of two quantized matrices; zero points may be no tensor.
Wire integerProduct(const Wire& a, const Wire& aZero, const Wire& b, const Wire& bZero);
/// A scale or zero point of the left or right side of a product, shaped to broadcast against it.
Wire perRow(const Wire& parameter, const Wire& a);
Wire perColumn(const Wire& parameter, const Wire& b);
/// alpha * a * b + beta * C with the node's attributes, in the type of `a`.
Wire gemmOf(const NodeReader& op, const Wire& a, const Wire& b);
/// x * scale + bias; either may be no tensor.
Wire scaleAndShift(const Wire& x, const Wire& scale, const Wire& bias);
/// Between each row of `a` and each row of `b`.
Wire squaredDistances(const Wire& a, const Wire& b);
/// Refuses the node if it has any of these inputs.
void requireAbsent(const NodeReader& op, std::initializer_list<int> inputs);

template <Fn fn>
void lowerUnary(NodeReader& op) {
    op.setOutput(apply(fn, op.input(0)));
}

/// A row for a function of the first input that takes several steps, and so works in at least 32 bits.
template <Wire (*function)(const NodeReader&, const Wire&)>
void lowerWide(NodeReader& op) {
    op.setOutput(cast(function(op, widened(op.input(0))), op.input(0).dtype()));
}

}  // namespace kerf::onnx
