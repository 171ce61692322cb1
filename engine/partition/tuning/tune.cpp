#include "engine/partition/tuning/tune.h"

#include <algorithm>
#include <numeric>

#include "engine/base/text.h"
#include "engine/partition/tuning/measured_costs.h"
#include "engine/partition/tuning/placement_search.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

/// The plan with one of the devices as its target, and nothing tuned.
Plan greedyPlan(Plan plan, const std::vector<Target>& devices) {
    std::set<std::string> names;
    for (const Target& device : devices) names.insert(device.name);
    require(names.size() >= 2 && names.size() == devices.size(), "tuning needs two devices or more, each named once");
    const bool keepsTarget = !plan.target.isHost() && names.contains(plan.target.name);
    plan.setTarget(*std::ranges::find_if(devices, [&](const Target& device) {
        return keepsTarget ? device.name == plan.target.name : !device.isHost();
    }));
    for (const Target& device : devices) plan.addTarget(device);
    plan.tuned.clear();
    plan.pipeline = {};
    return plan;
}

/// Pins each op that Kerf cannot run to the first of the devices that can, since every trial must run it.
Plan withUnknownOpsPinned(const NetFacts& net, Plan plan, const std::vector<Target>& devices,
                          std::vector<std::string>& notes) {
    const Plan given = plan;
    const Placer placer(net, given, devices);
    for (const Target& device : devices) {
        if (device.isHost() || !deviceOf(device)) continue;
        int pinned = 0;
        for (int op = 0; op < net.opCount(); ++op) {
            if (net.isUnknownOp(op) && !placer.isFixed(op) && net.supportOf(device)->takes(op))
                pinned += plan.pins.emplace(refTo(net.graph(), NodeId(op)), device.name).second;
        }
        if (pinned > 0)
            notes.push_back(fmt::format("pinned {} that Kerf does not know to {}", counted(pinned, "op"), device.name));
    }
    return plan;
}

class Tuner {
public:
    Tuner(const Partitioner& net, const Plan& plan, const TuneOptions& options, const Progress& progress)
        : m_options(options),
          m_greedy(withUnknownOpsPinned(net.facts(), greedyPlan(plan, options.devices), options.devices, m_notes)),
          m_placer(net.facts(), m_greedy, options.devices),
          m_bench{net, {}, options.run, progress} {
        for (const Target& device : options.devices) m_devices.push_back(m_placer.indexOf(device.name));
    }

    TuneResult run() {
        const bool isMeasured = findCosts();
        const DeviceChoice best = searchPlacement(m_placer, m_devices, m_searchCosts, m_bench.progress);
        addCandidate("greedy cut", m_placer.wanted());
        for (const int device : m_devices) {
            addCandidate("all on " + m_placer.devices()[device].name, preferring(m_placer, m_devices, device));
        }
        addCandidate("best predicted", best);

        const std::vector<Milliseconds> measured =
            isMeasured ? measurePlans(m_bench, m_plans) : std::vector<Milliseconds>();
        for (Candidate& candidate : m_candidates) {
            if (isMeasured) candidate.trial.measured = measured[candidate.plan];
        }
        const Candidate& winner = *std::ranges::min_element(m_candidates, {}, [](const Candidate& candidate) {
            return candidate.trial.measured.value_or(candidate.trial.predicted);
        });
        TuneResult result{m_plans[winner.plan], {winner.trial}, std::move(m_notes)};
        result.trials[0].name = "tuned";
        const bool searchWon = winner.plan == m_candidates.back().plan;
        for (const Candidate& candidate : std::span(m_candidates).first(m_candidates.size() - (searchWon ? 1 : 0))) {
            result.trials.push_back(candidate.trial);
        }
        if (!searchWon && isMeasured)
            result.notes.push_back(
                fmt::format("\"{}\" ran faster than the best predicted placement", winner.trial.name));
        return result;
    }

private:
    struct Candidate {
        TuneTrial trial;
        size_t plan;  ///< In m_plans, which holds each placement once.
    };

    /// Gives whether every device's costs were measured.
    bool findCosts() {
        const NetFacts& net = m_placer.net();
        bool allMeasured = m_options.measure;
        for (const Target& device : m_placer.devices()) {
            MeasuredCosts found{rooflineCosts(net, m_greedy, device), {}};
            const auto saved = m_options.profiles.find(device.name);
            const bool isHere = m_options.measure && saved == m_options.profiles.end() && deviceOf(device);
            if (saved != m_options.profiles.end()) {
                found = costsFrom(net, device, saved->second);
            } else if (isHere) {
                if (m_bench.inputs.empty()) m_bench.inputs = drawInputs(*net.shapes(), m_options.inputs);
                found = costsFrom(net, device, withContext("measuring on " + device.name, [&] {
                                      return profileOn(m_bench, m_greedy, device);
                                  }));
            } else if (m_options.measure) {
                m_notes.push_back(
                    fmt::format("{} is not on this machine, so its costs are roofline estimates", device.name));
            }
            allMeasured = allMeasured && isHere;
            m_costs.push_back(found.costs);
            for (size_t value = 0; value < found.fusedSeconds.size(); ++value)
                found.costs.copies[value] += found.fusedSeconds[value];
            m_searchCosts.push_back(std::move(found.costs));
        }
        return allMeasured;
    }

    void addCandidate(std::string name, const DeviceChoice& choice) {
        m_bench.progress.checkCancelled();
        const NetFacts& net = m_placer.net();
        Plan plan = m_greedy;
        for (int op = 0; op < net.opCount(); ++op) {
            if (choice[op] != m_placer.wanted()[op])
                plan.tuned[refTo(net.graph(), NodeId(op))] = m_placer.devices()[choice[op]].name;
        }
        // From the plan as it will be replayed, which may name fewer devices.
        const Cut cut = m_bench.net.cut(plan);
        Grouping grouping{.groupOf = cut.groupOf};
        for (const TransformSubgraph& group : cut.groups) grouping.deviceOf.push_back(m_placer.indexOf(group.device));
        const std::vector<double> seconds = groupSeconds(net, grouping, m_costs);
        const std::chrono::duration<double> predicted(std::accumulate(seconds.begin(), seconds.end(), 0.0));

        const size_t index = std::ranges::find(m_plans, plan) - m_plans.begin();
        if (index == m_plans.size()) m_plans.push_back(std::move(plan));
        m_candidates.push_back({{std::move(name), int(cut.groups.size()), predicted}, index});
    }

    const TuneOptions& m_options;
    std::vector<std::string> m_notes;
    const Plan m_greedy;
    const Placer m_placer;
    Bench m_bench;
    std::vector<int> m_devices;
    std::vector<DeviceCosts> m_costs;
    std::vector<DeviceCosts> m_searchCosts;  ///< These also charge for parting the ops of a fused step.
    std::vector<Plan> m_plans;
    std::vector<Candidate> m_candidates;
};

}  // namespace

TuneResult tunePlacement(const Partitioner& net, const Plan& plan, const TuneOptions& options,
                         const Progress& progress) {
    return Tuner(net, plan, options, progress).run();
}

}  // namespace kerf
