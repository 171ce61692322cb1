#include "engine/ir/ops/kernels/rows.h"

#include <bit>
#include <limits>
#include <numbers>

#include "engine/ir/ops/kernels/simd.h"
#include "engine/ir/ops/kernels/wrapping.h"

namespace kerf {
namespace {

/// Only floats are worth compiling for every vector width.
template <class T, class Kernel>
auto runFor(const Kernel& kernel) {
    if constexpr (std::is_same_v<T, float>) {
        return vectorized(kernel);
    } else {
        return kernel();
    }
}

template <class T, class Kernel>
auto withFold(Reduce::Kind kind, const Kernel& kernel) {
    switch (kind) {
    case Reduce::Kind::Max: return kernel([](T a, T b) { return ((b > a) | std::isnan(b)) ? b : a; });
    case Reduce::Kind::Min: return kernel([](T a, T b) { return ((b < a) | std::isnan(b)) ? b : a; });
    case Reduce::Kind::Product: return kernel(wrappingProduct);
    default: return kernel(wrappingSum);
    }
}

/// Folds term(0), ..., term(length - 1) in independent lanes, which vectorizes and loses less precision.
template <class T, class Fold, class Term>
T foldInLanes(T start, int64_t length, const Fold& fold, const Term& term) {
    constexpr int64_t lanes = 16;
    int64_t i = 0;
    if (length >= lanes) {
        T partial[lanes];
        for (; i < lanes; ++i) partial[i] = term(i);
        // Four vectors are folded together first, which shortens the chain that each pass waits on.
        for (; i + 4 * lanes <= length; i += 4 * lanes) {
#pragma omp simd
            for (int64_t at = i; at < i + lanes; ++at) {
                partial[at - i] = fold(partial[at - i], fold(fold(term(at), term(at + lanes)),
                                                             fold(term(at + 2 * lanes), term(at + 3 * lanes))));
            }
        }
        for (; i + lanes <= length; i += lanes) {
#pragma omp simd
            for (int64_t lane = 0; lane < lanes; ++lane) partial[lane] = fold(partial[lane], term(i + lane));
        }
        for (int64_t lane = 0; lane < lanes / 2; ++lane) partial[lane] = fold(partial[lane], partial[lane + lanes / 2]);
        for (int64_t lane = 0; lane < lanes / 4; ++lane) partial[lane] = fold(partial[lane], partial[lane + lanes / 4]);
        start = fold(start, fold(fold(partial[0], partial[1]), fold(partial[2], partial[3])));
    }
    for (; i < length; ++i) start = fold(start, term(i));
    return start;
}

double expOfNonPositive(double x) { return std::exp(x); }

/// Within a few units in the last place. The library's is a call, and slow where it underflows, as masked positions do.
float expOfNonPositive(float x) {
    constexpr float cutoff = -87;
    constexpr float rounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
    const float shifted = (x < cutoff ? cutoff : x) * std::numbers::log2e_v<float> + rounder;
    const float twos = shifted - rounder;
    const float rest = x - twos * 0x1.62e4p-1F - twos * 0x1.7f7d1cp-20F;  // ln 2, in two parts.
    float series = 1.F / 720;
    for (const float factor : {1.F / 120, 1.F / 24, 1.F / 6, 0.5F, 1.F, 1.F}) series = series * rest + factor;
    const float power = series * std::bit_cast<float>((std::bit_cast<uint32_t>(shifted) + 127) << 23);
    return x < cutoff ? 0 : power;
}

}  // namespace

template <class T>
T reduceRow(Reduce::Kind kind, T start, const T* row, int64_t length) {
    return runFor<T>([=] {
        const auto foldWith = [=](const auto& fold) {
            return foldInLanes(start, length, fold, [=](int64_t i) { return row[i]; });
        };
        if (kind == Reduce::Kind::Product) return foldWith(wrappingProduct);
        if (kind != Reduce::Kind::Max && kind != Reduce::Kind::Min) return foldWith(wrappingSum);
        // A fold that also passed NaN on would not vectorize, so NaN is looked for apart.
        int hasNaN = 0;
        for (int64_t i = 0; i < length; ++i) hasNaN |= int(std::isnan(row[i]));
        if (hasNaN != 0) return std::numeric_limits<T>::quiet_NaN();
        return kind == Reduce::Kind::Max ? foldWith([](T a, T b) { return b > a ? b : a; })
                                         : foldWith([](T a, T b) { return b < a ? b : a; });
    });
}

template <class T>
void reduceInto(Reduce::Kind kind, T* totals, const T* row, int64_t length, int64_t stride) {
    runFor<T>([=] {
        withFold<T>(kind, [=](auto fold) {
            for (int64_t i = 0; i < length; ++i) totals[i] = fold(totals[i], row[i * stride]);
        });
    });
}

template <class T>
void addScaled(T* y, T factor, const T* x, int64_t length, int64_t stride) {
    runFor<T>([=] {
        for (int64_t i = 0; i < length; ++i) y[i] = wrappingSum(y[i], wrappingProduct(factor, x[i * stride]));
    });
}

template <class T>
void softmaxRows(const T* x, T* y, int64_t rows, int64_t length, bool log, const RowBias<T>& bias) {
    runFor<T>([=] {
        for (int64_t row = 0; row < rows; ++row) {
            const T* in = x + row * length;
            T* out = y + row * length;
            if (bias.mask || bias.scale != 1) {
                const T* mask = bias.mask ? bias.mask + row * bias.maskRowStride : nullptr;
#pragma omp simd
                for (int64_t i = 0; i < length; ++i) out[i] = in[i] * bias.scale;
                for (int64_t i = 0; mask && i < length; ++i) out[i] += mask[i];
                in = out;
            }
            const T largest =
                foldInLanes(in[0], length, [](T a, T b) { return b > a ? b : a; }, [=](int64_t i) { return in[i]; });
            if (log) {
                // The largest element's 1 stays out of the sum, where it would swallow the small terms.
                const T ties = foldInLanes(T(-1), length, std::plus(), [=](int64_t i) { return T(in[i] == largest); });
                const T logSum = std::log1p(foldInLanes(ties, length, std::plus(), [=](int64_t i) {
                    return expOfNonPositive(in[i] - largest) * T(in[i] != largest);
                }));
                for (int64_t i = 0; i < length; ++i) out[i] = in[i] - largest - logSum;
                continue;
            }
#pragma omp simd
            for (int64_t i = 0; i < length; ++i) out[i] = expOfNonPositive(in[i] - largest);
            const T inverse = 1 / foldInLanes(T{}, length, std::plus(), [=](int64_t i) { return out[i]; });
            for (int64_t i = 0; i < length; ++i) out[i] *= inverse;
        }
    });
}

template <class T>
void normalizeRows(const T* x, T* y, int64_t rows, int64_t length, const RowNormalization<T>& how) {
    runFor<T>([=] {
        for (int64_t row = 0; row < rows; ++row) {
            const T* in = x + row * length;
            T* out = y + row * length;
            const T mean =
                how.centered ? foldInLanes(T{}, length, std::plus(), [=](int64_t i) { return in[i]; }) / length : 0;
            const T squares =
                foldInLanes(T{}, length, std::plus(), [=](int64_t i) { return (in[i] - mean) * (in[i] - mean); });
            const T inverse = 1 / std::sqrt(squares / length + how.epsilon);
#pragma omp simd
            for (int64_t i = 0; i < length; ++i) out[i] = (in[i] - mean) * inverse;
            for (int64_t i = 0; how.scale && i < length; ++i) out[i] *= how.scale[i];
            for (int64_t i = 0; how.shift && i < length; ++i) out[i] += how.shift[i];
        }
    });
}

template <class T>
void scaleByPower(const T* x, const T* squares, T* y, int64_t length, T bias, T factor, T beta) {
    runFor<T>([=] {
        if (beta == T(0.75)) {  // The usual value, which needs only square roots.
            for (int64_t i = 0; i < length; ++i) {
                const T root = std::sqrt(bias + factor * squares[i]);
                y[i] = x[i] / (root * std::sqrt(root));
            }
            return;
        }
        for (int64_t i = 0; i < length; ++i) y[i] = x[i] * std::pow(bias + factor * squares[i], -beta);
    });
}

template <class T>
void sumRows(const T* table, int64_t width, const int64_t* indices, const T* weights, int64_t count, int64_t following,
             T* sum) {
    constexpr int64_t ahead = 24;
    runFor<T>([=] {
        // A block of columns stays in registers while the rows go by.
        const auto sumBlock = [=]<int64_t Block>(int64_t column) {
            T totals[Block] = {};
            for (int64_t i = 0; i < count; ++i) {
                const T* row = table + indices[i] * width + column;
                // Rows lie anywhere in a table that is far larger than the cache.
                if (i + ahead < count + following) {
                    for (int64_t j = 0; j < Block; j += 64 / sizeof(T))
                        __builtin_prefetch(table + indices[i + ahead] * width + column + j);
                }
                const T weight = weights ? weights[i] : 1;
#pragma omp simd
                for (int64_t j = 0; j < Block; ++j) totals[j] = wrappingSum(totals[j], wrappingProduct(weight, row[j]));
            }
            std::copy_n(totals, Block, sum + column);
        };
        int64_t column = 0;
        for (; column + 64 <= width; column += 64) sumBlock.template operator()<64>(column);
        for (; column + 16 <= width; column += 16) sumBlock.template operator()<16>(column);
        for (; column < width; ++column) sumBlock.template operator()<1>(column);
    });
}

#define KERF_REDUCTIONS(T)                                    \
    template T reduceRow(Reduce::Kind, T, const T*, int64_t); \
    template void reduceInto<T>(Reduce::Kind, std::add_pointer_t<T>, const T*, int64_t, int64_t)
#define KERF_FOR_NUMBERS(T)                                                           \
    KERF_REDUCTIONS(T);                                                               \
    template void addScaled<T>(std::add_pointer_t<T>, T, const T*, int64_t, int64_t); \
    template void sumRows<T>(const T*, int64_t, const int64_t*, const T*, int64_t, int64_t, std::add_pointer_t<T>)
#define KERF_FOR_FLOATS(T)                                                                                         \
    KERF_FOR_NUMBERS(T);                                                                                           \
    template void softmaxRows<T>(const T*, std::add_pointer_t<T>, int64_t, int64_t, bool, const RowBias<T>&);      \
    template void normalizeRows<T>(const T*, std::add_pointer_t<T>, int64_t, int64_t, const RowNormalization<T>&); \
    template void scaleByPower<T>(const T*, const T*, std::add_pointer_t<T>, int64_t, T, T, T)

KERF_FOR_FLOATS(float);
KERF_FOR_FLOATS(double);
KERF_FOR_NUMBERS(int64_t);
KERF_REDUCTIONS(uint64_t);

}  // namespace kerf
