#include "engine/ir/ops/resize.h"

#include <cmath>

#include "engine/base/limits.h"
#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/movement.h"

namespace kerf {
namespace {

/// A scale or a region can put a position anywhere, or make it NaN. Far outside the input, all are alike.
int64_t wholePosition(double at) { return int64_t(std::fmin(std::fmax(at, -0x1p60), 0x1p60)); }

/// One axis of a Resize. Positions are worked out in float, as other runtimes do, since ties decide which element is
/// nearest.
class AxisSampler {
public:
    AxisSampler(const Resize& op, int axis, int64_t inputSize)
        : m_op(op),
          m_axis(axis),
          m_in(inputSize),
          m_out(op.shape[axis].value()),
          m_scale(op.scales.empty() ? float(m_out) / float(m_in) : op.scales[axis]) {
        if (op.coordinates != Resize::Coordinates::CropAndResize) return;
        m_start = op.region[axis];
        m_end = op.region[axis + op.shape.size()];
    }

    bool changesNothing() const { return m_in == m_out && m_scale == 1 && m_start == 0 && m_end == 1; }

    Tensor sample(const Tensor& x, const Tensor& destination) const {
        Ints dims = x.dims();
        dims[m_axis] = m_out;
        Tensor y = destination && destination.dtype() == x.dtype() ? destination : Tensor(x.dtype(), dims);
        if (m_op.mode == Resize::Mode::Nearest) {
            Gather{m_axis}.run(Tensors{x, Tensor::of(nearestPositions())}, {&y, 1});
        } else {
            x.dtype() == DType::Float64 ? filter<double>(x, y) : filter<float>(x, y);
        }
        return y;
    }

    void fillOutside(const Tensor& y) const {
        if (m_op.coordinates != Resize::Coordinates::CropAndResize) return;
        const AxisSplit split(y.dims(), m_axis);
        const Tensor value = Tensor::scalar(m_op.extrapolation, y.dtype());
        forElementSize(y.dtype(), [&]<class T>(T) {
            for (int64_t row = 0; row < split.outer * m_out; ++row) {
                const float at = position(row % m_out);
                if (at < 0 || at > float(m_in - 1))
                    std::fill_n(y.data<T>() + row * split.inner, split.inner, *value.data<T>());
            }
        });
    }

    ResizeTaps taps() const {
        if (m_op.mode == Resize::Mode::Nearest) return {m_axis, 1, nearestPositions()};
        const bool isCubic = m_op.mode == Resize::Mode::Cubic;
        const double squeeze = m_op.antialias ? std::min(m_scale, 1.0F) : 1;
        const int64_t reach = wholePosition(std::ceil((isCubic ? 2 : 1) / squeeze));
        require(reach <= limits::windowElements, "a scale of {} is too small to antialias", m_scale);
        ResizeTaps taps{m_axis, 2 * reach};
        for (int64_t i = 0; i < m_out; ++i) {
            const double at = position(i);
            double total = 0;
            for (int64_t step = 1 - reach; step <= reach; ++step) {
                const int64_t tap = wholePosition(std::floor(at)) + step;
                const double distance = std::abs(double(tap) - at) * squeeze;
                const double weight =
                    isCubic ? cubicWeight(distance, m_op.cubicCoefficient) : std::max(0.0, 1 - distance);
                taps.positions.push_back(std::clamp<int64_t>(tap, 0, m_in - 1));
                total += taps.weights.emplace_back(m_op.excludeOutside && taps.positions.back() != tap ? 0 : weight);
            }
            for (double& weight : std::span(taps.weights).last(taps.width)) weight /= total == 0 ? 1 : total;
        }
        return taps;
    }

private:
    float position(int64_t index) const {
        const auto x = float(index);
        const auto last = float(m_in - 1);
        const float halfPixel = (x + 0.5F) / m_scale - 0.5F;
        switch (m_op.coordinates) {
        case Resize::Coordinates::HalfPixel: return halfPixel;
        case Resize::Coordinates::HalfPixelSymmetric:
            return float(float(m_in) / 2 * (1 - float(m_out) / (m_scale * float(m_in))) + (x + 0.5) / m_scale - 0.5);
        case Resize::Coordinates::PytorchHalfPixel: return m_out > 1 ? halfPixel : 0;
        case Resize::Coordinates::AlignCorners: return m_out > 1 ? x * last / float(m_out - 1) : 0;
        case Resize::Coordinates::Asymmetric: return x / m_scale;
        case Resize::Coordinates::TfHalfPixel: return (x + 0.5F) / m_scale;
        default:
            return m_out > 1 ? m_start * last + x * (m_end - m_start) * last / float(m_out - 1)
                             : (m_start + m_end) * last / 2;
        }
    }

    float rounded(float at) const {
        switch (m_op.rounding) {
        case Resize::Rounding::PreferFloor: return std::ceil(at - 0.5F);
        case Resize::Rounding::PreferCeil: return std::floor(at + 0.5F);
        case Resize::Rounding::Floor: return std::floor(at);
        case Resize::Rounding::Ceil: return std::ceil(at);
        default: return m_scale < 1 ? std::ceil(at) : std::floor(at);
        }
    }

