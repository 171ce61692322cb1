#pragma once

#include <array>

#include "engine/ir/ops/op.h"

/// The box ops of Detectron. A box is x1, y1, x2, y2, and a row of `im_info` is an image's height, width and scale.
/// `plusOne` is 1 where both corners lie inside the box, as in older nets, and else 0.
namespace kerf {

/// Inputs: scores [N, A, H, W], deltas [N, 4A, H, W], im_info [N, 3] and anchors [A, 4]. Gives the best boxes that do
/// not overlap, each after its image's index, as [n, 5], and their scores [n].
struct ProposeRegions {
    static constexpr std::string_view name = "ProposeRegions";
    float stride;
    int64_t candidates;  ///< How many are looked at in each image; 0 or less means all.
    int64_t kept;        ///< The most that are kept of those.
    float overlap;
    float smallest;
    float plusOne;

    Types infer(TypeSpan inputs, Symbols& symbols) const;
    Tensors evaluate(Inputs inputs) const;
};

/// Inputs: boxes [n, 4], or [n, 5] with the image first; deltas [n, 4 * classes]; and im_info [N, 3]. Gives the moved
/// boxes, clipped to their image, and how many each image has.
struct MoveBoxes {
    static constexpr std::string_view name = "MoveBoxes";
    std::array<float, 4> weights;
    bool keepScale;
    float plusOne;

    Types infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

/// Inputs: scores [n, classes], boxes [n, 4 * classes], and the number of rows of each image. Suppresses overlapping
/// boxes in each class. Gives scores, boxes, classes, the count for each image, the rows kept, and the count for each
/// image and class.
struct SelectDetections {
    static constexpr std::string_view name = "SelectDetections";
    enum class Decay { None, Linear, Gaussian };  ///< Soft suppression lowers a score rather than drop the box.
    float lowestScore;
    float overlap;
    int64_t maxPerImage;
    Decay decay;
    float sigma;
    float lowestDecayedScore;
    bool sharedBoxes;          ///< One box serves all classes.
    bool inputHasBackground;   ///< The boxes have a column for class 0.
    bool outputHasBackground;  ///< Classes count from 1.
    float plusOne;

    Types infer(TypeSpan inputs, Symbols& symbols) const;
    Tensors evaluate(Inputs inputs) const;
};

/// Inputs: x [N, C, H, W] and boxes [n, 5]. The largest element of each bin of each box, and its int32 position.
struct RoiMaxPool {
    static constexpr std::string_view name = "RoiMaxPool";
    int64_t height;
    int64_t width;
    float spatialScale;

    Types infer(TypeSpan inputs) const;
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf
