#include "engine/ir/ops/non_max_suppression.h"

namespace kerf {
namespace {

float overlapAlong(const float* a, const float* b, int axis) {
    const auto [aLow, aHigh] = std::minmax(a[axis], a[axis + 2]);
    const auto [bLow, bHigh] = std::minmax(b[axis], b[axis + 2]);
    return std::max(0.0F, std::min(aHigh, bHigh) - std::max(aLow, bLow));
}

float sharedArea(const float* a, const float* b) { return overlapAlong(a, b, 0) * overlapAlong(a, b, 1); }

float intersectionOverUnion(const float* a, const float* b) {
    const float shared = sharedArea(a, b);
    return shared > 0 ? shared / (sharedArea(a, a) + sharedArea(b, b) - shared) : 0;
}

struct Thresholds {
    double maxKept;
    float overlap;
    float score;
};

Ints selectBoxes(const float* boxes, std::span<const float> scores, const Thresholds& thresholds) {
    Ints candidates;
    for (int64_t box = 0; box < scores.size(); ++box) {
        if (scores[box] > thresholds.score) candidates.push_back(box);
    }
    std::ranges::stable_sort(candidates, [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
    Ints kept;
    for (const int64_t box : candidates) {
        if (double(kept.size()) >= thresholds.maxKept) break;
        const auto hides = [&](int64_t other) {
            return intersectionOverUnion(boxes + 4 * box, boxes + 4 * other) > thresholds.overlap;
        };
        if (std::ranges::none_of(kept, hides)) kept.push_back(box);
    }
    return kept;
}

}  // namespace

TensorType NonMaxSuppression::infer(TypeSpan inputs, Symbols& symbols) const {
    const TensorType& boxes = inputs[0];
    const TensorType& scores = inputs[1];
    require(boxes.rank() == 3 && scores.rank() == 3 && mayEqual(boxes.shape[2], 4) &&
                mayEqual(boxes.shape[0], scores.shape[0]) && mayEqual(boxes.shape[1], scores.shape[2]),
            "scores {} do not fit boxes {}", scores, boxes);
    return {DType::Int64, {symbols.fresh(scores.elements().bound()), 3}};
}

Tensors NonMaxSuppression::evaluate(Inputs inputs) const {
    const Tensor boxes = inputs[0].cast(DType::Float32);
    const Tensor scores = inputs[1].cast(DType::Float32);
    const Thresholds thresholds{inputs[2].item(), float(inputs[3].item()), float(inputs[4].item())};
    const int64_t count = boxes.dim(1);
    Ints selected;
    for (int64_t batch = 0; batch < scores.dim(0); ++batch) {
        for (int64_t kind = 0; kind < scores.dim(1); ++kind) {
            const auto line = scores.span<float>().subspan((batch * scores.dim(1) + kind) * count, count);
            for (const int64_t box : selectBoxes(boxes.data<float>() + batch * count * 4, line, thresholds)) {
                selected.insert(selected.end(), {batch, kind, box});
            }
        }
    }
    return {Tensor::of({int64_t(selected.size()) / 3, 3}, selected)};
}

}  // namespace kerf
