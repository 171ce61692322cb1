#include "engine/ir/ops/detection.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace kerf {
namespace {

struct Box {
    float left, top, right, bottom;

    static Box at(const float* corners) { return {corners[0], corners[1], corners[2], corners[3]}; }
    float width(float plusOne) const { return right - left + plusOne; }
    float height(float plusOne) const { return bottom - top + plusOne; }
    float area(float plusOne) const { return width(plusOne) * height(plusOne); }
    Box scaled(float factor) const { return {left * factor, top * factor, right * factor, bottom * factor}; }
    void appendTo(std::vector<float>& list) const { list.insert(list.end(), {left, top, right, bottom}); }
};

struct Candidate {
    Box box;
    float score;
    int32_t row = 0;
    int32_t label = 0;
};
using Candidates = std::vector<Candidate>;

/// A strict order even with NaN, which sorts last.
bool isHigher(float a, float b) { return a > b || (std::isnan(b) && !std::isnan(a)); }
bool scoresHigher(const Candidate& a, const Candidate& b) { return isHigher(a.score, b.score); }

float overlapOf(const Box& a, const Box& b, float plusOne) {
    const Box both{std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                   std::min(a.bottom, b.bottom)};
    const float shared = std::max(both.width(plusOne), 0.0F) * std::max(both.height(plusOne), 0.0F);
    return shared / (a.area(plusOne) + b.area(plusOne) - shared);
}

/// The deltas shift the centre by a share of the size, and scale the size by their exponential.
Box moved(const Box& box, const std::array<float, 4>& delta, float plusOne) {
    const auto maxGrowth = float(std::log(1000.0 / 16));
    const float width = box.width(plusOne);
    const float height = box.height(plusOne);
    const float x = delta[0] * width + (box.left + width / 2);
    const float y = delta[1] * height + (box.top + height / 2);
    const float halfWidth = std::exp(std::min(delta[2], maxGrowth)) * width / 2;
    const float halfHeight = std::exp(std::min(delta[3], maxGrowth)) * height / 2;
    return {x - halfWidth, y - halfHeight, x + halfWidth - plusOne, y + halfHeight - plusOne};
}

Box clipped(const Box& box, float height, float width, float plusOne) {
    const auto clip = [&](float position, float size) {
        return std::max(std::min(position, std::trunc(size) - plusOne), 0.0F);
    };
    return {clip(box.left, width), clip(box.top, height), clip(box.right, width), clip(box.bottom, height)};
}

/// Of candidates sorted best first, those that overlap no better one. `maxKept` of 0 or less means no limit.
Candidates suppress(const Candidates& sorted, float overlap, int64_t maxKept, float plusOne) {
    Candidates kept;
    for (const Candidate& candidate : sorted) {
        if (maxKept > 0 && std::ssize(kept) == maxKept) break;
        const auto isApart = [&](const Candidate& better) {
            return overlapOf(better.box, candidate.box, plusOne) <= overlap;
        };
        if (std::ranges::all_of(kept, isApart)) kept.push_back(candidate);
    }
    return kept;
}

Candidates suppressSoftly(Candidates pending, const SelectDetections& settings) {
    Candidates kept;
    while (!pending.empty()) {
        std::swap(pending.front(), *std::ranges::min_element(pending, scoresHigher));
        kept.push_back(pending.front());
        pending.erase(pending.begin());
        for (Candidate& other : pending) {
            const float overlap = overlapOf(kept.back().box, other.box, settings.plusOne);
            if (settings.decay == SelectDetections::Decay::Gaussian) {
                other.score *= std::exp(-overlap * overlap / settings.sigma);
            } else if (overlap > settings.overlap) {
                other.score *= 1 - overlap;
            }
        }
        std::erase_if(pending, [&](const Candidate& other) { return !(other.score >= settings.lowestDecayedScore); });
    }
    return kept;
}

void requireShape(const TensorType& type, const Shape& shape, std::string_view role) {
    require(type.dtype == DType::Float32 && std::ranges::equal(type.shape, shape, mayEqual),
            "{} must be float32{}, but are {}", role, shape, type);
}

/// For inputs that are matrices, or have trailing dims of 1.
Dim columnsOf(const TensorType& type, std::string_view role) {
    require(type.dtype == DType::Float32 && type.rank() >= 2, "{} must be a float32 matrix, but are {}", role, type);
    return product(std::span(type.shape).subspan(1));
}

int64_t imageOf(float index, int64_t images) {
    require(index >= 0 && index < float(images), "a box is in image {} of {}", index, images);
    return int64_t(index);
}

}  // namespace

