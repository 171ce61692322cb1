#pragma once

#include <array>

#include "engine/ir/ops/op.h"

namespace kerf {

/// The steps of a recurrent layer in one direction. The product with the input is a MatMul before it.
///
/// Inputs: that product with its bias [time, batch, gates * hidden], the recurrent weights [gates * hidden, hidden],
/// the length of each sequence [batch], and the first hidden state [batch, hidden]. A Gru then takes the recurrent bias
/// of its last gate [hidden]. An Lstm takes the first cell state, and peepholes [3 * hidden].
/// Gives all hidden states [time, batch, hidden], which are 0 past a sequence's end, the last one, and the last cell.
struct Recurrent {
    static constexpr std::string_view name = "Recurrent";
    enum class Cell {
        Plain,
        Gru,   ///< Gates in the order update, reset, hidden.
        Lstm,  ///< Gates in the order input, output, forget, cell.
    };
    struct Activation {
        // clang-format off
        enum class Kind {
            Sigmoid, Tanh, Relu, Affine, LeakyRelu, ThresholdedRelu, ScaledTanh, HardSigmoid, Elu, Softsign, Softplus,
        };
        // clang-format on
        Kind kind;
        float alpha = 0;
        float beta = 0;
    };

    Cell cell;
    /// For the gates, for the new state, and for an Lstm's output. A Plain cell uses the first.
    std::array<Activation, 3> activations;
    bool reverse = false;
    float clip = 0;                  ///< Limits what enters a gate, unless 0.
    bool linearBeforeReset = false;  ///< A Gru's reset gate applies after the recurrent product.
    bool couplesGates = false;       ///< An Lstm's forget gate is 1 less its input gate.
    /// The hidden state is rounded to 8 bits over its range before each product, as in a dynamically quantized layer.
    bool quantizesState = false;

    int gates() const { return cell == Cell::Plain ? 1 : cell == Cell::Gru ? 3 : 4; }
    Types infer(TypeSpan inputs) const;
    Dim flops(TypeSpan inputs, TypeSpan /*outputs*/) const {
        return inputs[0].elements() * (inputs[1].shape[1] * 2 + 4);
    }
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
