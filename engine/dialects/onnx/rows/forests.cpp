#include "engine/dialects/onnx/rows/forests.h"

#include <cmath>
#include <map>

#include "engine/base/text.h"

namespace kerf::onnx {
namespace {

Forest::Test testNamed(const std::string& name) {
    constexpr std::array<std::string_view, 8> names{"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",    "BRANCH_GT",
                                                    "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"};
    const auto* const found = std::ranges::find(names, name);
    require(found != names.end(), "a node has the mode \"{}\"", printable(name));
    return Forest::Test(found - names.begin());
}

/// A list with an entry for each of `count` nodes or votes.
Ints column(const AttributeReader& op, const std::string& name, size_t count) {
    Ints values = op.integers(name);
    require(values.size() == count, "{} has {} entries, and needs {}", name, values.size(), count);
    return values;
}

/// Their tests and branches are left to the caller.
std::vector<Forest::Node> readNodes(const AttributeReader& op, const std::string& thresholdsName) {
    for (const char* hint : {"nodes_hitrates", "nodes_hitrates_as_tensor"}) op.attribute(hint);
    const std::vector<double> thresholds = numbersOf(op, thresholdsName);
    const Ints features = column(op, "nodes_featureids", thresholds.size());
    Ints missingIsTrue = op.integers("nodes_missing_value_tracks_true");
    missingIsTrue.resize(thresholds.size());
    std::vector<Forest::Node> nodes;
    for (size_t i = 0; i < thresholds.size(); ++i) {
        nodes.push_back({.feature = features[i], .threshold = thresholds[i], .missingIsTrue = missingIsTrue[i] != 0});
    }
    return nodes;
}

}  // namespace

std::vector<double> numbersOf(const AttributeReader& op, const std::string& name) {
    const Attribute* plain = op.attribute(name);
    if (const WeightPtr tensor = op.tensor(plain && plain->as<WeightPtr>() ? name : name + "_as_tensor")) {
        return tensor->load().toDoubles();
    }
    const std::vector<float> reals = op.reals(name);
    return {reals.begin(), reals.end()};
}

Forest readNumberedForest(const AttributeReader& op, const std::string& votes, int64_t targets) {
    Forest forest{readNodes(op, "nodes_values"), {}, targets};
    const size_t count = forest.nodes.size();
    const Ints trees = column(op, "nodes_treeids", count);
    const Ints numbers = column(op, "nodes_nodeids", count);
    std::map<std::pair<int64_t, int64_t>, int64_t> positions;
    for (size_t i = 0; i < count; ++i) {
        positions[{trees[i], numbers[i]}] = int64_t(i);
        if (i == 0 || trees[i] != trees[i - 1]) forest.roots.push_back(int64_t(i));
    }
    const auto positionOf = [&](int64_t tree, int64_t number) {
        const auto found = positions.find({tree, number});
        require(found != positions.end(), "tree {} has no node {}", tree, number);
        return found->second;
    };

    const std::vector<std::string> modes = op.texts("nodes_modes");
    require(modes.size() == count, "nodes_modes has {} entries, and needs {}", modes.size(), count);
    const Ints ifTrue = column(op, "nodes_truenodeids", count);
    const Ints ifFalse = column(op, "nodes_falsenodeids", count);
    for (size_t i = 0; i < count; ++i) {
        Forest::Node& node = forest.nodes[i];
        node.test = testNamed(modes[i]);
        if (node.test == Forest::Test::Leaf) continue;
        node.ifTrue = positionOf(trees[i], ifTrue[i]);
        node.ifFalse = positionOf(trees[i], ifFalse[i]);
    }

    const std::vector<double> weights = numbersOf(op, votes + "_weights");
    const Ints voteTrees = column(op, votes + "_treeids", weights.size());
    const Ints voteNodes = column(op, votes + "_nodeids", weights.size());
    const Ints voteTargets = column(op, votes + "_ids", weights.size());
    for (size_t i = 0; i < weights.size(); ++i) {
        forest.nodes[positionOf(voteTrees[i], voteNodes[i])].votes.push_back({voteTargets[i], weights[i]});
    }
    return forest;
}

Forest readIndexedForest(const AttributeReader& op) {
    Forest forest{readNodes(op, "nodes_splits"), op.integers("tree_roots"), op.integer("n_targets")};
    const auto count = int64_t(forest.nodes.size());
    const std::vector<double> weights = numbersOf(op, "leaf_weights");
    // Leaves have a list of their own, and go after the other nodes.
    const auto branches = [&](const std::string& side) {
        Ints positions = column(op, "nodes_" + side + "nodeids", count);
        const Ints isLeaf = column(op, "nodes_" + side + "leafs", count);
        for (int64_t i = 0; i < count; ++i) {
            require(positions[i] >= 0 && positions[i] < (isLeaf[i] != 0 ? std::ssize(weights) : count),
                    "a tree leads to {} {}, which it lacks", isLeaf[i] != 0 ? "leaf" : "node", positions[i]);
            if (isLeaf[i] != 0) positions[i] += count;
        }
        return positions;
    };
    const Ints ifTrue = branches("true");
    const Ints ifFalse = branches("false");
    const std::vector<double> modes = numbersOf(op, "nodes_modes");
    require(modes.size() == count, "nodes_modes has {} entries, and needs {}", modes.size(), count);
    const std::vector<double> members = numbersOf(op, "membership_values");
    auto member = members.begin();
    for (int64_t i = 0; i < count; ++i) {
        require(modes[i] >= 0 && modes[i] <= int(Forest::Test::Member), "a node has the mode {}", modes[i]);
        Forest::Node& node = forest.nodes[i];
        node.test = Forest::Test(int(modes[i]));
        node.ifTrue = ifTrue[i];
        node.ifFalse = ifFalse[i];
        if (node.test != Forest::Test::Member) continue;
        // NaN ends each set.
        const auto end = std::find_if(member, members.end(), [](double value) { return std::isnan(value); });
        node.members.assign(member, end);
        member = end == members.end() ? end : end + 1;
    }
    const Ints targets = column(op, "leaf_targetids", weights.size());
    for (size_t i = 0; i < weights.size(); ++i) forest.nodes.push_back({.votes = {{targets[i], weights[i]}}});
    return forest;
}

}  // namespace kerf::onnx