Types ProposeRegions::infer(TypeSpan inputs, Symbols& symbols) const {
    const Shape& scores = inputs[0].shape;
    require(scores.size() == 4 && inputs[0].dtype == DType::Float32,
            "scores must be float32 with four dims, but are {}", inputs[0]);
    requireShape(inputs[1], {scores[0], scores[1] * 4, scores[2], scores[3]}, "deltas");
    requireShape(inputs[2], {scores[0], 3}, "the rows of im_info");
    requireShape(inputs[3], {scores[1], 4}, "anchors");
    Dim maxKept = product(std::span(scores).subspan(1));
    for (const int64_t limit : {candidates, kept}) maxKept = limit > 0 ? min(maxKept, limit) : maxKept;
    const Dim count = symbols.fresh((scores[0] * maxKept).bound());
    return {{DType::Float32, {count, 5}}, {DType::Float32, {count}}};
}

Tensors ProposeRegions::evaluate(Inputs inputs) const {
    const int64_t width = inputs[0].dim(3);
    const int64_t plane = inputs[0].dim(2) * width;
    const int64_t count = inputs[0].dim(1) * plane;
    std::vector<float> boxes;
    std::vector<float> keptScores;
    for (int64_t image = 0; image < inputs[0].dim(0); ++image) {
        const float* scores = inputs[0].data<float>() + image * count;
        const float* info = inputs[2].data<float>() + image * 3;
        Ints order(count);
        std::iota(order.begin(), order.end(), 0);
        const auto better = [&](int64_t a, int64_t b) { return isHigher(scores[a], scores[b]); };
        // Quantized scores are often equal, and these two sorts order those as Caffe2 does.
        if (candidates > 0 && candidates < count) {
            std::partial_sort(order.begin(), order.begin() + candidates, order.end(), better);
            order.resize(candidates);
        } else {
            std::sort(order.begin(), order.end(), better);
        }

        Candidates large;
        for (const int64_t index : order) {
            const int64_t anchor = index / plane;
            const int64_t row = index % plane / width;
            const float x = float(index % width) * stride;
            const float y = float(row) * stride;
            const Box base = Box::at(inputs[3].data<float>() + anchor * 4);
            const float* delta = inputs[1].data<float>() + 4 * (image * count + anchor * plane) + index % plane;
            const Box shifted{base.left + x, base.top + y, base.right + x, base.bottom + y};
            const Box box =
                clipped(moved(shifted, {delta[0], delta[plane], delta[2 * plane], delta[3 * plane]}, plusOne), info[0],
                        info[1], plusOne);
            const bool isLarge = std::min(box.width(plusOne), box.height(plusOne)) >= smallest * info[2];
            const bool isInside =
                box.left + box.width(plusOne) / 2 < info[1] && box.top + box.height(plusOne) / 2 < info[0];
            if (isLarge && isInside) large.push_back({box, scores[index]});
        }
        for (const Candidate& proposal : suppress(large, overlap, kept, plusOne)) {
            boxes.push_back(float(image));
            proposal.box.appendTo(boxes);
            keptScores.push_back(proposal.score);
        }
    }
    return {Tensor::of({std::ssize(keptScores), 5}, boxes), Tensor::of(keptScores)};
}

