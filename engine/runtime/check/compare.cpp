#include "engine/runtime/check/compare.h"

#include <cmath>

#include "engine/runtime/check/deviation.h"

namespace kerf {
namespace {

/// An element that is off by more than its magnitude explains.
struct Suspect {
    int64_t index;
    double error;
};

double elementAt(const Tensor& tensor, int64_t index) {
    double value = 0;
    convertElements(tensor.raw() + index * elementSize(tensor.dtype()), tensor.dtype(), &value, DType::Float64, 1);
    return value;
}

std::string describeElement(const TensorPair& pair, int64_t index) {
    const double actual = elementAt(pair.actual, index);
    const double expected = elementAt(pair.expected, index);
    std::string values = fmt::format("has {:.7g} instead of {:.7g} at element {}", actual, expected, index);
    if (!isNarrowFloat(pair.actual.dtype()) || std::isfinite(actual) || !std::isfinite(expected)) return values;
    const bool overflows = std::isinf(actual) || std::isinf(Tensor::scalar(expected, pair.actual.dtype()).item());
    if (overflows) return fmt::format("overflows {}, and {}", pair.actual.dtype(), values);
    return values;
}

/// How large the elements around an index are, ignoring rows or channels of a larger scale: the least of `deciles`
/// times the tensor's lower decile, and the largest element of each row, column or channel through that index.
class LocalScales {
public:
    LocalScales(const Tensor& tensor, double deciles) : m_dims(tensor.dims()), m_strides(rowMajorStrides(m_dims)) {
        constexpr int64_t minSliceSize = 4;
        for (int axis = 0; axis < tensor.rank(); ++axis) {
            if (m_dims[axis] > 1 && tensor.size() / m_dims[axis] >= minSliceSize)
                m_slices.push_back({axis, std::vector<double>(m_dims[axis])});
        }
        const int64_t step = tensor.size() / 4096 | 1;
        std::vector<double> sampled;
        Ints position(tensor.rank());
        forEachPair(tensor, tensor, [&](int64_t index, double value, double) {
            const double magnitude = std::isfinite(value) ? std::abs(value) : 0;
            if (magnitude > 0 && index % step == 0) sampled.push_back(magnitude);
            for (auto& [axis, largest] : m_slices)
                largest[position[axis]] = std::max(largest[position[axis]], magnitude);
            for (int axis = tensor.rank() - 1; axis >= 0 && ++position[axis] == m_dims[axis]; --axis)
                position[axis] = 0;
        });
        const auto decile = sampled.begin() + std::ssize(sampled) / 10;
        std::ranges::nth_element(sampled, decile);
        m_max = sampled.empty() ? 0 : deciles * *decile;
    }

