#include "engine/ir/ops/detection.h"

#include "engine/dialects/caffe2/rows/rows.h"
#include "engine/ir/ops/sampling.h"
#include "engine/ir/ops/sorting.h"

namespace kerf::caffe2 {
namespace {

float plusOne(const NodeReader& op) { return op.flag("legacy_plus_one", true) ? 1 : 0; }

void requireUpright(const NodeReader& op) { require(!op.flag("rotated"), "Kerf does not support rotated boxes"); }

void lowerGenerateProposals(NodeReader& op) {
    require(op.input(3).dim(-1) != 5, "Kerf does not support rotated boxes");
    const ProposeRegions propose{1 / op.real("spatial_scale", 1.0F / 16),
                                 op.integer("pre_nms_topN", 6000),
                                 op.integer("post_nms_topN", 300),
                                 op.real("nms_thresh", 0.7F),
                                 op.real("min_size", 16),
                                 plusOne(op)};
    op.setOutputs(op.builder().addAll(propose, op.inputs()));
}

void assumeProposalInputs(Assumptions& op) {
    const TensorType* scores = op.input(0);
    if (!scores || scores->rank() != 4) return;
    op.assumeInput(2, {DType::Float32, {scores->shape[0], 3}});
    op.assumeInput(3, {DType::Float32, {scores->shape[1], 4}});
}

void lowerBoxTransform(NodeReader& op) {
    requireUpright(op);
    MoveBoxes move{{1, 1, 1, 1}, op.flag("apply_scale", true), plusOne(op)};
    const std::vector<float> weights = op.reals("weights");
    require(weights.empty() || weights.size() == 4, "it has {} weights, not 4", weights.size());
    std::ranges::copy(weights, move.weights.begin());
    op.setOutputs(op.builder().addAll(move, {op.input(0), op.input(1), op.input(2)}));
}

void lowerBoxWithNmsLimit(NodeReader& op) {
    using Decay = SelectDetections::Decay;
    requireUpright(op);
    const std::string method = op.text("soft_nms_method", "linear");
    require(method == "linear" || method == "gaussian", "its soft_nms_method \"{}\" has no meaning", method);
    const SelectDetections select{.lowestScore = op.real("score_thresh", 0.05F),
                                  .overlap = op.real("nms", 0.3F),
                                  .maxPerImage = op.integer("detections_per_im", 100),
                                  .decay = !op.flag("soft_nms_enabled") ? Decay::None
                                           : method == "linear"         ? Decay::Linear
                                                                        : Decay::Gaussian,
                                  .sigma = op.real("soft_nms_sigma", 0.5),
                                  .lowestDecayedScore = op.real("soft_nms_min_score_thres", 0.001F),
                                  .sharedBoxes = op.flag("cls_agnostic_bbox_reg"),
                                  .inputHasBackground = op.flag("input_boxes_include_bg_cls", true),
                                  .outputHasBackground = op.flag("output_classes_include_bg_cls", true),
                                  .plusOne = plusOne(op)};
    const Wire sizes = op.hasInput(2) ? op.input(2) : dimValues(op.builder(), {op.input(0).dim(0)});
    op.setOutputs(op.builder().addAll(select, {op.input(0), op.input(1), sizes}));
}

void lowerRoiPool(NodeReader& op) {
    require(!isChannelsLast(op), "it needs the order NCHW");
    const RoiMaxPool pool{op.integer("pooled_h", 1), op.integer("pooled_w", 1), op.real("spatial_scale", 1)};
    op.setOutputs(op.builder().addAll(pool, {op.input(0), op.input(1)}));
}

/// The best boxes of all levels of a feature pyramid. The inputs are each level's boxes, and then each level's scores.
Wire collectProposals(const NodeReader& op) {
    const Wires inputs = op.inputs();
    const auto middle = inputs.begin() + op.inputCount() / 2;
    const Wire scores = concat({middle, inputs.end()}, 0);
    const int64_t most = op.integer("rpn_post_nms_topN", 2000);
    const Wires best = op.builder().addAll(TopK{0, most > 0 ? min(scores.dim(0), most) : scores.dim(0)}, {scores});
    return gather(concat({inputs.begin(), middle}, 0), best[1], 0);
}

/// The boxes of each level, which follows from their size, and then the positions that restore the first order.
Wires distributeProposals(const NodeReader& op, const Wire& boxes) {
    constexpr double ln2 = 0.6931471805599453;
    const int64_t lowest = op.integer("roi_min_level", 2);
    const int64_t highest = op.integer("roi_max_level", 5);
    const int64_t count = (Dim(highest) - lowest + 1).value();
    require(count > 0 && count <= op.outputCount(), "its levels {} to {} do not suit its outputs", lowest, highest);
    const auto corner = [&](int index) { return select(boxes, 1, boxes.dim(1) - 4 + index); };
    const Wire area = (corner(2) - corner(0) + plusOne(op)) * (corner(3) - corner(1) + plusOne(op));
    const Wire octaves =
        apply(Fn::Log, apply(Fn::Sqrt, area) / double(op.integer("roi_canonical_scale", 224)) + 1e-6) / ln2;
    const Wire levels =
        clip(apply(Fn::Floor, octaves + double(op.integer("roi_canonical_level", 4))), double(lowest), double(highest));
    Wires outputs;
    for (int64_t level = 0; level < count; ++level) {
        outputs.push_back(gather(boxes, positionsOf(apply(Fn::Equal, levels, double(lowest + level))), 0));
    }
    const Wire order = op.builder().addAll(TopK{0, boxes.dim(0), false}, {levels})[1];
    const Wire places = cast(iota(op.builder(), boxes.dim(0)), DType::Int32);
    outputs.push_back(scatterRows(places, order, places));
    return outputs;
}

void lowerCollectAndDistribute(NodeReader& op) {
    const Wire boxes = collectProposals(op);
    Wires outputs = distributeProposals(op, boxes);
    outputs.insert(outputs.begin(), boxes);
    op.setOutputs(outputs);
}

void lowerNorm(NodeReader& op) {
    const Wire x = toChannelsFirst(op, op.input(0));
    const Ints axes = op.flag("across_spatial", true) ? axisRange(1, x.rank()) : Ints{1};
    const Wire norm = apply(Fn::Sqrt, reduce(Reduce::Kind::Sum, x * x, axes, true) + op.real("eps", 1e-10F));
    op.setOutput(fromChannelsFirst(op, x / norm * alongAxis(reshape(op.input(1), {-1}), 1, x.rank())));
}

/// Each cell of the feature map has a box for each size and ratio, and each box has four corners and four variances.
void lowerPriorBox(NodeReader& op) {
    const Wire x = toChannelsFirst(op, op.input(0));
    std::vector<float> ratios = op.reals("aspect_ratios");
    std::erase(ratios, 1.0F);
    const size_t shapes = 1 + ratios.size() * (op.flag("flip", true) ? 2 : 1);
    const auto boxes = int64_t(shapes * op.reals("min_sizes").size() + op.reals("max_sizes").size());
    op.setOutputTypesOnly({{DType::Float32, {1, 2, x.dim(2) * x.dim(3) * boxes * 4}}});
}

void lowerDetectionOutput(NodeReader& op) {
    const int64_t most = op.integer("keep_top_k", -1);
    const Dim count = op.builder().symbols().fresh(most > 0 ? (op.input(0).dim(0) * most).bound() : std::nullopt);
    op.setOutputTypesOnly({{DType::Float32, {1, 1, count, 7}}});
}

using OpKind::Detection;

constexpr OpDefinition rows[] = {
    {"GenerateProposals", Detection, "scores, deltas, im_info, anchors -> boxes, box_scores",
     "Proposes regions from scored anchors", lowerGenerateProposals, assumeProposalInputs},
    {"GenerateProposalsCPP", Detection, "scores, deltas, im_info, anchors -> boxes, box_scores",
     "The old name of GenerateProposals", lowerGenerateProposals, assumeProposalInputs},
    {"BBoxTransform", Detection, "boxes, deltas, im_info -> moved, batch_splits", "Moves boxes by predicted deltas",
     lowerBoxTransform},
    {"BoxWithNMSLimit", Detection,
     "scores, boxes, batch_splits -> scores, boxes, classes, batch_splits, keeps, keeps_size",
     "Suppresses overlapping boxes in each class, and keeps the best", lowerBoxWithNmsLimit},
    {"RoIAlign", Detection, "X, boxes -> Y", "Pools each box to a fixed size by bilinear sampling",
     [](NodeReader& op) { op.setOutput(alignRegions(op, op.input(0), op.input(1))); }},
    {"RoIPool", Detection, "X, boxes -> Y, positions", "Pools each box to a fixed size by taking maxima", lowerRoiPool},
    {"CollectRpnProposals", Detection, "levels... -> boxes", "The best boxes of all levels of a feature pyramid",
     [](NodeReader& op) { op.setOutput(collectProposals(op)); }},
    {"DistributeFpnProposals", Detection, "boxes -> levels...", "Assigns boxes to the levels of a feature pyramid",
     [](NodeReader& op) { op.setOutputs(distributeProposals(op, op.input(0))); }},
    {"CollectAndDistributeFpnRpnProposals", Detection, "levels... -> boxes, levels...",
     "CollectRpnProposals followed by DistributeFpnProposals", lowerCollectAndDistribute},
    {"HeatmapMaxKeypoint", Detection, "heatmaps, boxes -> keypoints", "The peak of each heat map (shapes only)",
     [](NodeReader& op) { op.setOutputTypesOnly({{DType::Float32, {op.input(0).dim(0), 4, op.input(0).dim(1)}}}); }},
    {"Norm", OpKind::Normalization, "X, scale -> Y", "SSD's L2 normalization with a learned scale", lowerNorm,
     assumePerChannel},
    {"PriorBox", Detection, "X, image -> priors", "SSD's default boxes (shapes only)", lowerPriorBox},
    {"DetectionOutput", Detection, "locations, confidences, priors -> detections", "SSD's final boxes (shapes only)",
     lowerDetectionOutput},
};

}  // namespace

Rows detectionRows() { return rows; }

Wire alignRegions(const NodeReader& op, const Wire& x, const Wire& regions, int64_t weightSteps) {
    requireRank(regions, 2, "the boxes");
    const bool namesImages = regions.dim(1) != 4;
    const Wire images = namesImages ? cast(select(regions, 1, 0), DType::Int64)
                                    : filled(op.builder(), {regions.dim(0)}, 0, DType::Int64);
    const RoiAlign align{op.integer("pooled_h", 1),
                         op.integer("pooled_w", 1),
                         op.real("spatial_scale", 1),
                         op.integer("sampling_ratio", -1),
                         op.flag("aligned"),
                         false,
                         weightSteps};
    return fromChannelsFirst(
        op, op.add(align, {toChannelsFirst(op, x), narrow(regions, 1, namesImages ? 1 : 0, 4), images}));
}

}  // namespace kerf::caffe2
