#include "engine/ops/kernels/winograd_transforms.h"

#include <array>
#include <cstring>

#include "engine/base/parallel.h"
#include "engine/ops/kernels/gemm.h"
#include "engine/ops/kernels/simd.h"

// The matrices are those of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2015).
namespace kerf {
namespace {

using Lanes = float __attribute__((vector_size(4 * winogradLanes)));

/// B^T along one axis. `in` and `out` give the place of element i.
template <int Side, class In, class Out>
void spread(const In& in, const Out& out) {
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
void collect(const In& in, const Out& out) {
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

Lanes load(const float* address) {
    Lanes lanes;
    std::memcpy(&lanes, address, sizeof lanes);
    return lanes;
}

void store(float* address, const Lanes& lanes) { std::memcpy(address, &lanes, sizeof lanes); }

struct TilePlace {
    int64_t example, top, left;

    TilePlace(const WinogradShape& shape, int64_t tile)
        : example(tile / shape.tilesAcross() / shape.tilesDown()),
          top(tile / shape.tilesAcross() % shape.tilesDown() * shape.side),
          left(tile % shape.tilesAcross() * shape.side) {}
};

template <int Side>
KERF_VECTORIZED void spreadTile(const WinogradShape& shape, int64_t tile, const float* image, float* out,
                                int64_t pointStride) noexcept {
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
    for (int64_t next = 0; next < channels; next += winogradLanes) {
        // The last vector overlaps the one before it, rather than reaching past the channels.
        const int64_t channel = std::min(next, channels - winogradLanes);
        Lanes half[span][span];
#pragma GCC unroll 6
        for (int y = 0; y < span; ++y) {
            const bool rowInside = uint64_t(top + y) < uint64_t(height);
            spread<Side>(
                [&](int x) {
                    return rowInside && uint64_t(left + x) < uint64_t(width)
                               ? load(image + (corner + y * rowStride + x * channels + channel))
                               : Lanes{};
                },
                [&](int x, const Lanes& value) { half[y][x] = value; });
        }
#pragma GCC unroll 6
        for (int x = 0; x < span; ++x) {
            spread<Side>(
                [&](int y) { return half[y][x]; },
                [&](int y, const Lanes& value) { store(out + (y * span + x) * pointStride + channel, value); });
        }
    }
}

template <int Side>
KERF_VECTORIZED void collectTile(const WinogradShape& shape, int64_t tile, const float* in, int64_t pointStride,
                                 WinogradEpilogue epilogue, float* image) noexcept {
    constexpr int span = Side + 2;
    constexpr Lanes laneIndex{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const int64_t channels = shape.outputs;
    const int64_t rowStride = shape.outputWidth * channels;
    const TilePlace place(shape, tile);
    const int64_t rows = std::min<int64_t>(Side, shape.outputHeight - place.top);
    const int64_t columns = shape.outputWidth - place.left;
    float* const corner = image + (place.example * shape.outputHeight + place.top) * rowStride + place.left * channels;
    for (int64_t next = 0; next < channels; next += winogradLanes) {
        const int64_t channel = std::min(next, channels - winogradLanes);
        Lanes half[Side][span];
#pragma GCC unroll 6
        for (int x = 0; x < span; ++x) {
            collect<Side>([&](int y) { return load(in + (y * span + x) * pointStride + channel); },
                          [&](int y, const Lanes& value) { half[y][x] = value; });
        }
        const Lanes bias = load(epilogue.bias + channel);
        for (int y = 0; y < rows; ++y) {
            collect<Side>([&](int x) { return half[y][x]; },
                          [&](int x, const Lanes& sum) {
                              if (x >= columns) return;
                              float* const address = corner + y * rowStride + x * channels + channel;
                              Lanes value = epilogue.addsToOutput ? sum + bias + load(address) : sum + bias;
                              if (epilogue.relu) value = value < 0 ? Lanes{} : value;
                              // Lanes that overlap the vector before are done, and must not be added to twice.
                              if (channel < next) value = laneIndex < float(next - channel) ? load(address) : value;
                              store(address, value);
                          });
        }
    }
}

}  // namespace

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

void transformWinogradInput(const WinogradShape& shape, WinogradBlock block, const float* image, float* transformed) {
    parallelFor(block.count, shape.points() * shape.inputs, [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
            (shape.side == 2 ? spreadTile<2> : spreadTile<4>)(shape, block.first + i, image,
                                                              transformed + i * shape.inputs,
                                                              block.count * shape.inputs);
        }
    });
}

void transformWinogradOutput(const WinogradShape& shape, WinogradBlock block, const float* products,
                             const WinogradEpilogue& epilogue, float* image) {
    parallelFor(std::min(block.count, shape.tiles() - block.first), shape.points() * shape.outputs,
                [&](int64_t begin, int64_t end) {
                    for (int64_t i = begin; i < end; ++i) {
                        (shape.side == 2 ? collectTile<2>
                                         : collectTile<4>)(shape, block.first + i, products + i * shape.outputs,
                                                           block.count * shape.outputs, epilogue, image);
                    }
                });
}

}  // namespace kerf
