#include "engine/partition/plan/optimized_plan.h"

#include <map>

namespace kerf {
namespace {

/// What was chosen for each op of `to`, going by the ops of `from` that came from the same source ops.
template <class Choice>
std::map<NodeId, Choice> carry(const std::map<NodeId, Choice>& choices, const Optimization& from,
                               const Optimization& to) {
    std::map<NodeId, Choice> ofSource;
    for (const auto& [node, choice] : choices) {
        for (const NodeId source : from.origins[node]) ofSource.emplace(source, choice);
    }
    std::map<NodeId, Choice> carried;
    for (size_t node = 0; node < to.origins.size(); ++node) {
        for (const NodeId source : to.origins[node]) {
            if (ofSource.contains(source)) carried.emplace(NodeId(node), ofSource.at(source));
        }
    }
    return carried;
}

Placement carry(const Placement& placement, const Optimization& from, const Optimization& to) {
    std::map<NodeId, std::string> places;
    for (size_t node = 0; node < from.origins.size() && !placement.empty(); ++node) {
        const auto found = placement.find(refTo(*from.model.graph, NodeId(node)));
        if (found != placement.end()) places[NodeId(node)] = found->second;
    }
    Placement carried;
    for (const auto& [node, place] : carry(places, from, to)) carried[refTo(*to.model.graph, node)] = place;
    return carried;
}

}  // namespace

Optimization replayPasses(const Plan& plan, const Model& model, const Progress& progress) {
    return optimize(model, withContext("the plan", [&] { return optionsFromRecipe(plan.passes, plan.shapes); }),
                    progress);
}

Plan carryPlan(const Plan& plan, const Optimization& from, const Optimization& to) {
    Plan carried = plan;
    carried.pins = carry(plan.pins, from, to);
    carried.tuned = carry(plan.tuned, from, to);
    std::map<NodeId, bool> blocked;
    for (const int position : plan.blockedPositions) {
        if (position < std::ssize(from.origins)) blocked[NodeId(position)] = true;
    }
    carried.blockedPositions.clear();
    for (const auto& [node, isBlocked] : carry(blocked, from, to)) carried.blockedPositions.insert(node);
    return carried;
}

}  // namespace kerf
