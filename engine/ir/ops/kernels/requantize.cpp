#include "engine/base/parallel.h"
#include "engine/ir/ops/fixed_point.h"
#include "engine/ir/ops/kernels/simd.h"

namespace kerf {
namespace {

/// value / 2^shift, with halves rounded away from zero.
int64_t roundingShift(int64_t value, int64_t shift) {
    const int64_t half = int64_t{1} << shift >> 1;
    return (value + half - (value < 0 ? std::min<int64_t>(half, 1) : 0)) >> shift;
}

template <class T>
void requantize(const Requantize& op, const T* source, uint8_t* target, int64_t count) {
    // factor = multiplier / 2^(31 + shift)
    int exponent = 0;
    const auto multiplier = int64_t(std::ldexp(std::frexp(op.factor, &exponent), 31));
    const int64_t shift = -exponent;
    const auto each = [=, zeroPoint = int64_t{op.output.zeroPoint}, lowest = int64_t{op.lowest}](const auto& scale) {
        vectorized([=] {
#pragma omp simd
            for (int64_t i = 0; i < count; ++i) {
                const double value = source[i];
                const double exact = value > INT32_MAX ? INT32_MAX : value >= INT32_MIN ? value : INT32_MIN;
                const int64_t stored = scale(exact, int64_t(exact + (exact < 0 ? -0.5 : 0.5))) + zeroPoint;
                target[i] = uint8_t(stored > UINT8_MAX ? UINT8_MAX : stored < lowest ? lowest : stored);
            }
        });
    };
    if (shift < 0 || shift >= 32) {
        each([factor = op.factor](double exact, int64_t) {
            return int64_t(std::round(std::clamp(exact * factor, -512.0, 512.0)));
        });
    } else if (op.rounding == Requantize::Rounding::Once) {
        each([=](double, int64_t sum) { return roundingShift(sum * multiplier, 31 + shift); });
    } else {
        each([=](double, int64_t sum) { return roundingShift((sum * multiplier + (1 << 30)) >> 31, shift); });
    }
}

}  // namespace

void Requantize::run(Inputs inputs, Outputs outputs) const {
    const Tensor sums = inputs[0].cast(isFloat(inputs[0].dtype()) ? DType::Float32 : DType::Int32);
    parallelFor(sums.size(), 2, [&](int64_t begin, int64_t end) {
        uint8_t* target = outputs[0].data<uint8_t>() + begin;
        isFloat(sums.dtype()) ? requantize(*this, sums.data<float>() + begin, target, end - begin)
                              : requantize(*this, sums.data<int32_t>() + begin, target, end - begin);
    });
}

}  // namespace kerf
