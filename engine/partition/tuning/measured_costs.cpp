#include "engine/partition/tuning/measured_costs.h"

#include <algorithm>
#include <numeric>

namespace kerf {
namespace {

double secondsOf(Milliseconds time) { return std::chrono::duration<double>(time).count(); }

/// Fits a latency and a speed to the device's copies and layout changes, where it made enough of them to tell.
void fitCopies(const NetFacts& net, const Profile& profile, std::vector<double>& copies) {
    constexpr double enoughBytes = 64 << 10;
    double latency = 10e-6;
    double seconds = 0;
    double bytes = 0;
    for (const TimedStep& step : profile.steps) {
        if (step.kind == Step::Kind::Compute) continue;
        latency = std::min(latency, secondsOf(step.time));
        seconds += secondsOf(step.time);
        bytes += double(step.bytes);
    }
    if (bytes < enoughBytes) return;
    for (int value = 0; value < copies.size(); ++value) {
        if (!net.isConstant(ValueId(value)))
            copies[value] = latency + net.bytes(ValueId(value)).value * seconds / bytes;
    }
}

std::vector<double> fusedSeconds(const NetFacts& net, const Profile& profile) {
    std::vector<double> seconds(net.graph().values.size());
    for (const TimedStep& step : profile.steps) {
        if (step.kind != Step::Kind::Compute) continue;
        std::set<NodeId> ops;
        for (const auto& [op, share] : step.nodes) ops.insert(op);
        for (const NodeId op : ops) {
            for (const ValueId value : op == noNode ? std::span<const ValueId>() : net.reads(op)) {
                if (ops.contains(net.graph().values[value].producer)) seconds[value] = secondsOf(step.time);
            }
        }
    }
    return seconds;
}

}  // namespace

Profile profileOn(const Bench& bench, const Plan& base, const Target& device) {
    Plan plan{.target = device};
    for (const auto& [ref, name] : base.pins) {
        const NodeId op = bench.net.facts().find(ref);
        if (op == noNode || !bench.net.facts().isUnknownOp(op)) continue;
        plan.addTarget(base.targetNamed(name));
        plan.pins[ref] = name;
    }
    return profileNet(bench.net.shapes()->graph, scheduleOf(plan, bench.net.cut(plan)), bench.inputs,
                      {.run = bench.run}, bench.progress);
}

MeasuredCosts costsFrom(const NetFacts& net, const Target& device, const Profile& profile) {
    const Plan plan{.target = device};
    const Placer placer(net, plan);
    std::vector<DeviceCosts> costs;
    for (const Target& target : placer.devices()) {
        costs.push_back(rooflineCosts(net, plan, target));
        for (int op = 0; op < net.opCount(); ++op) costs.back().ops[op] = secondsOf(profile.ops[op].time);
    }
    DeviceCosts& own = costs[placer.target()];
    if (placer.target() != Placer::cpu) fitCopies(net, profile, own.copies);

    // Timing each op slows a run, and layout changes inside a group belong to no op.
    const Grouping grouping = placer.group(placer.wanted());
    const std::vector<double> groups = groupSeconds(net, grouping, costs);
    const double surplus = std::accumulate(groups.begin(), groups.end(), 0.0) - secondsOf(profile.total.median);
    double ownSeconds = 0;
    for (int op = 0; op < net.opCount(); ++op) {
        if (grouping.deviceOf[grouping.groupOf[op]] == placer.target()) ownSeconds += own.ops[op];
    }
    const double scale =
        ownSeconds > 0 && profile.total.median.count() > 0 ? std::clamp(1 - surplus / ownSeconds, 0.25, 4.0) : 1;
    for (double& seconds : own.ops) seconds *= scale;
    return {std::move(own), fusedSeconds(net, profile)};
}

std::vector<Milliseconds> measurePlans(const Bench& bench, std::span<const Plan> plans) {
    constexpr int fewestRounds = 4;
    constexpr int maxRounds = 50;
    constexpr int runsInATurn = 3;
    constexpr Milliseconds timeForEachPlan{500};
    std::vector<std::unique_ptr<Executor>> executors;
    Tensors inputs;
    for (const Plan& plan : plans) {
        executors.push_back(std::make_unique<Executor>(
            bench.net.shapes()->graph,
            Executor::Setup{
                .schedule = scheduleOf(plan, bench.net.cut(plan)), .options = bench.run, .progress = bench.progress}));
        inputs = executors.back()->inputsFrom(Workspace(bench.inputs));
        executors.back()->run(inputs);
    }
    std::vector<std::vector<Milliseconds>> times(plans.size());
    const Stopwatch total;
    for (int round = 0; round < fewestRounds || (round < maxRounds && total.elapsed() < timeForEachPlan * plans.size());
         ++round) {
        for (size_t index = 0; index < plans.size(); ++index) {
            bench.progress.report("Running the candidates");
            executors[index]->run(inputs);  // It finds the caches full of another plan's weights.
            for (int run = 0; run < runsInATurn; ++run) {
                const Stopwatch watch;
                executors[index]->run(inputs);
                times[index].push_back(watch.elapsed());
            }
        }
    }
    std::vector<Milliseconds> medians;
    for (std::vector<Milliseconds>& runs : times) medians.push_back(statsOf(std::move(runs)).median);
    return medians;
}

}  // namespace kerf
