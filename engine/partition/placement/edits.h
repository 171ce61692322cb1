#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/partition/placement/partitioner.h"

/// Tuning by hand. Each edit gives a new plan, so the old one is its undo.
namespace kerf {

/// An edit that cannot be made. The message says why.
struct EditRefused : Error {
    EditRefused(const std::string& message, std::vector<NodeId> ops) : Error(message), path(std::move(ops)) {}
    /// The ops to show: the path that would make groups wait on each other, or those that a device refuses.
    std::vector<NodeId> path;
};

struct Edit {
    Plan plan;
    std::string title;   ///< For an undo list: "Pin 3 ops to dnnl".
    std::string note{};  ///< What else it did or left undone, if anything.
};

/// Pins those ops that `device` takes, and is refused if it takes none.
Edit pinOps(const Partitioner& net, Plan plan, std::span<const NodeId> ops, const Target& device);
Edit unpinOps(const Partitioner& net, Plan plan, std::span<const NodeId> ops);
Edit blockType(Plan plan, const std::string& type);
/// Lifts the block on a type. For a type that is not blocked, the plan from then on assumes that the target supports
/// it.
Edit allowType(const Partitioner& net, Plan plan, const std::string& type);
/// Makes the readers of `value` start a later group than its producer. Refused for inputs and weights.
Edit cutAtEdge(const Partitioner& net, Plan plan, ValueId value);
Edit uncutEdge(const Partitioner& net, Plan plan, ValueId value);
/// Makes one group of `groups`, on the device of the first offloaded one. Ops on a path between them come along. It is
/// refused, with that path, where one of those is pinned elsewhere or cannot run there.
Edit mergeGroups(const Partitioner& net, Plan plan, const Cut& cut, std::span<const int> groups);

/// The ops that lie on a path from one tensor to the other, given in either order.
std::vector<NodeId> opsBetween(const Graph& graph, ValueId a, ValueId b);
/// The ops whose name, or else first output, is `scope` or lies under it: "gpu_0/res2" holds "gpu_0/res2_0_branch1".
std::vector<NodeId> opsInScope(const Graph& graph, std::string_view scope);

/// Something that keeps ops off the target, and what lifting it would gain.
struct Blocker {
    std::string text;  ///< "Allowing Resize would take 9 groups to 2 and save 41 MB of copies"
    Edit edit;         ///< Lifts it. The plan may have other bounds, and so need new shapes.
    std::vector<NodeId> ops;
    CutSummary after;
};

/// Found by recutting, the most useful first. It takes a cut for each candidate, so keep it off the GUI thread.
std::vector<Blocker> rankBlockers(const Partitioner& net, const Plan& plan, const Progress& progress = {});

}  // namespace kerf
