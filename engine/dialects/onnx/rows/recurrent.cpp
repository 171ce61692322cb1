#include "engine/ir/ops/recurrent.h"

#include "engine/base/text.h"
#include "engine/dialects/onnx/rows/rows.h"

namespace kerf::onnx {
namespace {

using Cell = Recurrent::Cell;
using Activation = Recurrent::Activation;

struct KnownActivation {
    std::string_view name;
    Activation defaults;
    int parameters = 0;  ///< 1 takes an alpha, and 2 also a beta.
};

constexpr KnownActivation knownActivations[] = {
    {"sigmoid", {Activation::Kind::Sigmoid}},
    {"tanh", {Activation::Kind::Tanh}},
    {"relu", {Activation::Kind::Relu}},
    {"affine", {Activation::Kind::Affine, 1, 0}, 2},
    {"leakyrelu", {Activation::Kind::LeakyRelu, 0.01F}, 1},
    {"thresholdedrelu", {Activation::Kind::ThresholdedRelu, 1}, 1},
    {"scaledtanh", {Activation::Kind::ScaledTanh, 1, 1}, 2},
    {"hardsigmoid", {Activation::Kind::HardSigmoid, 0.2F, 0.5F}, 2},
    {"elu", {Activation::Kind::Elu, 1}, 1},
    {"softsign", {Activation::Kind::Softsign}},
    {"softplus", {Activation::Kind::Softplus}},
};

/// Those of the first direction, then those of the second. Each takes the next alpha and beta only if it has one.
std::vector<Activation> activationsOf(const NodeReader& op) {
    const std::vector<float> alphas = op.reals("activation_alpha");
    const std::vector<float> betas = op.reals("activation_beta");
    auto alpha = alphas.begin();
    auto beta = betas.begin();
    std::vector<Activation> activations;
    for (const std::string& name : op.texts("activations")) {
        const auto* known = std::ranges::find(knownActivations, lowercase(name), &KnownActivation::name);
        require(known != std::end(knownActivations), "Kerf does not know the activation \"{}\"", printable(name));
        Activation& activation = activations.emplace_back(known->defaults);
        if (known->parameters > 0 && alpha != alphas.end()) activation.alpha = *alpha++;
        if (known->parameters > 1 && beta != betas.end()) activation.beta = *beta++;
    }
    return activations;
}

Recurrent parametersOf(const NodeReader& op, Cell cell, int64_t direction) {
    const Activation tanh{Activation::Kind::Tanh};
    Recurrent steps{.cell = cell,
                    .activations = {cell == Cell::Plain ? tanh : Activation{Activation::Kind::Sigmoid}, tanh, tanh},
                    .reverse = direction == 1 || op.text("direction", "") == "reverse",
                    .clip = op.real("clip", 0),
                    .linearBeforeReset = op.flag("linear_before_reset"),
                    .couplesGates = op.flag("input_forget"),
                    .quantizesState = isInteger(op.input(2).dtype())};
    const int64_t count = int(cell) + 1;
    if (const std::vector<Activation> given = activationsOf(op); !given.empty()) {
        require(given.size() >= (direction + 1) * count, "it needs {} activations for each direction", count);
        std::copy_n(given.begin() + direction * count, count, steps.activations.begin());
    }
    return steps;
}

/// `x` is [time, batch, input].
Wires runDirection(const NodeReader& op, Cell cell, int64_t direction, const Wire& x, const Wire& w, const Wire& r) {
    const Recurrent steps = parametersOf(op, cell, direction);
    const Dim& size = r.dim(1);
    const auto inputOrZeros = [&](int index, int64_t directionAxis, const Shape& shape) {
        return op.hasInput(index) ? widened(select(op.input(index), directionAxis, direction))
                                  : filled(op.builder(), shape, 0, x.dtype());
    };
    const auto state = [&](int index) { return inputOrZeros(index, op.flag("layout") ? 1 : 0, {x.dim(1), size}); };
    const Dim width = size * steps.gates();
    const Wires biases = split(inputOrZeros(3, 0, {width * 2}), 0, {width, width});
    // A Gru's reset gate may apply to the last part of the recurrent bias, so that stays apart.
    const Wire shared = cell == Cell::Gru ? padAxis(narrow(biases[1], 0, 0, size * 2), 0, 0, size) : biases[1];
    const Wire lengths = op.hasInput(4) ? op.input(4) : expand(dimScalar(op.builder(), x.dim(0)), {x.dim(1)});
    Wires inputs{matMul(x, w, false, true) + (biases[0] + shared), r, lengths, state(5)};
    if (cell == Cell::Gru) inputs.push_back(narrow(biases[1], 0, size * 2, size));
    if (cell == Cell::Lstm) inputs.insert(inputs.end(), {state(6), inputOrZeros(7, 0, {size * 3})});
    return op.builder().addAll(steps, inputs);
}

void lowerLayer(NodeReader& op, Cell cell, const Wire& input, const Wire& w, const Wire& r) {
    ignore(op, {"output_sequence"});
    requireRank(input, 3, "X");
    requireRank(w, 3, "W");
    requireRank(r, 3, "R");
    const int64_t directions = choice(op, "direction", {"forward", "reverse", "bidirectional"}) == 2 ? 2 : 1;
    require(mayEqual(r.dim(0), directions), "R is {} for {}", r.type(), counted(directions, "direction"));
    require(!op.has("hidden_size") || mayEqual(r.dim(2), op.integer("hidden_size")),
            "R is {}, which does not fit hidden_size", r.type());
    const bool isBatchFirst = op.flag("layout");
    const Wire x = widened(isBatchFirst ? transpose(input, {1, 0, 2}) : input);
    std::vector<Wires> outputs(cell == Cell::Lstm ? 3 : 2);
    for (int64_t direction = 0; direction < directions; ++direction) {
        const Wires results =
            runDirection(op, cell, direction, x, widened(select(w, 0, direction)), widened(select(r, 0, direction)));
        for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(unsqueeze(results[i], {-3}));
    }
    for (int i = 0; i < outputs.size(); ++i) {
        if (!op.hasOutput(i)) continue;
        const Wire stacked = cast(concat(outputs[i], -3), op.input(0).dtype());
        op.setOutput(i, isBatchFirst ? moveAxis(stacked, -2, 0) : stacked);
    }
}

template <Cell cell>
void lowerRecurrent(NodeReader& op) {
    lowerLayer(op, cell, op.input(0), op.input(1), op.input(2));
}

constexpr OpDefinition rows[] = {
    {"GRU", OpKind::Layer, "X, W, R, B, sequence_lens, initial_h -> Y, Y_h", "Gated recurrent layer.",
     lowerRecurrent<Cell::Gru>},
    {"LSTM", OpKind::Layer, "X, W, R, B, sequence_lens, initial_h, initial_c, P -> Y, Y_h, Y_c",
     "Long short-term memory layer.", lowerRecurrent<Cell::Lstm>},
    {"RNN", OpKind::Layer, "X, W, R, B, sequence_lens, initial_h -> Y, Y_h", "Plain recurrent layer.",
     lowerRecurrent<Cell::Plain>},
};

}  // namespace

void lowerQuantizedLstm(NodeReader& op) {
    // Weights are [directions, input, gates * hidden], with a scale for each direction or for each of its columns.
    const auto weights = [&](int index, int scale) {
        const Shape perColumn{op.input(index).dim(0), 1, -1};
        const Wire zero = reshape(op.input(scale + 1), perColumn);
        return moveAxis(dequantize(op.input(index), reshape(op.input(scale), perColumn), zero), 2, 1);
    };
    const Wires x = quantizeDynamically(op.input(0));
    const Wire w = weights(1, 8);
    const Wire r = weights(2, 10);
    lowerLayer(op, Cell::Lstm, dequantize(x[0], x[1], x[2]), w, r);
}

Rows recurrentRows() { return rows; }

}  // namespace kerf::onnx
