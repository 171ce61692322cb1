#include "engine/ir/ops/sampling.h"

#include <cmath>

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/resize.h"

namespace kerf {
namespace {

/// An element of a plane, or of one axis, and its share in a result.
struct Tap {
    int64_t offset;
    double weight;
};
using Taps = std::vector<Tap>;

/// Adds an axis of `size` elements to taps over the axes before it.
void combineTaps(const Taps& outer, const Taps& inner, int64_t size, Taps& result) {
    result.clear();
    for (const Tap& a : outer) {
        for (const Tap& b : inner) result.push_back({a.offset * size + b.offset, a.weight * b.weight});
    }
}

template <class T>
T weightedSum(const T* plane, const Taps& taps) {
    T sum = 0;
    for (const Tap& tap : taps) sum += T(tap.weight) * plane[tap.offset];
    return sum;
}

/// For each bin along one side of a box, the taps of its samples.
template <class T>
std::vector<Taps> binTaps(const RoiAlign& op, T low, T high, int64_t bins, int64_t size) {
    constexpr T maxSamples = 1 << 12;  // Along one side. Their square is held in memory.
    const T start = low * op.spatialScale - (op.halfPixel ? 0.5F : 0);
    const T length = high * op.spatialScale - low * op.spatialScale;
    const T binSize = (op.halfPixel ? length : std::max<T>(length, 1)) / T(bins);
    const T samples = op.samplingRatio > 0 ? T(op.samplingRatio) : std::ceil(binSize);
    require(std::isfinite(start + binSize) && samples * T(bins) <= maxSamples,
            "a box from {} to {} takes too many samples", low, high);
    const double share = op.max ? 1 : 1 / samples;
    std::vector<Taps> taps(bins);
    for (int64_t bin = 0; bin < bins; ++bin) {
        for (int sample = 0; T(sample) < samples; ++sample) {
            const T at = start + T(bin) * binSize + (T(sample) + 0.5F) * binSize / samples;
            const bool isInside = at >= -1 && at <= T(size);
            const double clamped = std::clamp<double>(at, 0, double(size - 1));
            const double fraction = clamped - std::floor(clamped);
            taps[bin].push_back({int64_t(clamped), isInside ? share * (1 - fraction) : 0});
            taps[bin].push_back({std::min(int64_t(clamped) + 1, size - 1), isInside ? share * fraction : 0});
        }
    }
    return taps;
}

/// Each sample has four taps, whose weights hold its share of the bin's mean.
void roundWeights(Taps& taps, int64_t steps) {
    const double unit = 4 / (double(taps.size()) * double(steps));
    for (Tap& tap : taps) tap.weight = std::nearbyint(tap.weight / unit) * unit;
}

template <class T>
T maxTerm(const T* plane, const Taps& taps) {
    T largest = taps.empty() ? 0 : std::numeric_limits<T>::lowest();
    for (const Tap& tap : taps) largest = std::max(largest, T(tap.weight) * plane[tap.offset]);
    return largest;
}

/// Brings a position that lies outside an axis back in, unless the padding is zeros.
double padded(const GridSample& op, double at, int64_t size) {
    if (op.padding == GridSample::Padding::Zeros) return at;
    const double margin = op.alignCorners ? 0 : 0.5;
    const double span = double(size - 1) + 2 * margin;
    if (op.padding == GridSample::Padding::Reflection && span > 0) {
        at = std::abs(std::remainder(at + margin, 2 * span)) - margin;
    }
    return std::clamp(at, 0.0, double(size - 1));
}

void gridTaps(const GridSample& op, double normalized, int64_t size, Taps& taps) {
    const auto add = [&](double position, double weight) {
        const double inside = padded(op, position, size);
        if (inside >= 0 && inside < double(size)) taps.push_back({int64_t(inside), weight});
    };
    taps.clear();
    double at = op.alignCorners ? (normalized + 1) / 2 * double(size - 1) : ((normalized + 1) * double(size) - 1) / 2;
    if (op.mode == GridSample::Mode::Cubic) {
        for (int step = -1; step <= 2; ++step) {
            add(std::floor(at) + step, cubicWeight(std::abs(std::floor(at) + step - at), -0.75));
        }
        return;
    }
    at = padded(op, at, size);
    if (op.mode == GridSample::Mode::Nearest) return add(std::nearbyint(float(at)), 1);
    add(std::floor(at), 1 - (at - std::floor(at)));
    add(std::floor(at) + 1, at - std::floor(at));
}

}  // namespace

TensorType RoiAlign::infer(TypeSpan inputs) const {
    const TensorType& x = inputs[0];
    const TensorType& boxes = inputs[1];
    require(x.rank() == 4 && isFloat(x.dtype) && x.shape[2] != 0 && x.shape[3] != 0, "needs float images, not {}", x);
    require(boxes.rank() == 2 && mayEqual(boxes.shape[1], 4), "boxes must be [n,4], not {}", boxes);
    require(inputs[2].rank() == 1 && mayEqual(inputs[2].shape[0], boxes.shape[0]),
            "boxes {} need one image each, not {}", boxes, inputs[2]);
    require(height > 0 && width > 0, "cannot pool into {} by {} bins", height, width);
    return x.withShape({boxes.shape[0], x.shape[1], height, width});
}

Dim RoiAlign::flops(TypeSpan /*inputs*/, TypeSpan outputs) const {
    return outputs[0].elements() * (samplingRatio > 0 ? Dim(samplingRatio) * samplingRatio * 8 : 32);
}

void RoiAlign::run(Inputs inputs, Outputs outputs) const {
    const Ints images = inputs[2].toInts();
    const int64_t bins = height * width;
    computeInFloats(outputs[0], [&]<class T>(T* out) {
        const Tensor x = inputs[0].cast(dtypeOf<T>());
        const Tensor boxes = inputs[1].cast(dtypeOf<T>());
        const int64_t channels = x.dim(1);
        const int64_t plane = x.dim(2) * x.dim(3);
        parallelFor(boxes.dim(0), channels * bins * 16, [&](int64_t begin, int64_t end) {
            std::vector<Taps> taps(bins);
            for (int64_t i = begin; i < end; ++i) {
                require(images[i] >= 0 && images[i] < x.dim(0), "box {} is in image {} of {}", i, images[i], x.dim(0));
                const T* box = boxes.data<T>() + 4 * i;
                const std::vector<Taps> rows = binTaps(*this, box[1], box[3], height, x.dim(2));
                const std::vector<Taps> columns = binTaps(*this, box[0], box[2], width, x.dim(3));
                for (int64_t bin = 0; bin < bins; ++bin) {
                    combineTaps(rows[bin / width], columns[bin % width], x.dim(3), taps[bin]);
                    if (weightSteps > 0) roundWeights(taps[bin], weightSteps);
                }
                for (int64_t channel = 0; channel < channels; ++channel) {
                    const T* source = x.data<T>() + (images[i] * channels + channel) * plane;
                    T* pooled = out + (i * channels + channel) * bins;
                    for (const Taps& bin : taps) *pooled++ = max ? maxTerm(source, bin) : weightedSum(source, bin);
                }
            }
        });
    });
}

TensorType GridSample::infer(TypeSpan inputs) const {
    const TensorType& x = inputs[0];
    const TensorType& grid = inputs[1];
    require(x.rank() > 2 && grid.rank() == x.rank() && mayEqual(grid.shape.back(), x.rank() - 2) &&
                mayEqual(grid.shape[0], x.shape[0]),
            "grid {} does not fit input {}", grid, x);
    Shape shape{x.shape[0], x.shape[1]};
    shape.insert(shape.end(), grid.shape.begin() + 1, grid.shape.end() - 1);
    return x.withShape(shape);
}

void GridSample::run(Inputs inputs, Outputs outputs) const {
    require(inputs[0].size() > 0, "cannot sample an empty input");
    const std::vector<double> grid = inputs[1].toDoubles();
    const int rank = inputs[0].rank() - 2;
    const int64_t channels = inputs[0].dim(1);
    const int64_t plane = AxisSplit(inputs[0].dims(), 1).inner;
    const int64_t points = AxisSplit(outputs[0].dims(), 1).inner;
    computeInFloats(outputs[0], [&]<class T>(T* out) {
        const Tensor x = inputs[0].cast(dtypeOf<T>());
        parallelFor(x.dim(0) * points, 64 + channels * 8, [&](int64_t begin, int64_t end) {
            Taps taps, before, alongAxis;
            for (int64_t point = begin; point < end; ++point) {
                taps = {{0, 1}};
                for (int axis = 0; axis < rank; ++axis) {
                    gridTaps(*this, grid[(point + 1) * rank - 1 - axis], x.dim(2 + axis), alongAxis);
                    std::swap(taps, before);
                    combineTaps(before, alongAxis, x.dim(2 + axis), taps);
                }
                const int64_t first = point / points * channels;
                for (int64_t channel = first; channel < first + channels; ++channel) {
                    out[channel * points + point % points] = weightedSum(x.data<T>() + channel * plane, taps);
                }
            }
        });
    });
}

}  // namespace kerf