    Ints nearestPositions() const {
        Ints positions(m_out);
        for (int64_t i = 0; i < m_out; ++i)
            positions[i] = std::clamp<int64_t>(wholePosition(rounded(position(i))), 0, m_in - 1);
        return positions;
    }

    template <class T>
    void filter(const Tensor& x, const Tensor& y) const {
        const AxisSplit split(x.dims(), m_axis);
        const ResizeTaps all = taps();
        parallelFor(split.outer, m_out * all.width * split.inner, [&](int64_t begin, int64_t end) {
            for (int64_t outer = begin; outer < end; ++outer) {
                const T* source = x.data<T>() + outer * m_in * split.inner;
                T* out = y.data<T>() + outer * m_out * split.inner;
                std::fill_n(out, m_out * split.inner, T(0));
                for (int64_t i = 0; i < m_out; ++i, out += split.inner) {
                    for (int64_t tap = i * all.width; tap < (i + 1) * all.width; ++tap) {
                        const T* row = source + all.positions[tap] * split.inner;
                        const auto weight = T(all.weights[tap]);
#pragma omp simd
                        for (int64_t k = 0; k < split.inner; ++k) out[k] += weight * row[k];
                    }
                }
            }
        });
    }

    const Resize& m_op;
    int m_axis;
    int64_t m_in;
    int64_t m_out;
    float m_scale;
    float m_start = 0;
    float m_end = 1;
};

}  // namespace

TensorType Resize::infer(TypeSpan inputs) const {
    const TensorType& x = inputs[0];
    require(shape.size() == x.rank() && (scales.empty() || scales.size() == x.rank()), "cannot resize {} to {}", x,
            toString(shape));
    require(mode == Mode::Nearest || isFloat(x.dtype), "interpolation needs floats, not {}", x);
    require(coordinates != Coordinates::CropAndResize || region.size() == 2 * shape.size(),
            "the region to crop needs a start and an end for each axis of {}", x);
    for (const float scale : scales) require(scale > 0 && std::isfinite(scale), "a scale is {}", scale);
    for (const float edge : region) require(std::isfinite(edge), "the region to crop has an edge at {}", edge);
    for (int axis = 0; axis < x.rank(); ++axis) {
        require(!isLess(shape[axis], 0).value_or(false) && (x.shape[axis] != 0 || mayEqual(shape[axis], 0)),
                "cannot resize {} to {}", x, toString(shape));
    }
    return x.withShape(shape);
}

Dim Resize::flops(TypeSpan /*inputs*/, TypeSpan outputs) const {
    return outputs[0].elements() * (mode == Mode::Nearest ? 0 : mode == Mode::Linear ? 8 : 16);
}

void Resize::run(Inputs inputs, Outputs outputs) const {
    // The last axis goes first, while an enlarged tensor is still small: it is the one that does not vectorize.
    std::vector<AxisSampler> axes;
    for (int axis = inputs[0].rank() - 1; axis >= 0; --axis) {
        const AxisSampler sampler(*this, axis, inputs[0].dim(axis));
        if (!sampler.changesNothing()) axes.push_back(sampler);
    }
    Tensor x = mode == Mode::Nearest ? inputs[0] : inputs[0].cast(computeType(inputs[0].dtype()));
    for (const AxisSampler& axis : axes) x = axis.sample(x, &axis == &axes.back() ? outputs[0] : Tensor());
    if (x.raw() != outputs[0].raw()) outputs[0].assign(x);
    for (const AxisSampler& axis : axes) axis.fillOutside(outputs[0]);
}

std::vector<ResizeTaps> tapsOf(const Resize& op, const Ints& inputDims) {
    std::vector<ResizeTaps> taps;
    for (int axis = 0; axis < std::ssize(inputDims); ++axis) {
        const AxisSampler sampler(op, axis, inputDims[axis]);
        if (!sampler.changesNothing()) taps.push_back(sampler.taps());
    }
    return taps;
}

Dim scaledSize(const Dim& size, float scale, Symbols& symbols) {
    constexpr float maxScale = 1 << 24;
    constexpr int64_t finestFraction = 1024;
    require(scale > 0 && scale < maxScale, "a scale is {}", scale);
    const auto scaled = [&](int64_t value) { return scale == 1 ? value : wholePosition(float(value) * scale); };
    if (size.isConstant()) return scaled(size.value());
    for (int64_t denominator = 1; denominator <= finestFraction; denominator *= 2) {
        const float numerator = scale * float(denominator);
        if (numerator == std::floor(numerator)) return size * int64_t(numerator) / denominator;
    }
    return symbols.fresh(size.bound() ? std::optional(scaled(*size.bound())) : std::nullopt);
}

double cubicWeight(double distance, double coefficient) {
    if (distance <= 1) return ((coefficient + 2) * distance - (coefficient + 3)) * distance * distance + 1;
    return distance < 2 ? coefficient * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

}  // namespace kerf
