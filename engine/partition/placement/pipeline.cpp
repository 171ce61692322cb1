#include "engine/partition/placement/pipeline.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <numeric>

#include "engine/base/running_job.h"
#include "engine/base/text.h"
#include "engine/partition/placement/costs.h"
#include "engine/transform/stored_types.h"

namespace kerf {
namespace {

constexpr int maxStages = 256;
constexpr double balanceTolerance = 1.05;

/// The ops that stages are made of. A stage is a range [start, end) of them.
class Splitter {
public:
    Splitter(const Placer& placer, const Plan& plan) : m_net(placer.net()) {
        // Ops of unknown cost still count for something, so that a net of them is divided evenly.
        constexpr double shortestOp = 1e-9;
        const DeviceCosts costs = rooflineCosts(m_net, plan, plan.target);
        for (int op = 0; op < m_net.opCount(); ++op) {
            if (placer.followsReader(op)) continue;
            m_ops.push_back(op);
            m_elapsed.push_back(m_elapsed.back() + std::max(costs.ops[op], shortestOp));
            m_allowed.push_back(count());
        }
    }

    const std::vector<int>& ops() const { return m_ops; }

    /// By end: the earliest start of a stage that fits. Throws an Error for an op that does not fit alone.
    std::vector<int> startsWithinMemory(double limit) const {
        std::vector<int> starts(count() + 1);
        if (limit <= 0) return starts;
        std::vector<int> uses(m_net.graph().values.size());
        double weights = 0;
        const auto hold = [&](int index, int change) {
            if (m_net.isConstantOp(m_ops[index])) return;
            weights += change * m_net.nestedWeightBytes(m_ops[index]);
            for (const ValueId value : m_net.reads(m_ops[index])) {
                if (!m_net.isConstant(value)) continue;
                const bool wasHeld = uses[value] > 0;
                uses[value] += change;
                if (wasHeld != (uses[value] > 0)) weights += change * m_net.bytes(value).value;
            }
        };
        const auto live = [&](int index) { return m_net.liveBytes(m_ops[index]); };
        std::deque<int> peaks;
        for (int last = 0, start = 0; last < count(); ++last) {
            hold(last, 1);
            while (!peaks.empty() && live(peaks.back()) <= live(last)) peaks.pop_back();
            peaks.push_back(last);
            for (double needed = 0; (needed = weights + live(peaks.front())) > limit;) {
                require(start < last, "{} alone needs {} of memory, and a stage has {}",
                        m_net.graph().describe(NodeId(m_ops[last])), formatBytes(needed), formatBytes(limit));
                if (peaks.front() == start) peaks.pop_front();
                hold(start++, -1);
            }
            starts[last + 1] = start;
        }
        return starts;
    }

    /// Lets no stage start where a value would cross whose type a part cannot declare, and gives `starts` raised
    /// to match. If the net cannot be divided so, it changes nothing.
    std::vector<int> avoidUntypedCrossings(const std::vector<int>& starts, int stages) {
        const auto types = StoredTypes::of(dialectOf(m_net.graph())).boundaryTypes(*m_net.shapes());
        const std::vector<double> untyped =
            sumsCrossing([&](ValueId value) { return types->canDeclare(value) ? 0 : 1; });
        if (std::ranges::max(untyped) == 0) return starts;
        std::vector<int> allowed;
        for (int index = 0; index <= count(); ++index) {
            if (untyped[index] == 0) allowed.push_back(index);
        }
        if (allowed.size() <= stages) return starts;
        std::vector<int> raised = starts;
        for (int end = 1; end <= count(); ++end) {
            raised[end] = *std::ranges::lower_bound(allowed, starts[end]);
            if (raised[end] >= end && untyped[end] == 0) return starts;
        }
        if (fewestStages(raised) > stages) return starts;
        m_allowed = std::move(allowed);
        return raised;
    }

    /// `starts` raised so that no stage takes longer than `seconds`. A stage that cannot be divided is always allowed.
    std::vector<int> startsWithinTime(std::vector<int> starts, double seconds) const {
        for (size_t last = 1, first = 0; last < m_allowed.size(); ++last) {
            const int end = m_allowed[last];
            while (first < last - 1 && m_elapsed[end] - m_elapsed[m_allowed[first]] > seconds) ++first;
            starts[end] = std::max(starts[end], m_allowed[first]);
        }
        return starts;
    }

    int fewestStages(const std::vector<int>& starts) const {
        int stages = 0;
        for (int end = count(); end > 0; end = starts[end]) ++stages;
        return stages;
    }