Types MoveBoxes::infer(TypeSpan inputs) const {
    const Dim corners = columnsOf(inputs[0], "boxes");
    const Dim columns = columnsOf(inputs[1], "deltas");
    require(mayEqual(corners, 4) || mayEqual(corners, 5), "boxes must have 4 or 5 columns, but are {}", inputs[0]);
    require(mayEqual(inputs[0].shape[0], inputs[1].shape[0]) && mayEqual(columns % 4, 0),
            "deltas {} do not suit the boxes {}", inputs[1].shape, inputs[0].shape);
    require(mayEqual(columnsOf(inputs[2], "the rows of im_info"), 3), "im_info must have 3 columns, but is {}",
            inputs[2]);
    return {{DType::Float32, {inputs[1].shape[0], columns}}, {DType::Float32, {inputs[2].shape[0]}}};
}

void MoveBoxes::run(Inputs inputs, Outputs outputs) const {
    const int64_t rows = inputs[0].dim(0);
    const int64_t columns = outputs[0].dim(1);
    std::ranges::fill(outputs[1].span<float>(), 0);
    for (int64_t row = 0; row < rows; ++row) {
        const int64_t corners = inputs[0].size() / rows;
        const float* source = inputs[0].data<float>() + row * corners;
        const int64_t image = imageOf(corners == 5 ? source[0] : 0, inputs[2].dim(0));
        ++outputs[1].data<float>()[image];
        const float* info = inputs[2].data<float>() + image * 3;
        const float scale = info[2];
        const Box given = Box::at(source + corners - 4);
        const Box box{given.left / scale, given.top / scale, given.right / scale, given.bottom / scale};
        for (int64_t at = row * columns; at < (row + 1) * columns; at += 4) {
            std::array<float, 4> delta{};
            for (int i = 0; i < 4; ++i) delta[i] = inputs[1].data<float>()[at + i] / weights[i];
            const Box result =
                clipped(moved(box, delta, plusOne), info[0] / scale + 0.5F, info[1] / scale + 0.5F, plusOne)
                    .scaled(keepScale ? scale : 1);
            std::ranges::copy(std::array{result.left, result.top, result.right, result.bottom},
                              outputs[0].data<float>() + at);
        }
    }
}

Types SelectDetections::infer(TypeSpan inputs, Symbols& symbols) const {
    const Dim classes = columnsOf(inputs[0], "scores");
    const Dim boxesPerRow = sharedBoxes ? Dim(1) : classes - (inputHasBackground ? 0 : 1);
    require(
        mayEqual(columnsOf(inputs[1], "boxes"), boxesPerRow * 4) && mayEqual(inputs[0].shape[0], inputs[1].shape[0]),
        "boxes {} do not suit the scores {}", inputs[1].shape, inputs[0].shape);
    const Dim images = inputs[2].elements();
    const Dim all = inputs[0].shape[0] * classes;
    const Dim count = symbols.fresh((maxPerImage > 0 ? min(all, images * maxPerImage) : all).bound());
    return {{DType::Float32, {count}},  {DType::Float32, {count, 4}}, {DType::Float32, {count}},
            {DType::Float32, {images}}, {DType::Int32, {count}},      {DType::Int32, {images, classes}}};
}

