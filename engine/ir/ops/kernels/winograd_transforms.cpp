#include "engine/ir/ops/kernels/winograd_transforms.h"

#include <array>
#include <numeric>

#include "engine/base/parallel.h"
#include "engine/ir/ops/kernels/gemm.h"

#define HWY_TARGET_INCLUDE "engine/ir/ops/kernels/winograd_transforms.cpp"
#include "engine/ir/ops/kernels/simd.h"

// The matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2015).
HWY_BEFORE_NAMESPACE();
namespace kerf::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<float, winogradLanes> tag;
constexpr int64_t lanes = hn::MaxLanes(tag);
using Lanes = hn::Vec<decltype(tag)>;

Lanes operator*(float factor, Lanes x) { return Set(tag, factor) * x; }
Lanes load(const float* address) { return LoadU(tag, address); }

/// B^T along one axis. `in` and `out` give the place of element i.
template <int Side, class In, class Out>
void applyBt(const In& in, const Out& out) {
    if constexpr (Side == 2) {
        const Lanes d0 = in(0), d1 = in(1), d2 = in(2), d3 = in(3);
        out(0, d0 - d2);
        out(1, d1 + d2);
        out(2, d2 - d1);
        out(3, d1 - d3);
    } else {
        const Lanes d0 = in(0), d1 = in(1), d2 = in(2), d3 = in(3), d4 = in(4), d5 = in(5);
        const Lanes even = d4 - 4 * d2, odd = d3 - 4 * d1, near = d4 - d2, far = 2 * (d3 - d1);
        out(0, 4 * d0 - 5 * d2 + d4);
        out(1, even + odd);
        out(2, even - odd);
        out(3, near + far);
        out(4, near - far);
        out(5, 4 * d1 - 5 * d3 + d5);
    }
}

/// A^T along one axis.
template <int Side, class In, class Out>
void applyAt(const In& in, const Out& out) {
    const Lanes sum = in(1) + in(2), difference = in(1) - in(2);
    if constexpr (Side == 2) {
        out(0, in(0) + sum);
        out(1, difference - in(3));
    } else {
        const Lanes farSum = in(3) + in(4), farDifference = in(3) - in(4);
        out(0, in(0) + sum + farSum);
        out(1, difference + 2 * farDifference);
        out(2, sum + 4 * farSum);
        out(3, difference + 8 * farDifference + in(5));
    }
}

struct TilePlace {
    int64_t example, top, left;

    TilePlace(const WinogradShape& shape, int64_t tile)
        : example(tile / shape.tilesAcross() / shape.tilesDown()),
          top(tile / shape.tilesAcross() % shape.tilesDown() * shape.side),
          left(tile % shape.tilesAcross() * shape.side) {}
};

/// The channels of the pixel at a row and column of a tile's input; null in the padding.
const float* pixelOf(const WinogradShape& shape, const TilePlace& place, const float* image, int64_t y, int64_t x) {
    const int64_t row = place.top - shape.padTop + y, column = place.left - shape.padLeft + x;
    if (row < 0 || row >= shape.inputHeight || column < 0 || column >= shape.inputWidth) return nullptr;
    return image + ((place.example * shape.inputHeight + row) * shape.inputWidth + column) * shape.inputs;
}

/// Whether a tile's energy, the sum of its squared inputs times their channels' gains, far exceeds that of one of its
/// windows. Every output's rounding error grows with the root of the first, and its value with that of the second.
template <int Side>
bool hasOutlierInput(const WinogradShape& shape, const TilePlace& place, const float* image, const float* gains,
                     float tileEnergy) {
    // An even tile has up to 4 times the energy of a window, so this lets the error grow 8 times.
    constexpr float maxRatio = 256;
    if (!std::isfinite(tileEnergy)) return true;
    const float minEnergy = tileEnergy / maxRatio;
    const auto energyAt = [&](int y, int x) {
        const float* const pixel = pixelOf(shape, place, image, y, x);
        const int64_t channels = pixel ? shape.inputs : 0;
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t channel = 0; channel < channels; ++channel)
            sum += pixel[channel] * pixel[channel] * gains[channel];
        return sum;
    };
    const int rows = int(std::min<int64_t>(Side, shape.outputHeight - place.top));
    const int columns = int(std::min<int64_t>(Side, shape.outputWidth - place.left));

    // Every window holds one of the tile's middle pixels, and those mostly settle it.
    bool isSettled = true;
    for (int y = std::min(rows, 2); y < std::max(rows, std::min(rows, 2) + 1); ++y) {
        for (int x = std::min(columns, 2); x < std::max(columns, std::min(columns, 2) + 1); ++x)
            isSettled = isSettled && energyAt(y, x) >= minEnergy;
    }
    if (isSettled) return false;

    float rowSums[Side + 2][Side];
    for (int y = 0; y < rows + 2; ++y) {
        float energies[Side + 2];
        for (int x = 0; x < columns + 2; ++x) energies[x] = energyAt(y, x);
        for (int x = 0; x < columns; ++x) rowSums[y][x] = energies[x] + energies[x + 1] + energies[x + 2];
    }
    for (int y = 0; y < rows; ++y) {
        for (int x = 0; x < columns; ++x) {
            if (rowSums[y][x] + rowSums[y + 1][x] + rowSums[y + 2][x] < minEnergy) return true;
        }
    }
    return false;
}

