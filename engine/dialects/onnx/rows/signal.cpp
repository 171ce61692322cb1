#include <cmath>
#include <numbers>

#include "engine/dialects/onnx/rows/rows.h"

namespace kerf::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;

Wire realOf(Builder& builder, const Dim& dim) { return dimScalar(builder, dim, DType::Float64); }

struct Transform {
    Dim length;
    bool inverse;
    bool onesided;
};

/// The Fourier transform of x [..., samples, 1 or 2] as products with constant matrices, which devices run well at the
/// lengths that nets use.
Wire fourier(const Wire& x, const Transform& transform) {
    Builder& builder = x.builder();
    const Dim half = transform.length / 2 + 1;
    const bool givesReals = transform.inverse && transform.onesided;
    const Dim samples = min(x.dim(-2), givesReals ? half : transform.length);
    const Dim bins = transform.onesided && !transform.inverse ? half : transform.length;
    const Wire positions = unsqueeze(iota(builder, samples), {1});
    const Wire length = dimScalar(builder, transform.length);
    const Wire angles = cast(apply(Fn::Mod, positions * iota(builder, bins), length), DType::Float64) *
                        ((transform.inverse ? turn : -turn) / realOf(builder, transform.length));
    Wire weights = transform.inverse ? 1 / realOf(builder, transform.length) : scalarLike(angles, 1);
    // Each bin but the first and the middle one stands for its mirror image too.
    if (givesReals) weights = where(apply(Fn::Equal, apply(Fn::Mod, positions * 2, length), 0), weights, weights * 2);
    const Wire cos = cast(apply(Fn::Cos, angles) * weights, x.dtype());
    const Wire sin = cast(apply(Fn::Sin, angles) * weights, x.dtype());

    const Wire used = narrow(x, -2, 0, samples);
    const Wire reals = select(used, -1, 0);
    const Wire imaginaries = x.dim(-1).value() == 2 ? select(used, -1, 1) : Wire();
    const auto part = [&](const Wire& forReals, const Wire& forImaginaries) {
        const Wire sum = matMul(reals, forReals);
        return unsqueeze(imaginaries ? sum + matMul(imaginaries, forImaginaries) : sum, {-1});
    };
    const Wire realPart = part(cos, -sin);
    return givesReals ? realPart : concat({realPart, part(sin, cos)}, -1);
}

void lowerDft(NodeReader& op) {
    const int64_t axis = op.opset() < 20 ? op.integer("axis", 1) : op.hasInput(2) ? integerIn(op.inputValue(2)) : -2;
    const Wire x = moveAxis(widened(op.input(0)), axis, -2);
    Transform transform{x.dim(-2), op.flag("inverse"), op.flag("onesided")};
    if (transform.inverse && transform.onesided) transform.length = (transform.length - 1) * 2;
    if (op.hasInput(1)) transform.length = inputDim(op, 1);
    op.setOutput(cast(moveAxis(fourier(x, transform), -2, axis), op.input(0).dtype()));
}

void lowerStft(NodeReader& op) {
    const Wire signal = widened(op.input(0).rank() == 2 ? unsqueeze(op.input(0), {2}) : op.input(0));
    requireRank(signal, 3, "the signal");
    const Dim step = inputDim(op, 1);
    const Dim length = op.hasInput(3) ? inputDim(op, 3) : op.hasInput(2) ? op.input(2).dim(0) : signal.dim(1);
    const Wire starts = iota(op.builder(), (signal.dim(1) - length) / step + 1) * dimScalar(op.builder(), step);
    Wire frames = gather(signal, unsqueeze(starts, {1}) + iota(op.builder(), length), 1);
    if (op.hasInput(2)) frames = frames * unsqueeze(widened(op.input(2)), {1});
    op.setOutput(cast(fourier(frames, {length, false, op.flag("onesided", true)}), op.input(0).dtype()));
}

/// The sum of terms[k] * cos(k * angle).
void setCosineWindow(NodeReader& op, std::initializer_list<double> terms) {
    const Dim size = inputDim(op, 0);
    const Wire period = realOf(op.builder(), op.flag("periodic", true) ? size : size - 1);
    const Wire angles = cast(iota(op.builder(), size), DType::Float64) * (turn / period);
    Wire sum = scalarLike(angles, 0);
    for (double k = 0; const double term : terms) sum = sum + apply(Fn::Cos, angles * k++) * term;
    op.setOutput(cast(sum, dtypeAttribute(op, "output_datatype", DType::Float32)));
}

void lowerHamming(NodeReader& op) {
    const bool isOld = op.opset() < 29;
    const auto term = [&](std::string_view name, double fallback) { return op.has(name) ? op.real(name) : fallback; };
    setCosineWindow(op, {term("alpha", isOld ? 25.0 / 46 : 0.54), -term("beta", isOld ? 21.0 / 46 : 0.46)});
}

void lowerMelWeights(NodeReader& op) {
    const Dim bands = inputDim(op, 0);
    const Dim length = inputDim(op, 1);
    const auto number = [&](int index) { return cast(reshape(op.input(index), {}), DType::Float64); };
    // The bands' edges are evenly spaced in log(1 + hertz / 700), and then rounded down to bins.
    const Wire low = apply(Fn::Log1p, number(3) / 700);
    const Wire step = (apply(Fn::Log1p, number(4) / 700) - low) / realOf(op.builder(), bands + 2);
    const Wire hertz = (apply(Fn::Exp, cast(iota(op.builder(), bands + 2), DType::Float64) * step + low) - 1) * 700;
    const Wire edges = apply(Fn::Floor, hertz * realOf(op.builder(), length + 1) / number(2));
    const Wire left = narrow(edges, 0, 0, bands);
    const Wire peak = narrow(edges, 0, 1, bands);
    const Wire right = narrow(edges, 0, 2, bands);
    const Wire bins = unsqueeze(cast(iota(op.builder(), length / 2 + 1), DType::Float64), {1});
    const Wire width = apply(Fn::Max, where(apply(Fn::Less, bins, peak), peak - left, right - peak), 1);
    const Wire weights = apply(Fn::Relu, 1 - apply(Fn::Abs, bins - peak) / width);
    op.setOutput(cast(weights, dtypeAttribute(op, "output_datatype", DType::Float32)));
}

constexpr OpKind constant = OpKind::Constant;

constexpr OpDefinition rows[] = {
    {"BlackmanWindow", constant, "size -> output", "The Blackman window.",
     [](NodeReader& op) { setCosineWindow(op, {0.42, -0.5, 0.08}); }},
    {"DFT", OpKind::Math, "input, dft_length, axis -> output", "Discrete Fourier transform, as a matrix product.",
     lowerDft},
    {"HammingWindow", constant, "size -> output", "The Hamming window.", lowerHamming},
    {"HannWindow", constant, "size -> output", "The Hann window.",
     [](NodeReader& op) { setCosineWindow(op, {0.5, -0.5}); }},
    {"MelWeightMatrix", constant, "num_mel_bins, dft_length, sample_rate, lower_edge_hertz, upper_edge_hertz -> output",
     "Triangular filters from frequency bins to mel bands.", lowerMelWeights},
    {"STFT", OpKind::Math, "signal, frame_step, window, frame_length -> output", "Fourier transform of sliding frames.",
     lowerStft},
};

}  // namespace

Rows signalRows() { return rows; }

}  // namespace kerf::onnx
