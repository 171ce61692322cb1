#include "engine/ir/ops/sources.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "engine/base/parallel.h"

namespace kerf {
namespace {

/// The finalizer of SplitMix64. Hashing the position gives the same numbers on any library and any number of threads.
uint64_t scrambled(uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

}  // namespace

void DimValues::run(Inputs /*inputs*/, Outputs outputs) const {
    std::ranges::transform(values, outputs[0].data<int64_t>(), &Dim::value);
}

void Iota::run(Inputs /*inputs*/, Outputs outputs) const {
    std::iota(outputs[0].data<int64_t>(), outputs[0].data<int64_t>() + outputs[0].size(), int64_t{0});
}

void Random::run(Inputs /*inputs*/, Outputs outputs) const {
    const std::span<float> out = outputs[0].span<float>();
    const uint64_t start = scrambled(seed);
    parallelFor((outputs[0].size() + 1) / 2, 32, [&](int64_t begin, int64_t end) {
        for (int64_t pair = begin; pair < end; ++pair) {
            const uint64_t bits = scrambled(start + (pair + 1) * 0x9E3779B97F4A7C15);
            float first = float(bits >> 40) * 0x1p-24F;
            float second = float(bits & 0xFFFFFF) * 0x1p-24F;
            if (normal) {  // Box and Muller.
                const float radius = std::sqrt(-2 * std::log(1 - first));
                const float angle = 2 * std::numbers::pi_v<float> * second;
                first = radius * std::cos(angle);
                second = radius * std::sin(angle);
            }
            out[2 * pair] = first;
            if (2 * pair + 1 < out.size()) out[2 * pair + 1] = second;
        }
    });
}

}  // namespace kerf
