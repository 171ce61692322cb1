#include <functional>
#include <set>

#include "engine/dialects/onnx/rows/forests.h"
#include "engine/dialects/onnx/rows/pairwise_coupling.h"
#include "engine/dialects/onnx/rows/rows.h"
#include "engine/ir/ops/sources.h"

namespace kerf::onnx {
namespace {

enum class PostTransform { None, Softmax, Logistic, SoftmaxZero };

PostTransform postTransformOf(const NodeReader& op) {
    return PostTransform(choice(op, "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"}));
}

Wire transformed(const Wire& scores, PostTransform transform) {
    switch (transform) {
    case PostTransform::None: return scores;
    case PostTransform::Softmax: return softmax(scores, 1);
    case PostTransform::Logistic: return apply(Fn::Sigmoid, scores);
    default: return softmax(where(apply(Fn::Equal, scores, 0), scalarLike(scores, -infinity), scores), 1);
    }
}

Wire finalScores(const NodeReader& op, const Wire& scores) {
    return cast(transformed(scores, postTransformOf(op)), DType::Float32);
}

/// One example may come as a vector.
Wire examples(const NodeReader& op) {
    const Wire x = op.input(0).rank() == 1 ? unsqueeze(op.input(0), {0}) : op.input(0);
    requireRank(x, 2, "its input");
    return x;
}

Ints integerLabels(const NodeReader& op) {
    return op.integers(op.has("classlabels_ints") ? "classlabels_ints" : "classlabels_int64s");
}

int64_t classCount(const NodeReader& op) {
    return int64_t(std::max(integerLabels(op).size(), op.texts("classlabels_strings").size()));
}

/// `classes` is [n, 1].
Wire labelsOf(const NodeReader& op, const Wire& classes) {
    const Wire positions = cast(squeeze(classes, {1}), DType::Int64);
    const Ints labels = integerLabels(op);
    if (!labels.empty()) return gather(op.builder().constant(Tensor::of(labels)), positions, 0);
    return op.add(
        Opaque{{positions.type().withDType(DType::String)}, "its labels are strings, which Kerf does not compute on"},
        {positions});
}

Wire best(const Wire& scores) { return scores.builder().add(ArgReduce{1}, {scores}); }

Wire weightedSums(const NodeReader& op, int64_t count, std::string_view offsets) {
    const Wire x = cast(examples(op), DType::Float32);
    const Wire sums = matMul(x, reshape(floatList(op, "coefficients"), {count, -1}), false, true);
    return op.reals(offsets).empty() ? sums : sums + floatList(op, offsets);
}

void lowerLinearRegressor(NodeReader& op) {
    op.setOutput(finalScores(op, weightedSums(op, op.integer("targets", 1), "intercepts")));
}

void lowerLinearClassifier(NodeReader& op) {
    ignore(op, {"multi_class"});
    const auto count = int64_t(op.reals("intercepts").size());
    require(count == classCount(op), "Kerf needs an intercept for each class, and it has {} for {}", count,
            classCount(op));
    const Wire scores = weightedSums(op, count, "intercepts");
    op.setOutputs({labelsOf(op, best(scores)), finalScores(op, scores)});
}

/// Of each example with each support vector.
Wire svmKernel(const NodeReader& op, int64_t vectorCount) {
    const Wire x = cast(examples(op), DType::Float32);
    const Wire vectors = reshape(floatList(op, "support_vectors"), {vectorCount, -1});
    std::vector<float> parameters = op.reals("kernel_params");
    parameters.resize(3);
    const int kind = choice(op, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
    if (kind == 2) return apply(Fn::Exp, squaredDistances(x, vectors) * -parameters[0]);
    const Wire products = matMul(x, vectors, false, true);
    if (kind == 0) return products;
    const Wire affine = products * parameters[0] + parameters[1];
    return kind == 1 ? apply(Fn::Pow, affine, parameters[2]) : apply(Fn::Tanh, affine);
}

void lowerSvmRegressor(NodeReader& op) {
    ignore(op, {"kernel_type", "kernel_params"});
    require(postTransformOf(op) == PostTransform::None, "Kerf does not support its post_transform");
    const int64_t count = op.integer("n_supports", 0);
    const Wire y = count == 0 ? weightedSums(op, 1, "rho")
                              : matMul(svmKernel(op, count), reshape(floatList(op, "coefficients"), {count, 1})) +
                                    floatList(op, "rho");
    op.setOutput(op.flag("one_class") ? cast(isAbove(y, 0), DType::Float32) * 2 - 1 : y);
}

/// A [pairs, columns] matrix that is made only when a run needs it, since it grows with the cube of the classes.
/// fill(row, a, b) writes the row of the classes a < b, which starts as zeros.
Wire pairMatrix(Builder& builder, int64_t classes, int64_t columns,
                const std::function<void(float*, int64_t, int64_t)>& fill) {
    const Ints dims{classes * (classes - 1) / 2, columns};
    return builder.weight(std::make_shared<Weight>(TensorType{DType::Float32, toShape(dims)}, [=] {
        Tensor matrix = Tensor::zeros(DType::Float32, dims);
        for (int64_t a = 0, pair = 0; a < classes && columns > 0; ++a) {
            for (int64_t b = a + 1; b < classes; ++b) fill(matrix.data<float>() + pair++ * columns, a, b);
        }
        return matrix;
    }));
}

/// [n, pairs]: a decision for each pair of classes, which is positive where the first class wins.
Wire svmDecisions(const NodeReader& op, int64_t classes) {
    const Ints sizes = op.integers("vectors_per_class");
    const std::vector<float> coefficients = op.reals("coefficients");
    Ints starts{0};
    for (const int64_t size : sizes) starts.push_back((Dim(starts.back()) + size).value());
    const int64_t vectors = starts.back();
    require(classes > 1 && sizes.size() == classes && std::ranges::is_sorted(starts) &&
                Dim(vectors) * (classes - 1) == std::ssize(coefficients),
            "Kerf needs support vectors and coefficients for each class");
    const Wire weights = pairMatrix(op.builder(), classes, vectors, [=](float* row, int64_t a, int64_t b) {
        for (int64_t i = starts[a]; i < starts[a + 1]; ++i) row[i] = coefficients[(b - 1) * vectors + i];
        for (int64_t i = starts[b]; i < starts[b + 1]; ++i) row[i] = coefficients[a * vectors + i];
    });
    return matMul(svmKernel(op, vectors), weights, false, true) + floatList(op, "rho");
}

void lowerSvmClassifier(NodeReader& op) {
    const int64_t classes = classCount(op);
    const int64_t pairs = classes * (classes - 1) / 2;
    const Wire decisions = svmDecisions(op, classes);
    const auto votes = [&](const Wire& wins, bool forFirst) {
        const auto vote = [=](float* row, int64_t a, int64_t b) { row[forFirst ? a : b] = 1; };
        return matMul(wins, pairMatrix(op.builder(), classes, classes, vote));
    };
    const Wire wins = cast(isAbove(decisions, 0), DType::Float32);
    const Wire forFirst = votes(wins, true);
    op.setOutput(labelsOf(op, best(forFirst + votes(1 - wins, false))));
    ignore(op, {"prob_b"});
    if (op.reals("prob_a").empty())
        return op.setOutput(1, finalScores(op, classes == 2 ? concat({-decisions, decisions}, 1) : decisions));
    require(op.reals("prob_a").size() == pairs && op.reals("prob_b").size() == pairs,
            "prob_a and prob_b need an entry for each pair of classes");
    const Wire slopes = decisions * floatList(op, "prob_a");
    const Wire chances = clip(apply(Fn::Sigmoid, -(slopes + floatList(op, "prob_b"))), 1e-7, 1 - 1e-7);
    op.setOutput(1, finalScores(op, op.add(PairwiseCoupling{classes}, {chances})));
}

Wire treeScores(const NodeReader& op, Forest forest, Trees::Combine combine) {
    return op.add(Trees{std::make_shared<const Forest>(std::move(forest)), combine}, {examples(op)});
}

Wire plusBase(const NodeReader& op, const Wire& scores) {
    const std::vector<double> base = numbersOf(op, "base_values");
    return base.empty() ? scores : scores + op.builder().constant(Tensor::of(base));
}

void lowerTreeRegressor(NodeReader& op) {
    const auto combine = Trees::Combine(choice(op, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
    op.setOutput(finalScores(
        op, plusBase(op, treeScores(op, readNumberedForest(op, "target", op.integer("n_targets", 1)), combine))));
}

void lowerTreeClassifier(NodeReader& op) {
    const int64_t classes = classCount(op);
    const Wire sums = treeScores(op, readNumberedForest(op, "class", classes), Trees::Combine::Sum);
    const Ints voted = op.integers("class_ids");
    if (classes != 2 || std::set(voted.begin(), voted.end()).size() != 1) {
        const Wire scores = plusBase(op, sums);
        return op.setOutputs({labelsOf(op, best(scores)), finalScores(op, scores)});
    }
    // Two classes with one score, which is the second one's: a probability if no vote is negative, and else a margin.
    const std::vector<double> base = numbersOf(op, "base_values");
    const Wire score = narrow(sums, 1, voted[0], 1) + (base.empty() ? 0 : base.back());
    const bool isProbability =
        std::ranges::min(numbersOf(op, "class_weights")) >= 0 && postTransformOf(op) == PostTransform::None;
    op.setOutputs({labelsOf(op, isAbove(score, isProbability ? 0.5 : 0)),
                   finalScores(op, concat({isProbability ? 1 - score : -score, score}, 1))});
}

void lowerTreeEnsemble(NodeReader& op) {
    constexpr std::array combines{Trees::Combine::Average, Trees::Combine::Sum, Trees::Combine::Min,
                                  Trees::Combine::Max};
    const int64_t combine = op.integer("aggregate_function", 1);
    const int64_t transform = op.integer("post_transform", 0);
    require(combine >= 0 && combine < combines.size(), "aggregate_function is {}", combine);
    require(transform >= 0 && transform <= int(PostTransform::SoftmaxZero), "Kerf does not support post_transform {}",
            transform);
    const Wire scores = treeScores(op, readIndexedForest(op), combines[combine]);
    op.setOutput(cast(transformed(scores, PostTransform(transform)), op.input(0).dtype()));
}

constexpr OpKind layer = OpKind::Layer;
constexpr std::string_view regresses = "X -> Y";
constexpr std::string_view classifies = "X -> label, scores";

constexpr OpDefinition rows[] = {
    {"LinearClassifier", layer, classifies, "Classifies by weighted sums.", lowerLinearClassifier},
    {"LinearRegressor", layer, regresses, "Weighted sums of features.", lowerLinearRegressor},
    {"SVMClassifier", layer, classifies, "Support vector classifier.", lowerSvmClassifier},
    {"SVMRegressor", layer, regresses, "Support vector regression.", lowerSvmRegressor},
    {"TreeEnsemble", layer, regresses, "Combined scores of decision trees.", lowerTreeEnsemble},
    {"TreeEnsembleClassifier", layer, classifies, "Classifies by decision trees.", lowerTreeClassifier},
    {"TreeEnsembleRegressor", layer, regresses, "Regression by decision trees.", lowerTreeRegressor},
};

}  // namespace

Rows predictorRows() { return rows; }

}  // namespace kerf::onnx
