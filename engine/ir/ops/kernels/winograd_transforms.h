#pragma once

#include <optional>

#include "engine/ir/graph/tensor.h"

/// Winograd's F(side x side, 3x3) on channels-last images. A tile of the output is then one matrix product at each of
/// (side + 2)^2 points, between these transforms.
///
/// The transforms mix all the inputs of a tile, so an infinity, a NaN or the rounding error of a huge value would reach
/// outputs whose window does not hold it. Tiles with such an outlier are therefore convolved directly.
namespace kerf {

/// Channels go through in vectors of up to this many, so there must be at least as many.
constexpr int64_t winogradLanes = 16;

struct WinogradShape {
    int64_t side;  ///< Of an output tile: 2 or 4.
    int64_t batch;
    int64_t inputs, inputHeight, inputWidth;
    int64_t outputs, outputHeight, outputWidth;
    int64_t padTop, padLeft;

    int64_t points() const { return (side + 2) * (side + 2); }
    int64_t tilesDown() const { return (outputHeight + side - 1) / side; }
    int64_t tilesAcross() const { return (outputWidth + side - 1) / side; }
    int64_t tiles() const { return batch * tilesDown() * tilesAcross(); }
};

/// Tiles that are transformed together, into [points, count, channels]. The last block may reach past the last tile.
struct WinogradBlock {
    int64_t first, count;
};

struct WinogradEpilogue {
    const float* bias;
    bool addsToOutput;
    bool relu;
};

/// What it takes to find the tiles with outliers, and to convolve them.
struct WinogradFallback {
    Tensor weight;        ///< [outputs, inputs, 3, 3]
    Tensor channelGains;  ///< For each input channel, the sum of its squared weights over the largest such sum.

    /// None for a weight that is itself too uneven for Winograd's algorithm, or not finite.
    static std::optional<WinogradFallback> of(const Tensor& weight);
};

/// From [outputs, inputs, 3, 3] to [points, outputs, inputs].
Tensor transformWinogradWeight(const Tensor& weight, int64_t side);
/// Also sets `hasOutlier` for each tile of the block.
void transformWinogradInput(const WinogradShape& shape, WinogradBlock block, const WinogradFallback& fallback,
                            const float* image, float* transformed, bool* hasOutlier);
/// Writes the tiles that have no outlier.
void transformWinogradOutput(const WinogradShape& shape, WinogradBlock block, const bool* hasOutlier,
                             const float* products, const WinogradEpilogue& epilogue, float* image);
/// Writes the others.
void convolveOutlierTiles(const WinogradShape& shape, WinogradBlock block, const bool* hasOutlier,
                          const WinogradFallback& fallback, const float* input, const WinogradEpilogue& epilogue,
                          float* output);

}  // namespace kerf
