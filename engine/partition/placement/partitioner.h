#pragma once

#include <memory>
#include <vector>

#include "engine/partition/cut.h"
#include "engine/partition/plan/plan.h"
#include "engine/runtime/executor.h"

namespace kerf {

class NetFacts;

struct GroupSummary {
    Cost cost;
    Estimate weightBytes;
    Estimate memoryBytes;  ///< Weights, and the tensors that are alive at once.
    Estimate inputBytes;
    Estimate outputBytes;
    Milliseconds time{};  ///< A roofline estimate, with its launch and copies.

    /// `time` in milliseconds, with how well the amounts behind it are known.
    Estimate timeEstimate() const { return (cost.flops + cost.bytes).scaledTo(time.count()); }
};

struct CutSummary {
    std::vector<GroupSummary> groups;  ///< By group_id.
    int offloadedGroups = 0;
    int offloadedOps = 0;
    int fallbacks = 0;
    Share offloadedFlopsShare;
    Estimate boundaryBytes;
    Milliseconds time{};  ///< A roofline estimate: the sum over the groups.

    Estimate timeEstimate() const;
};

/// "9 groups, 4 offloaded; 97% of FLOPs offloaded; 41 MB crossing; about 12 ms"
std::string toString(const CutSummary& summary);
/// "blocked type"
std::string_view toString(Fallback::Cause cause);

/// Cuts one net with one set of shapes. It remembers what each target says of each op, so every cut after the first
/// is one linear pass. Copies share that memory, and any thread may call it.
class Partitioner {
public:
    explicit Partitioner(ShapesPtr shapes);

    const ShapesPtr& shapes() const;
    const Graph& graph() const { return *shapes()->graph; }
    const NetFacts& facts() const { return *m_facts; }

    /// The plan's shapes and bounds must be those that shapes() was inferred with. Pins that match no op are ignored.
    /// An Error says why a pipeline cannot be made.
    Cut cut(const Plan& plan) const;
    CutSummary summarize(const Plan& plan, const Cut& cut) const;
    /// Why `target` cannot take the op, whatever a plan says.
    std::optional<Fallback> refusal(const Target& target, NodeId node) const;

private:
    std::shared_ptr<const NetFacts> m_facts;
};

/// Each group on its device. A target that is not on this machine runs on the default device, and `notes` says so.
Schedule scheduleOf(const Plan& plan, const Cut& cut, std::vector<std::string>* notes = nullptr);

/// The ops whose device differs between two cuts of one graph.
std::vector<NodeId> movedOps(const Cut& before, const Cut& after);

}  // namespace kerf