    /// The least time that the slowest stage can take.
    double bottleneck(const std::vector<int>& starts, int stages) const {
        double low = 0;
        for (size_t index = 1; index < m_allowed.size(); ++index)
            low = std::max(low, m_elapsed[m_allowed[index]] - m_elapsed[m_allowed[index - 1]]);
        double high = m_elapsed.back();
        while (high > low * 1.0001) {
            const double middle = (low + high) / 2;
            (fewestStages(startsWithinTime(starts, middle)) <= stages ? high : low) = middle;
        }
        return high;
    }

    /// The starts of the stages, each within `starts`, that pass the fewest bytes on.
    std::vector<int> cheapestDivision(const std::vector<int>& starts, int stages) const {
        const std::vector<double> crossing = bytesCrossing();
        constexpr double impossible = std::numeric_limits<double>::infinity();
        std::vector<double> best(count() + 1, impossible);
        best[0] = 0;
        std::vector<std::vector<int>> startOf(stages, std::vector<int>(count() + 1));
        for (std::vector<int>& chosen : startOf) {
            RunningJob::checkCancelled();
            std::vector<double> next(count() + 1, impossible);
            std::deque<int> cheapest;
            for (size_t index = 1; index < m_allowed.size(); ++index) {
                const int latest = m_allowed[index - 1];
                const int end = m_allowed[index];
                while (!cheapest.empty() && best[cheapest.back()] >= best[latest]) cheapest.pop_back();
                cheapest.push_back(latest);
                while (cheapest.front() < starts[end]) cheapest.pop_front();
                chosen[end] = cheapest.front();
                next[end] = best[chosen[end]] + crossing[end];
            }
            best = std::move(next);
        }
        std::vector<int> division(stages);
        for (int stage = stages - 1, end = count(); stage >= 0; --stage) end = division[stage] = startOf[stage][end];
        return division;
    }

private:
    int count() const { return int(m_ops.size()); }

    /// By start: the sum of `amountOf` over the values that earlier ops make and this or later ones read.
    template <class Amount>
    std::vector<double> sumsCrossing(const Amount& amountOf) const {
        const auto indexAfter = [&](int op) { return std::ranges::upper_bound(m_ops, op) - m_ops.begin(); };
        std::vector<double> crossing(count() + 1);
        for (int index = 0; index < m_net.graph().values.size(); ++index) {
            const auto value = ValueId(index);
            const NodeId producer = m_net.graph().values[value].producer;
            if (producer == noNode || m_net.isConstant(value) || m_net.readers().of(value).empty()) continue;
            const double amount = amountOf(value);
            crossing[indexAfter(producer)] += amount;
            crossing[indexAfter(m_net.readers().of(value).back())] -= amount;
        }
        std::partial_sum(crossing.begin(), crossing.end(), crossing.begin());
        return crossing;
    }

    std::vector<double> bytesCrossing() const {
        // What is no tensor, or is of unknown shape, is hard to pass between runtimes, so it is avoided if it can be.
        constexpr double unfitToCross = 1e12;
        return sumsCrossing([&](ValueId value) {
            const TensorType* type = m_net.shapes()->type(value);
            return type && type->dtype != DType::Handle ? m_net.bytes(value).value : unfitToCross;
        });
    }

    const NetFacts& m_net;
    std::vector<int> m_ops;
    std::vector<double> m_elapsed{0};  ///< Before each op, and in all.
    std::vector<int> m_allowed{0};     ///< Where a stage may start or end.
};

}  // namespace

Grouping splitIntoStages(const Placer& placer, const Plan& plan) {
    const int stages = plan.pipeline.stages;
    Splitter splitter(placer, plan);
    const std::vector<int>& ops = splitter.ops();
    require(stages <= maxStages, "a pipeline can have at most {} stages", maxStages);
    require(stages <= ops.size(), "cannot make {} of a net with {} to run", counted(stages, "stage"),
            counted(ops.size(), "op"));

    const double memory =
        plan.pipeline.memoryBytes > 0 ? double(plan.pipeline.memoryBytes) : plan.target.hardware.memoryBytes;
    std::vector<int> fitting = splitter.startsWithinMemory(memory);
    require(splitter.fewestStages(fitting) <= stages, "the net does not fit into {} of {}: it needs at least {}",
            counted(stages, "stage"), formatBytes(memory), splitter.fewestStages(fitting));
    fitting = splitter.avoidUntypedCrossings(fitting, stages);
    const double longest = splitter.bottleneck(fitting, stages) * balanceTolerance;
    const std::vector<int> starts = splitter.cheapestDivision(splitter.startsWithinTime(fitting, longest), stages);

    Grouping grouping{std::vector<int>(placer.net().opCount()), std::vector<int>(stages, placer.target())};
    for (int index = 0, stage = 0; index < ops.size(); ++index) {
        if (stage + 1 < stages && index == starts[stage + 1]) ++stage;
        grouping.groupOf[ops[index]] = stage;
    }
    placer.placeFloatingOps(grouping.groupOf);
    return grouping;
}

}  // namespace kerf
