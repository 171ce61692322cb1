#include <cmath>

#include "engine/dialects/caffe2/data_types.h"
#include "engine/dialects/caffe2/records.h"
#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/fixed_point.h"
#include "proto/caffe2.pb.h"

namespace kerf::caffe2 {
namespace {

using Rounding = Requantize::Rounding;

/// Caffe2 sums in int32. Below this, float32 gives the same, and has the fast kernels.
constexpr double maxExactFloatSum = 0x1p24;

Quantization quantizationOf(const Wire& x) {
    require(x.type().quantization.has_value(),
            "it needs an Int8 tensor with a scale and a zero point, but gets plain {}", x.type());
    return *x.type().quantization;
}

/// Without Y_scale, some engines choose a scale from the data, so there is no safe default.
Quantization outputQuantization(const NodeReader& op) {
    return quantizationFrom(op.real("Y_scale"), double(op.integer("Y_zero_point", 0)));
}

/// The stored numbers less the zero point.
Wire centered(const Wire& x, DType type = DType::Float32) {
    const Wire stored = x.builder().add(Cast{type}, {x});
    return quantizationOf(x).zeroPoint == 0 ? stored : stored - quantizationOf(x).zeroPoint;
}

Wire realValues(const Wire& x) { return centered(x) * quantizationOf(x).scale; }

Wire marked(const Wire& stored, const Quantization& quantization) {
    return stored.builder().add(Cast{DType::UInt8, quantization}, {stored});
}

Wire quantized(const Wire& x, const Quantization& to) {
    require(to.scale > 0, "its Y_scale is {}", to.scale);
    return marked(clip(apply(Fn::Round, x / to.scale) + to.zeroPoint, 0, UINT8_MAX), to);
}

void setRequantized(NodeReader& op, const Wire& sums, float factor, Rounding rounding) {
    const Quantization to = outputQuantization(op);
    op.setOutput(op.add(Requantize{factor, rounding, to, op.node().type.ends_with("Relu") ? to.zeroPoint : 0}, {sums}));
}

/// Int32 where a sum that does not saturate may be too large for float32, before or after its bias is added.
DType sumTypeOf(const NodeReader& op, double factor) {
    double largest = UINT8_MAX / factor;
    // Inference must not read weights, and has the same shapes either way.
    const Wire bias = op.optionalInput(2);
    if (bias && !isFloat(bias.dtype()) && bias.isConstant() && op.builder().isTracing()) {
        double largestBias = 0;
        for (const double value : bias.value()->toDoubles()) largestBias = std::max(largestBias, std::abs(value));
        largest += largestBias;
    }
    return largest < maxExactFloatSum ? DType::Float32 : DType::Int32;
}

template <Wire (*layer)(const NodeReader&, const Wire&, const Wire&, const Wire&)>
void lowerLayer(NodeReader& op) {
    if (isFloat(op.input(0).dtype())) {
        // How such an input is quantized on the fly depends on the engine.
        const Wire floats = layer(op, op.input(0), realValues(op.input(1)), cast(op.input(2), DType::Float32));
        return op.setOutputTypesOnly({op.flag("dequantize_output")
                                          ? floats.type()
                                          : TensorType{DType::UInt8, floats.shape(), outputQuantization(op)}});
    }
    const float unit = quantizationOf(op.input(0)).scale * quantizationOf(op.input(1)).scale;
    const bool givesFloats = op.flag("dequantize_output");
    const DType type = givesFloats ? DType::Float32 : sumTypeOf(op, unit / outputQuantization(op).scale);
    Wire bias = op.optionalInput(2);
    // Caffe2 takes an integer bias to be in the units of the sums, whatever scale it carries.
    if (bias) bias = isFloat(bias.dtype()) ? cast(apply(Fn::Round, bias / unit), type) : op.add(Cast{type}, {bias});
    const Wire sums = layer(op, centered(op.input(0), type), centered(op.input(1), type), bias);
    if (givesFloats) return op.setOutput(sums * unit);
    setRequantized(op, sums, unit / outputQuantization(op).scale, Rounding::Twice);
}

Wire connect(const NodeReader& op, const Wire& x, const Wire& weight, const Wire& bias) {
    return fullyConnect(op, x, weight, bias);
}

/// Each input is multiplied by a 22-bit integer that stands for its scale.
void lowerSum(NodeReader& op) {
    const float outputScale = outputQuantization(op).scale;
    float largest = 0;
    for (const Wire& x : op.inputs()) largest = std::max(largest, quantizationOf(x).scale / outputScale);
    require(largest > 0 && std::isfinite(largest), "its scales give a factor of {}", largest);
    const int shift = 21 - std::ilogb(largest) - (op.inputCount() > 2 ? std::ilogb(op.inputCount()) : 0);
    Wire sum;
    for (const Wire& x : op.inputs()) {
        const Wire term =
            centered(x, DType::Int32) * std::nearbyint(std::ldexp(quantizationOf(x).scale / outputScale, shift));
        sum = sum ? sum + term : term;
    }
    setRequantized(op, sum, std::ldexp(1.0F, -shift), Rounding::Once);
}

void lowerAveragePool(NodeReader& op) {
    const Dim window = windowVolume(op, op.input(0));
    const bool isLarge = window.isConstant() && double(window.value()) * UINT8_MAX >= maxExactFloatSum;
    const Wire sums = pool(op, centered(op.input(0), isLarge ? DType::Int32 : DType::Float32), Pool::Kind::Sum);
    const float ratio = quantizationOf(op.input(0)).scale;
    if (!window.isConstant()) return op.setOutputTypesOnly({{DType::UInt8, sums.shape(), outputQuantization(op)}});
    setRequantized(op, sums, ratio / (outputQuantization(op).scale * float(window.value())), Rounding::Once);
}

/// For ops that keep the scale and zero point, and so work on the stored numbers.
template <Wire (*function)(const NodeReader&, const Wire&)>
void lowerOnStored(NodeReader& op) {
    const Quantization kept = quantizationOf(op.input(0));
    const Wire y = function(op, op.add(Cast{DType::Float32}, {op.input(0)}));
    op.setOutput(marked(op.node().type.ends_with("Relu") ? apply(Fn::Max, y, kept.zeroPoint) : y, kept));
}

template <Wire (*function)(const NodeReader&, const Wire&)>
void lowerOnReals(NodeReader& op) {
    op.setOutput(quantized(function(op, realValues(op.input(0))), outputQuantization(op)));
}

Wire unchanged(const NodeReader& /*op*/, const Wire& x) { return x; }
Wire maxPool(const NodeReader& op, const Wire& x) { return pool(op, x, Pool::Kind::Max); }
Wire leakyRelu(const NodeReader& op, const Wire& x) { return apply(Fn::PRelu, x, op.real("alpha", 0.01F)); }
Wire sigmoid(const NodeReader& /*op*/, const Wire& x) { return apply(Fn::Sigmoid, x); }

/// For the ops whose `order` is NHWC where none is given.
template <Wire (*function)(const NodeReader&, const Wire&)>
Wire channelsLastByDefault(const NodeReader& op, const Wire& x) {
    return op.has("order") ? function(op, x) : moveAxis(function(op, moveAxis(x, -1, 1)), 1, -1);
}

Wire regions(const NodeReader& op, const Wire& x) { return alignRegions(op, x, op.input(1), UINT8_MAX); }

/// Caffe2 samples the stored numbers, so a sample outside the image is a stored 0 and not a real one.
void lowerRoiAlign(NodeReader& op) {
    const Quantization from = quantizationOf(op.input(0));
    const Wire stored = channelsLastByDefault<regions>(op, op.add(Cast{DType::Float32}, {op.input(0)}));
    op.setOutput(quantized((stored - from.zeroPoint) * from.scale, outputQuantization(op)));
}

/// Without an `axis` or an `order`, the default engine joins along the batch, and DNNLOWP along the channels.
void lowerQuantizedConcat(NodeReader& op) {
    const auto* record = recordOf<OpRecord>(op.node());
    const bool isDnnlowp = record && record->def && record->def->engine().starts_with("DNNLOWP");
    lowerConcatAlong(op, op.has("axis") || op.has("order") || isDnnlowp ? joinAxis(op) : 0);
}

void assumeQuantizedConv(Assumptions& op) { assumeConv(op, false, DType::UInt8, DType::Int32); }

void assumeFloatInput(Assumptions& op) {
    if (const TensorType* y = op.output(0)) op.assumeInput(0, y->withDType(DType::Float32));
}

using OpKind::Activation, OpKind::Layer, OpKind::Math;
constexpr OpKind moves = OpKind::Shape;
constexpr std::string_view one = "X -> Y";
constexpr std::string_view linear = "X, W, bias -> Y";
constexpr std::string_view many = "X... -> Y";

constexpr OpDefinition rows[] = {
    {"Int8Quantize", OpKind::Quantization, one, "From float32 to uint8 with a scale and a zero point",
     [](NodeReader& op) { op.setOutput(quantized(op.input(0), outputQuantization(op))); }, assumeFloatInput},
    {"Int8Dequantize", OpKind::Quantization, one, "From quantized uint8 to float32",
     [](NodeReader& op) { op.setOutput(realValues(op.input(0))); }},
    {"Int8Conv", Layer, linear, "Quantized Conv", lowerLayer<convolve>, assumeQuantizedConv},
    {"Int8ConvRelu", Layer, linear, "Quantized Conv followed by Relu", lowerLayer<convolve>, assumeQuantizedConv},
    {"Int8ConvTranspose", Layer, linear, "Quantized ConvTranspose", lowerLayer<convolveTransposed>,
     [](Assumptions& op) { assumeConv(op, true, DType::UInt8, DType::Int32); }},
    {"Int8FC", Layer, linear, "Quantized FC", lowerLayer<connect>,
     [](Assumptions& op) { assumeFullyConnected(op, false, DType::UInt8, DType::Int32); }},
    {"Int8Add", Math, many, "Quantized Add", lowerSum},
    {"Int8AddRelu", Math, many, "Quantized Add followed by Relu", lowerSum},
    {"Int8Sum", Math, many, "Quantized Sum", lowerSum},
    {"Int8SumRelu", Math, many, "Quantized Sum followed by Relu", lowerSum},
    {"Int8AveragePool", OpKind::Pool, one, "Quantized AveragePool", lowerAveragePool},
    {"Int8AveragePoolRelu", OpKind::Pool, one, "Quantized AveragePool followed by Relu", lowerAveragePool},
    {"Int8MaxPool", OpKind::Pool, one, "Quantized MaxPool", lowerOnStored<maxPool>},
    {"Int8MaxPoolRelu", OpKind::Pool, one, "Quantized MaxPool followed by Relu", lowerOnStored<maxPool>},
    {"Int8Relu", Activation, one, "Quantized Relu", lowerOnStored<unchanged>, assumeSameType},
    {"Int8LeakyRelu", Activation, one, "Quantized LeakyRelu", lowerOnReals<leakyRelu>},
    {"Int8Sigmoid", Activation, one, "Quantized Sigmoid", lowerOnReals<sigmoid>},
    {"Int8Softmax", Activation, one, "Quantized Softmax", lowerOnReals<softmaxOfRows>},
    {"Int8RoIAlign", OpKind::Detection, "X, boxes -> Y", "Quantized RoIAlign", lowerRoiAlign},
    {"Int8ResizeNearest", moves, one, "Quantized ResizeNearest", lowerOnStored<channelsLastByDefault<resizeNearest>>},
    {"Int8ChannelShuffle", moves, one, "Quantized ChannelShuffle",
     [](NodeReader& op) { op.setOutput(shuffleChannels(op, op.input(0))); }},
    {"Int8Concat", moves, "X... -> Y, sizes", "Quantized Concat", lowerQuantizedConcat},
    {"Int8Flatten", moves, one, "Quantized Flatten", lowerFlatten},
    {"Int8Reshape", moves, "X, shape -> Y, old_shape", "Quantized Reshape", lowerReshape},
    {"Int8Slice", moves, "X, starts, ends -> Y", "Quantized Slice", lowerSlice},
    {"Int8Transpose", moves, one, "Quantized Transpose", lowerTranspose},
};

}  // namespace

Rows quantizedRows() { return rows; }

}  // namespace kerf::caffe2