/// Gives whether the tile has an outlier.
template <int Side>
HWY_FLATTEN bool transformInputTile(const WinogradShape& shape, int64_t tile, const float* image, const float* gains,
                                    float* out, int64_t pointStride) {
    constexpr int span = Side + 2;
    const int64_t channels = shape.inputs;
    const int64_t rowStride = shape.inputWidth * channels;
    const TilePlace place(shape, tile);
    const int64_t top = place.top - shape.padTop;
    const int64_t left = place.left - shape.padLeft;
    // Rows and columns outside the image are padding, as is all of a tile past the last.
    const int64_t height = place.example < shape.batch ? shape.inputHeight : 0;
    const int64_t width = shape.inputWidth;
    const int64_t corner = (place.example * shape.inputHeight + top) * rowStride + left * channels;
    Lanes energy = Zero(tag);
    for (int64_t next = 0; next < channels; next += lanes) {
        // The last vector overlaps the one before it, rather than reaching past the channels.
        const int64_t channel = std::min(next, channels - lanes);
        Lanes half[span][span];
        Lanes squares = Zero(tag);
#pragma GCC unroll 6
        for (int y = 0; y < span; ++y) {
            const bool rowInside = uint64_t(top + y) < uint64_t(height);
            Lanes rowSquares = Zero(tag);
            applyBt<Side>(
                [&](int x) {
                    const Lanes value = rowInside && uint64_t(left + x) < uint64_t(width)
                                            ? load(image + (corner + y * rowStride + x * channels + channel))
                                            : Zero(tag);
                    rowSquares += value * value;
                    return value;
                },
                [&](int x, const Lanes& value) { half[y][x] = value; });
            squares += rowSquares;
        }
        energy += squares * load(gains + channel);
#pragma GCC unroll 6
        for (int x = 0; x < span; ++x) {
            applyBt<Side>(
                [&](int y) { return half[y][x]; },
                [&](int y, const Lanes& value) { StoreU(value, tag, out + (y * span + x) * pointStride + channel); });
        }
    }
    return place.example < shape.batch &&
           hasOutlierInput<Side>(shape, place, image, gains, GetLane(SumOfLanes(tag, energy)));
}

template <int Side>
HWY_FLATTEN void transformOutputTile(const WinogradShape& shape, int64_t tile, const float* in, int64_t pointStride,
                                     WinogradEpilogue epilogue, float* image) {
    constexpr int span = Side + 2;
    const int64_t channels = shape.outputs;
    const int64_t rowStride = shape.outputWidth * channels;
    const TilePlace place(shape, tile);
    const int64_t rows = std::min<int64_t>(Side, shape.outputHeight - place.top);
    const int64_t columns = shape.outputWidth - place.left;
    float* const corner = image + (place.example * shape.outputHeight + place.top) * rowStride + place.left * channels;
    for (int64_t next = 0; next < channels; next += lanes) {
        const int64_t channel = std::min(next, channels - lanes);
        Lanes half[Side][span];
#pragma GCC unroll 6
        for (int x = 0; x < span; ++x) {
            applyAt<Side>([&](int y) { return load(in + (y * span + x) * pointStride + channel); },
                          [&](int y, const Lanes& value) { half[y][x] = value; });
        }
        const Lanes bias = load(epilogue.bias + channel);
        for (int y = 0; y < rows; ++y) {
            applyAt<Side>([&](int x) { return half[y][x]; },
                          [&](int x, const Lanes& sum) {
                              if (x >= columns) return;
                              float* const address = corner + y * rowStride + x * channels + channel;
                              Lanes value = epilogue.addsToOutput ? sum + bias + load(address) : sum + bias;
                              if (epilogue.relu) value = IfThenZeroElse(value < Zero(tag), value);
                              // Lanes that overlap the vector before are done, and must not be added to twice.
                              if (channel < next) value = IfThenElse(FirstN(tag, next - channel), load(address), value);
                              StoreU(value, tag, address);
                          });
        }
    }
}

}  // namespace
}  // namespace kerf::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace kerf {

using HWY_NAMESPACE::TilePlace;

std::optional<WinogradFallback> WinogradFallback::of(const Tensor& weight) {
    const int64_t inputs = weight.dim(1);
    std::vector<double> squares(inputs * 9);
    for (int64_t filter = 0; filter < weight.dim(0); ++filter) {
        const float* const values = weight.data<float>() + filter * inputs * 9;
        for (int64_t i = 0; i < inputs * 9; ++i) squares[i] += double(values[i]) * values[i];
    }
    std::array<double, 9> taps{};
    std::vector<double> gains(inputs);
    for (int64_t i = 0; i < inputs * 9; ++i) {
        taps[i % 9] += squares[i];
        gains[i / 9] += squares[i];
    }
    // The transform mixes the taps too, so a masked or a huge one would spread errors as an outlier does.
    constexpr double maxRatio = 4096;
    const double total = std::accumulate(taps.begin(), taps.end(), 0.0);
    if (!(total < std::numeric_limits<float>::max() && total < maxRatio * std::ranges::min(taps))) return std::nullopt;
    const double maxGain = std::ranges::max(gains);
    // The gains of dead channels would make subnormal products, which are slow.
    for (double& gain : gains) gain = std::max(gain / maxGain, 1e-12);
    return WinogradFallback{weight, Tensor::of(gains).cast(DType::Float32)};
}

