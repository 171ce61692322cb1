#include "engine/ir/ops/trees.h"

#include <cmath>

#include "engine/base/parallel.h"

namespace kerf {
namespace {

/// A guess, for costs.
constexpr int64_t typicalDepth = 8;

bool passes(const Forest::Node& node, double x) {
    if (std::isnan(x) && node.missingIsTrue) return true;
    switch (node.test) {
    case Forest::Test::LessOrEqual: return x <= node.threshold;
    case Forest::Test::Less: return x < node.threshold;
    case Forest::Test::GreaterOrEqual: return x >= node.threshold;
    case Forest::Test::Greater: return x > node.threshold;
    case Forest::Test::Equal: return x == node.threshold;
    case Forest::Test::NotEqual: return x != node.threshold;
    default: return std::ranges::find(node.members, x) != node.members.end();
    }
}

const Forest::Node& leafFor(const Forest& forest, int64_t root, const double* features) {
    const Forest::Node* node = &forest.nodes[root];
    for (size_t depth = 0; node->test != Forest::Test::Leaf; ++depth) {
        if (depth > forest.nodes.size()) fail("a tree has a cycle");
        node = &forest.nodes[passes(*node, features[node->feature]) ? node->ifTrue : node->ifFalse];
    }
    return *node;
}

}  // namespace

TensorType Trees::infer(TypeSpan inputs) const {
    require(inputs[0].rank() == 2, "needs a matrix of features, not {}", inputs[0]);
    const Dim& features = inputs[0].shape[1];
    const auto requireNode = [&](int64_t index) {
        require(index >= 0 && index < forest->nodes.size(), "a tree leads to node {}, which it lacks", index);
    };
    for (const int64_t root : forest->roots) requireNode(root);
    for (const Forest::Node& node : forest->nodes) {
        for (const Forest::Vote& vote : node.votes) {
            require(vote.target >= 0 && vote.target < forest->targets, "a leaf votes for target {} of {}", vote.target,
                    forest->targets);
        }
        if (node.test == Forest::Test::Leaf) continue;
        requireNode(node.ifTrue);
        requireNode(node.ifFalse);
        require(node.feature >= 0 && (!features.isConstant() || node.feature < features.value()),
                "a tree reads feature {} of {}", node.feature, inputs[0]);
    }
    return {DType::Float64, {inputs[0].shape[0], forest->targets}};
}

Dim Trees::flops(TypeSpan inputs, TypeSpan /*outputs*/) const {
    return inputs[0].shape[0] * (int64_t(forest->roots.size()) * typicalDepth);
}

void Trees::run(Inputs inputs, Outputs outputs) const {
    const std::vector<double> features = inputs[0].toDoubles();
    const auto trees = int64_t(forest->roots.size());
    parallelFor(inputs[0].dim(0), trees * typicalDepth * 4, [&](int64_t begin, int64_t end) {
        std::vector<bool> hasVote;
        for (int64_t row = begin; row < end; ++row) {
            double* scores = outputs[0].data<double>() + row * forest->targets;
            std::fill_n(scores, forest->targets, 0.0);
            hasVote.assign(forest->targets, false);
            for (const int64_t root : forest->roots) {
                for (const auto& [target, weight] :
                     leafFor(*forest, root, features.data() + row * inputs[0].dim(1)).votes) {
                    if (combine == Combine::Sum || combine == Combine::Average) {
                        scores[target] += combine == Combine::Sum ? weight : weight / double(trees);
                    } else if (!hasVote[target] || (weight < scores[target]) == (combine == Combine::Min)) {
                        scores[target] = weight;
                    }
                    hasVote[target] = true;
                }
            }
        }
    });
}

}  // namespace kerf
