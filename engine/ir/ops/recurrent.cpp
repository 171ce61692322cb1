#include "engine/ir/ops/recurrent.h"

#include <cmath>

#include "engine/base/parallel.h"
#include "engine/base/running_job.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/chain.h"
#include "engine/ir/ops/kernels/gemm.h"
#include "engine/ir/ops/movement.h"

namespace kerf {
namespace {

template <class T>
T activated(const Recurrent::Activation& f, T x) {
    using Kind = Recurrent::Activation::Kind;
    switch (f.kind) {
    case Kind::Sigmoid: return 1 / (1 + std::exp(-x));
    case Kind::Tanh: return std::tanh(x);
    case Kind::Relu: return std::max<T>(x, 0);
    case Kind::Affine: return f.alpha * x + f.beta;
    case Kind::LeakyRelu: return x < 0 ? f.alpha * x : x;
    case Kind::ThresholdedRelu: return x > f.alpha ? x : 0;
    case Kind::ScaledTanh: return f.alpha * std::tanh(f.beta * x);
    case Kind::HardSigmoid: return std::clamp<T>(f.alpha * x + f.beta, 0, 1);
    case Kind::Elu: return x < 0 ? f.alpha * std::expm1(x) : x;
    case Kind::Softsign: return x / (1 + std::abs(x));
    default: return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x)));
    }
}

template <class T>
void activate(const Recurrent::Activation& f, T* values, int64_t count) {
    using Kind = Recurrent::Activation::Kind;
    if (f.kind == Kind::Sigmoid || f.kind == Kind::Tanh)
        return applyInPlace(f.kind == Kind::Tanh ? Fn::Tanh : Fn::Sigmoid, values, count);
    for (int64_t i = 0; i < count; ++i) values[i] = activated(f, values[i]);
}

template <class T>
class Stepper {
public:
    Stepper(const Recurrent& op, Inputs inputs)
        : m_op(op),
          m_batch(inputs[0].dim(1)),
          m_size(inputs[1].dim(1)),
          m_width(inputs[0].dim(2)),
          m_lengths(inputs[2].toInts()),
          m_weights(inputs[1].cast(dtypeOf<T>())),
          m_hidden(inputs[3].cast(dtypeOf<T>()).clone()),
          m_gates(m_batch * m_width),
          m_scratch(m_batch * m_size) {
        // Products with a few rows are faster against transposed weights, which repays the copy over many steps.
        m_isTransposed = inputs[0].dim(0) * m_batch >= 8;
        if (m_isTransposed) m_weights = Op(Transpose{{1, 0}}).evaluate(Tensors{m_weights})[0];
        if (op.cell != Recurrent::Cell::Plain) m_extra = inputs.back().cast(dtypeOf<T>());
        if (op.cell == Recurrent::Cell::Lstm) m_cell = inputs[4].cast(dtypeOf<T>()).clone();
        for (const int64_t length : m_lengths) {
            require(length >= 0 && length <= inputs[0].dim(0), "a sequence has {} steps of {}", length,
                    inputs[0].dim(0));
        }
    }

    void step(int64_t time, const T* projected, T* states) {
        std::copy_n(projected, m_gates.size(), m_gates.data());
        const bool isGru = m_op.cell == Recurrent::Cell::Gru;
        multiply(m_op.quantizesState ? quantizedState() : m_hidden.data<T>(), 0, isGru ? 2 : m_op.gates(),
                 m_gates.data(), m_width);
        if (isGru) addGruCandidates();
        for (int64_t row = 0; row < m_batch; ++row) {
            T* hidden = m_hidden.data<T>() + row * m_size;
            if (time < m_lengths[row]) {
                update(row, m_gates.data() + row * m_width, hidden);
                std::copy_n(hidden, m_size, states + row * m_size);
            } else {
                std::fill_n(states + row * m_size, m_size, T(0));
            }
        }
    }

    void finish(Outputs outputs) const {
        for (size_t i = 1; i < outputs.size(); ++i) {
            const Tensor& state = i == 1 ? m_hidden : m_cell;
            for (int64_t row = 0; row < m_batch; ++row) {
                if (m_lengths[row] == 0) std::fill_n(state.data<T>() + row * m_size, m_size, T(0));
            }
            outputs[i].assign(state);
        }
    }

private:
    void gate(int activation, T* values, int64_t count) const {
        for (int64_t i = 0; m_op.clip > 0 && i < count; ++i)
            values[i] = std::clamp<T>(values[i], -m_op.clip, m_op.clip);
        activate(m_op.activations[activation], values, count);
    }

    /// Adds the product of `states` and some gates' weights to `sums`.
    void multiply(const T* states, int firstGate, int gateCount, T* sums, int64_t rowStride) const {
        gemm({.m = m_batch,
              .n = gateCount * m_size,
              .k = m_size,
              .transposeB = !m_isTransposed,
              .accumulate = true,
              .ldb = m_weights.dim(1),
              .ldc = rowStride},
             states, m_weights.data<T>() + firstGate * m_size * (m_isTransposed ? 1 : m_size), sums);
    }

    const T* quantizedState() {
        const std::span<T> hidden = m_hidden.span<T>();
        const T low = std::min<T>(std::ranges::min(hidden), 0);
        const T scale = (std::max<T>(std::ranges::max(hidden), 0) - low) / 255;
        if (!(scale > 0)) return hidden.data();
        const T zero = std::nearbyint(-low / scale);
        std::ranges::transform(hidden, m_scratch.begin(), [&](T x) {
            return std::clamp<T>(std::nearbyint(x / scale), -zero, 255 - zero) * scale;
        });
        return m_scratch.data();
    }