Tensors SelectDetections::evaluate(Inputs inputs) const {
    const auto classes = int32_t(columnsOf(inputs[0].type(), "scores").value());
    const int64_t columns = columnsOf(inputs[1].type(), "boxes").value();
    const Ints sizes = inputs[2].toInts();
    const auto fits = [&](int64_t size) { return size >= 0 && size <= inputs[0].dim(0); };
    require(std::ranges::all_of(sizes, fits) && std::reduce(sizes.begin(), sizes.end()) == inputs[0].dim(0),
            "the batch splits {} do not add up to {} rows", sizes, inputs[0].dim(0));
    std::vector<float> scores, boxes, labels, counts;
    std::vector<int32_t> rows;
    std::vector<int32_t> countsByClass(sizes.size() * classes);
    int64_t first = 0;
    for (const int64_t size : sizes) {
        Candidates found;
        for (int32_t label = 1; label < classes; ++label) {
            const int64_t column = sharedBoxes ? 0 : 4 * (label - (inputHasBackground ? 0 : 1));
            Candidates likely;
            for (int32_t row = 0; row < size; ++row) {
                const float score =
                    inputs[0].data<float>()[(first + row) * classes + label - (inputHasBackground ? 0 : 1)];
                const Box box = Box::at(inputs[1].data<float>() + (first + row) * columns + column);
                if (score > lowestScore) likely.push_back({box, score, row, label});
            }
            if (decay == Decay::None) std::sort(likely.begin(), likely.end(), scoresHigher);
            const Candidates kept =
                decay == Decay::None ? suppress(likely, overlap, maxPerImage, plusOne) : suppressSoftly(likely, *this);
            found.insert(found.end(), kept.begin(), kept.end());
        }
        if (maxPerImage > 0 && std::ssize(found) > maxPerImage) {
            std::sort(found.begin(), found.end(), scoresHigher);
            found.resize(maxPerImage);
            std::ranges::stable_sort(found, {}, &Candidate::label);
        }
        for (const Candidate& detection : found) {
            scores.push_back(detection.score);
            detection.box.appendTo(boxes);
            labels.push_back(float(detection.label - (outputHasBackground ? 0 : 1)));
            rows.push_back(detection.row);
            ++countsByClass[counts.size() * classes + detection.label];
        }
        counts.push_back(float(found.size()));
        first += size;
    }
    return {Tensor::of(scores), Tensor::of({std::ssize(scores), 4}, boxes),
            Tensor::of(labels), Tensor::of(counts),
            Tensor::of(rows),   Tensor::of({std::ssize(sizes), classes}, countsByClass)};
}

Types RoiMaxPool::infer(TypeSpan inputs) const {
    require(inputs[0].rank() == 4 && inputs[0].dtype == DType::Float32,
            "its input must be float32 with four dims, but is {}", inputs[0]);
    require(mayEqual(columnsOf(inputs[1], "boxes"), 5), "boxes must have 5 columns, but are {}", inputs[1]);
    const Shape shape{inputs[1].shape[0], inputs[0].shape[1], height, width};
    return {{DType::Float32, shape}, {DType::Int32, shape}};
}

void RoiMaxPool::run(Inputs inputs, Outputs outputs) const {
    const Tensor& x = inputs[0];
    // The rows or columns of the input that one bin covers.
    const auto binRange = [&](float from, float to, int64_t bin, int64_t bins, int64_t size) {
        const float start = std::round(from * spatialScale);
        const float step = std::max(std::round(to * spatialScale) - start + 1, 1.0F) / float(bins);
        const auto inside = [&](float position) {
            return int64_t(std::fmin(std::fmax(position + start, 0.0F), float(size)));
        };
        return std::pair(inside(std::floor(float(bin) * step)), inside(std::ceil(float(bin + 1) * step)));
    };
    for (int64_t at = 0; at < outputs[0].size(); ++at) {
        const int64_t map = at / (height * width);
        const float* region = inputs[1].data<float>() + map / x.dim(1) * 5;
        const float* plane =
            x.data<float>() + (imageOf(region[0], x.dim(0)) * x.dim(1) + map % x.dim(1)) * x.dim(2) * x.dim(3);
        const auto [top, bottom] = binRange(region[2], region[4], at / width % height, height, x.dim(2));
        const auto [left, right] = binRange(region[1], region[3], at % width, width, x.dim(3));
        int64_t best = -1;
        for (int64_t y = top; y < bottom; ++y) {
            for (int64_t position = y * x.dim(3) + left; position < y * x.dim(3) + right; ++position) {
                if (best < 0 || plane[position] > plane[best]) best = position;
            }
        }
        outputs[0].data<float>()[at] = best < 0 ? 0 : plane[best];
        outputs[1].data<int32_t>()[at] = int32_t(best);
    }
}

}  // namespace kerf