Tensor transformWinogradWeight(const Tensor& weight, int64_t side) {
    using Row = std::array<double, 3>;
    const std::vector<Row> g = side == 2 ? std::vector<Row>{{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}
                                         : std::vector<Row>{{1. / 4, 0, 0},
                                                            {-1. / 6, -1. / 6, -1. / 6},
                                                            {-1. / 6, 1. / 6, -1. / 6},
                                                            {1. / 24, 1. / 12, 1. / 6},
                                                            {1. / 24, -1. / 12, 1. / 6},
                                                            {0, 0, 1}};
    // G w G^T for every filter at once is one product with the Kronecker square of G.
    std::vector<float> square;
    for (const Row& down : g) {
        for (const Row& across : g) {
            for (int tap = 0; tap < 9; ++tap) square.push_back(float(down[tap / 3] * across[tap % 3]));
        }
    }
    Tensor transformed(DType::Float32, {int64_t(square.size() / 9), weight.dim(0), weight.dim(1)});
    gemm({.m = transformed.dim(0), .n = weight.size() / 9, .k = 9, .transposeB = true}, square.data(),
         weight.data<float>(), transformed.data<float>());
    return transformed;
}

void transformWinogradInput(const WinogradShape& shape, WinogradBlock block, const WinogradFallback& fallback,
                            const float* image, float* transformed, bool* hasOutlier) {
    const auto transform =
        shape.side == 2 ? KERF_DISPATCH(transformInputTile<2>) : KERF_DISPATCH(transformInputTile<4>);
    parallelFor(block.count, shape.points() * shape.inputs, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
            hasOutlier[i] = transform(shape, block.first + i, image, fallback.channelGains.data<float>(),
                                      transformed + i * shape.inputs, block.count * shape.inputs);
        }
    });
}

void transformWinogradOutput(const WinogradShape& shape, WinogradBlock block, const bool* hasOutlier,
                             const float* products, const WinogradEpilogue& epilogue, float* image) {
    const auto transform =
        shape.side == 2 ? KERF_DISPATCH(transformOutputTile<2>) : KERF_DISPATCH(transformOutputTile<4>);
    parallelFor(std::min(block.count, shape.tiles() - block.first), shape.points() * shape.outputs,
                [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                        if (hasOutlier[i]) continue;
                        transform(shape, block.first + i, products + i * shape.outputs, block.count * shape.outputs,
                                  epilogue, image);
                    }
                });
}

void convolveOutlierTiles(const WinogradShape& shape, WinogradBlock block, const bool* hasOutlier,
                          const WinogradFallback& fallback, const float* input, const WinogradEpilogue& epilogue,
                          float* output) {
    const int64_t depth = shape.inputs * 9;
    const int64_t maxWindows = std::count(hasOutlier, hasOutlier + block.count, true) * shape.side * shape.side;
    if (maxWindows == 0) return;
    std::vector<float> windows(maxWindows * depth);
    std::vector<float*> targets;
    for (int64_t i = 0; i < block.count; ++i) {
        if (!hasOutlier[i]) continue;
        const TilePlace place(shape, block.first + i);
        for (int64_t y = 0; y < std::min(shape.side, shape.outputHeight - place.top); ++y) {
            for (int64_t x = 0; x < std::min(shape.side, shape.outputWidth - place.left); ++x) {
                for (int tap = 0; tap < 9; ++tap) {
                    const float* const pixel = HWY_NAMESPACE::pixelOf(shape, place, input, y + tap / 3, x + tap % 3);
                    float* const to = windows.data() + std::ssize(targets) * depth + tap;
                    for (int64_t channel = 0; pixel && channel < shape.inputs; ++channel)
                        to[channel * 9] = pixel[channel];
                }
                const int64_t row = place.example * shape.outputHeight + place.top + y;
                targets.push_back(output + (row * shape.outputWidth + place.left + x) * shape.outputs);
            }
        }
    }
    std::vector<float> sums(targets.size() * shape.outputs);
    gemm({.m = std::ssize(targets), .n = shape.outputs, .k = depth, .transposeB = true}, windows.data(),
         fallback.weight.data<float>(), sums.data());
    const float* sum = sums.data();
    for (float* const target : targets) {
        for (int64_t channel = 0; channel < shape.outputs; ++channel) {
            const float value = *sum++ + epilogue.bias[channel] + (epilogue.addsToOutput ? target[channel] : 0);
            target[channel] = epilogue.relu && value < 0 ? 0 : value;
        }
    }
}

}  // namespace kerf
#endif
