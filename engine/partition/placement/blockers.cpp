#include <algorithm>
#include <tuple>

#include "engine/base/text.h"
#include "engine/partition/placement/edits.h"
#include "engine/partition/plan/blocked_types.h"

namespace kerf {
namespace {

using Cause = Fallback::Cause;

/// Sizes to try where the plan has no bounds. The user then sets the real ones.
constexpr int64_t trialBatch = 1;
constexpr int64_t trialSequence = 128;

/// A change of the plan that would let blocked ops onto the target.
struct Suggestion {
    std::string action;  ///< "Allowing Resize"
    Edit edit;
};

/// Nothing where no change of the plan would help.
std::optional<Suggestion> suggestionFor(const Partitioner& net, Plan plan, Cause cause,
                                        const std::vector<NodeId>& ops) {
    const std::string& type = net.graph().nodes[ops[0]].type;
    switch (cause) {
    case Cause::BlockedType: {
        const TypeSet blocked = blockedTypesOf(plan.config);
        const Node* inner = blocked.contains(type) ? nullptr : blocked.nestedIn(net.graph().nodes[ops[0]]);
        const std::string& lifted = inner ? inner->type : type;
        return Suggestion{"Allowing " + lifted, allowType(net, std::move(plan), lifted)};
    }
    case Cause::Unsupported:
        if (plan.allowedTypes.contains(type) || !net.refusal(plan.target, ops[0])) return std::nullopt;
        if (net.refusal(plan.target, ops[0])->cause != cause) return std::nullopt;
        return Suggestion{"Allowing " + type, allowType(net, std::move(plan), type)};
    case Cause::BlockedPosition: {
        for (const NodeId op : ops) plan.blockedPositions.erase(op);
        const std::string what = fmt::format("{} of {}", counted(ops.size(), "position"), type);
        return Suggestion{"Unblocking " + what, {std::move(plan), "Unblock " + what}};
    }
    case Cause::Pinned:
        return Suggestion{fmt::format("Unpinning {} of type {}", counted(ops.size(), "op"), type),
                          unpinOps(net, std::move(plan), ops)};
    case Cause::SmallGroup:
        plan.config.minOps = 0;
        return Suggestion{"Dropping min ops", {std::move(plan), "Drop min ops"}};
    case Cause::Memory:
        plan.target.hardware.memoryBytes = 0;
        return Suggestion{"Lifting the memory limit", {std::move(plan), "Lift the memory limit"}};
    case Cause::UnboundedShape: {
        std::vector<std::string> bounds;
        if (plan.config.maxBatchSize == 0)
            bounds.push_back(fmt::format("max batch to {}", plan.config.maxBatchSize = trialBatch));
        if (plan.config.maxSeqSize == 0)
            bounds.push_back(fmt::format("max sequence to {}", plan.config.maxSeqSize = trialSequence));
        if (bounds.empty()) return std::nullopt;
        const std::string what = fmt::to_string(fmt::join(bounds, " and "));
        return Suggestion{"Setting " + what, {std::move(plan), "Set " + what}};
    }
    case Cause::Tuned:
    case Cause::WithReader: break;
    }
    return std::nullopt;
}

std::string gainText(const CutSummary& before, const CutSummary& after, bool sameShapes) {
    std::vector<std::string> gains;
    if (after.groups.size() != before.groups.size()) {
        gains.push_back(fmt::format("take {} to {}", counted(before.groups.size(), "group"), after.groups.size()));
    }
    const double saved = before.boundaryBytes.value - after.boundaryBytes.value;
    if (saved > 0 && sameShapes && !before.boundaryBytes.isUnlimited) {
        gains.push_back(
            fmt::format("save {} of copies", formatEstimate(before.boundaryBytes.scaledTo(saved), formatBytes)));
    } else {
        gains.push_back("offload " + counted(before.fallbacks - after.fallbacks, "more op"));
    }
    return fmt::to_string(fmt::join(gains, " and "));
}

}  // namespace

std::vector<Blocker> rankBlockers(const Partitioner& net, const Plan& plan, const Progress& progress) {
    if (plan.pipeline.stages > 0) return {};
    const Cut cut = net.cut(plan);
    const CutSummary before = net.summarize(plan, cut);
    std::map<std::pair<Cause, std::string>, std::vector<NodeId>> causes;
    for (int op = 0; op < cut.fallbacks.size(); ++op) {
        if (!cut.fallbacks[op]) continue;
        const Cause cause = cut.fallbacks[op]->cause;
        const bool isOneForAllTypes =
            cause == Cause::SmallGroup || cause == Cause::Memory || cause == Cause::UnboundedShape;
        causes[{cause, isOneForAllTypes ? "" : net.graph().nodes[op].type}].push_back(NodeId(op));
    }

    std::vector<Blocker> blockers;
    int tried = 0;
    for (auto& [key, ops] : causes) {
        progress.report("Ranking blockers", double(tried++) / causes.size());
        std::optional<Suggestion> suggestion = suggestionFor(net, plan, key.first, ops);
        if (!suggestion) continue;
        const Plan& lifted = suggestion->edit.plan;
        const bool sameShapes = lifted.bounds() == plan.bounds();
        const Partitioner other =
            sameShapes ? net
                       : Partitioner(inferShapes(net.shapes()->graph, lifted.shapes, lifted.bounds(), {progress.stop}));
        CutSummary after = other.summarize(lifted, other.cut(lifted));
        if (after.fallbacks >= before.fallbacks) continue;
        blockers.push_back({fmt::format("{} would {}", suggestion->action, gainText(before, after, sameShapes)),
                            std::move(suggestion->edit), std::move(ops), std::move(after)});
    }
    // Missing bounds come first, since until they are set no figure means much.
    std::ranges::stable_sort(blockers, {}, [&](const Blocker& blocker) {
        return std::tuple(blocker.edit.plan.bounds() == plan.bounds(), blocker.after.groups.size(),
                          blocker.after.boundaryBytes.value, blocker.after.time);
    });
    return blockers;
}

}  // namespace kerf