    double at(int64_t index) const {
        double scale = m_max;
        for (const auto& [axis, largest] : m_slices)
            scale = std::min(scale, largest[index / m_strides[axis] % m_dims[axis]]);
        return scale;
    }

private:
    Ints m_dims;
    Ints m_strides;
    std::vector<std::pair<int, std::vector<double>>> m_slices;  ///< For an axis, the largest magnitude at each index.
    double m_max = 0;
};

std::vector<Suspect> suspectsIn(const TensorPair& pair) {
    std::vector<Suspect> suspects;
    double largest = 0;
    forEachPair(pair.actual, pair.expected, [&](int64_t index, double actual, double expected) {
        if (!std::isfinite(expected)) return;
        largest = std::max(largest, std::abs(expected));
        const double error = std::abs(actual - expected);
        if (error > pair.tolerance * std::abs(expected)) suspects.push_back({index, error});
    });
    const double resolution = std::min(largest, 1.0) * absoluteTolerance(pair.tolerance);
    std::erase_if(suspects, [&](const Suspect& suspect) { return suspect.error <= resolution; });
    if (suspects.empty()) return suspects;
    const LocalScales scales(pair.expected, 1);
    std::erase_if(suspects, [&](const Suspect& suspect) {
        return suspect.error <= pair.tolerance * std::min(scales.at(suspect.index), 1.0);
    });
    return suspects;
}

/// Against the largest element, which no error may exceed.
Comparison compareWhole(const TensorPair& pair) {
    const auto& [actual, expected, tolerance] = pair;
    const bool areFloats = isFloat(actual.dtype()) && isFloat(expected.dtype());
    if (actual.dims() != expected.dims() || (!areFloats && actual.dtype() != expected.dtype()))
        return {INFINITY, fmt::format("is {} instead of {}", actual.type(), expected.type())};
    if (elementSize(expected.dtype()) == 0 || actual == expected) return {};
    const DType common = actual.dtype() == expected.dtype() ? actual.dtype() : DType::Float64;
    const Deviation deviation = deviationOf(actual.cast(common), expected.cast(common), minTensorScale);
    if (areFloats && deviation.relative <= tolerance) return {deviation.relative};
    return {deviation.relative, describeElement(pair, deviation.index)};
}

/// Drops the suspects whose errors are at most `margin` times their change in the perturbed run.
void dropSensitive(std::vector<Suspect>& suspects, const Tensor& expected, const Tensor& moved, double margin) {
    const Tensor shifts(DType::Float32, expected.dims());
    const std::span<float> shiftAt = shifts.span<float>();
    forEachPair(moved, expected, [&](int64_t index, double a, double b) { shiftAt[index] = float(std::abs(a - b)); });
    const size_t dropped = std::erase_if(
        suspects, [&](const Suspect& suspect) { return suspect.error <= margin * shiftAt[suspect.index]; });
    // Where most of many suspects were rounding, the rest probably changed little by chance. They are judged by the
    // changes around them, which saves another run. 16 deciles are two standard deviations.
    if (suspects.empty() || dropped < std::max<size_t>(suspects.size(), 64)) return;
    const LocalScales usual(shifts, 16);
    std::erase_if(suspects, [&](const Suspect& suspect) { return suspect.error <= margin * usual.at(suspect.index); });
}

/// Drops the suspects that a slight change of the inputs and weights moves about as far.
void dropIllConditioned(std::span<const TensorPair> pairs, std::vector<std::vector<Suspect>>& suspects,
                        const PerturbedRun& perturbedRun) {
    // One run may by chance leave an element where it was; this many will not.
    constexpr uint64_t maxRuns = 8;
    for (uint64_t seed = 0; seed < maxRuns; ++seed) {
        std::vector<size_t> positions;
        double tolerance = 0;
        for (size_t i = 0; i < suspects.size(); ++i) {
            if (suspects[i].empty()) continue;
            positions.push_back(i);
            tolerance = std::max(tolerance, pairs[i].tolerance);
        }
        if (positions.empty()) return;
        Tensors moved;
        try {
            moved = perturbedRun(positions, tolerance / 10, seed);
        } catch (const Error&) {
            continue;
        }
        for (size_t i = 0; i < positions.size(); ++i) {
            const TensorPair& pair = pairs[positions[i]];
            if (moved[i].type() == pair.expected.type())
                dropSensitive(suspects[positions[i]], pair.expected, moved[i], 8 * pair.tolerance / tolerance);
        }
    }
}

}  // namespace

std::vector<Comparison> compareTensors(std::span<const TensorPair> pairs, const PerturbedRun& perturbedRun,
                                       CompareUntil until) {
    std::vector<Comparison> comparisons;
    std::vector<std::vector<Suspect>> suspects;
    for (const TensorPair& pair : pairs) {
        const Comparison& whole = comparisons.emplace_back(compareWhole(pair));
        suspects.push_back(whole.mismatch.empty() && whole.error > 0 ? suspectsIn(pair) : std::vector<Suspect>());
        if (!whole.mismatch.empty() && until == CompareUntil::FirstMismatch) break;
    }
    dropIllConditioned(pairs, suspects, perturbedRun);
    for (size_t i = 0; i < suspects.size(); ++i) {
        if (suspects[i].empty()) continue;
        comparisons[i].mismatch = describeElement(pairs[i], std::ranges::max(suspects[i], {}, &Suspect::error).index);
        if (until == CompareUntil::End) continue;
        comparisons.resize(i + 1);
        break;
    }
    return comparisons;
}

}  // namespace kerf