    void addGruCandidates() {
        const T* bias = m_extra.data<T>();
        const T* hidden = m_hidden.data<T>();
        if (m_op.linearBeforeReset) {
            std::ranges::fill(m_scratch, T(0));
            multiply(hidden, 2, 1, m_scratch.data(), m_size);
        }
        for (int64_t row = 0; row < m_batch; ++row) {
            T* gates = m_gates.data() + row * m_width;
            T* scratch = m_scratch.data() + row * m_size;
            gate(0, gates, 2 * m_size);
#pragma omp simd
            for (int64_t i = 0; i < m_size; ++i) {
                const T reset = gates[m_size + i];
                gates[2 * m_size + i] += m_op.linearBeforeReset ? reset * (scratch[i] + bias[i]) : bias[i];
                scratch[i] = reset * hidden[row * m_size + i];
            }
        }
        if (!m_op.linearBeforeReset) multiply(m_scratch.data(), 2, 1, m_gates.data() + 2 * m_size, m_width);
    }

    /// A Gru's first two gates are already activated.
    void update(int64_t row, T* gates, T* hidden) const {
        const int64_t size = m_size;
        T* const candidate = gates + m_width - size;
        if (m_op.cell == Recurrent::Cell::Plain) {
            gate(0, gates, size);
            std::copy_n(gates, size, hidden);
            return;
        }
        gate(1, candidate, size);
        if (m_op.cell == Recurrent::Cell::Gru) {
#pragma omp simd
            for (int64_t i = 0; i < size; ++i) hidden[i] = gates[i] * hidden[i] + (1 - gates[i]) * candidate[i];
            return;
        }
        T* const cell = m_cell.data<T>() + row * size;
        const auto peeking = [&](int64_t index) {
            T* const values = gates + index * size;
            const T* const peepholes = m_extra.data<T>() + index * size;
#pragma omp simd
            for (int64_t i = 0; i < size; ++i) values[i] += peepholes[i] * cell[i];
            gate(0, values, size);
            return values;
        };
        const T* const input = peeking(0);
        T* const keep = peeking(2);
        for (int64_t i = 0; m_op.couplesGates && i < size; ++i) keep[i] = 1 - input[i];
#pragma omp simd
        for (int64_t i = 0; i < size; ++i) hidden[i] = cell[i] = keep[i] * cell[i] + input[i] * candidate[i];
        activate(m_op.activations[2], hidden, size);
        const T* const output = peeking(1);
#pragma omp simd
        for (int64_t i = 0; i < size; ++i) hidden[i] *= output[i];
    }

    const Recurrent& m_op;
    int64_t m_batch;
    int64_t m_size;
    int64_t m_width;
    Ints m_lengths;
    Tensor m_weights;
    bool m_isTransposed;
    Tensor m_hidden;
    Tensor m_cell;
    Tensor m_extra;  ///< A Gru's bias, or an Lstm's peepholes.
    std::vector<T> m_gates;
    std::vector<T> m_scratch;
};

void requireShape(const TensorType& type, const Shape& shape, std::string_view role) {
    require(std::ranges::equal(type.shape, shape, mayEqual), "{} must be {}, not {}", role, toString(shape), type);
}

}  // namespace

Types Recurrent::infer(TypeSpan inputs) const {
    const TensorType& x = inputs[0];
    require(x.rank() == 3 && inputs[1].rank() == 2 && isFloat(x.dtype), "weights {} do not fit input {}", inputs[1], x);
    const Dim& batch = x.shape[1];
    const Dim& size = inputs[1].shape[1];
    requireShape(x, {x.shape[0], batch, size * gates()}, "the weighted input");
    requireShape(inputs[1], {size * gates(), size}, "the recurrent weights");
    requireShape(inputs[2], {batch}, "the lengths");
    requireShape(inputs[3], {batch, size}, "the first hidden state");
    Types outputs{x.withShape({x.shape[0], batch, size}), x.withShape({batch, size})};
    if (cell == Cell::Gru) requireShape(inputs[4], {size}, "the bias");
    if (cell == Cell::Lstm) {
        requireShape(inputs[4], {batch, size}, "the first cell state");
        requireShape(inputs[5], {size * 3}, "the peepholes");
        outputs.push_back(outputs[1]);
    }
    return outputs;
}

void Recurrent::run(Inputs inputs, Outputs outputs) const {
    computeInFloats(outputs[0], [&]<class T>(T* states) {
        const Tensor projected = inputs[0].cast(dtypeOf<T>());
        const int64_t steps = projected.dim(0);
        // Each step waits on the last, so threads pay only for wide layers.
        const ThreadLimit threads(projected.dim(1) * inputs[1].size() < 250'000 ? 1 : 0);
        Stepper<T> stepper(*this, inputs);
        for (int64_t i = 0; i < steps; ++i) {
            RunningJob::checkCancelled();
            const int64_t time = reverse ? steps - 1 - i : i;
            stepper.step(time, projected.data<T>() + time * (projected.size() / steps),
                         states + time * outputs[1].size());
        }
        stepper.finish(outputs);
    });
}

}  // namespace kerf
