#include "engine/runtime/profile.h"

#include "engine/base/parallel.h"
#include "engine/runtime/devices/cpu_device.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

using Times = std::vector<Milliseconds>;

TimeStats statsOf(Times times) {
    std::ranges::sort(times);
    const auto at = [&](double fraction) {
        const double position = fraction * double(times.size() - 1);
        const auto below = size_t(position);
        return times[below] +
               (times[std::min(below + 1, times.size() - 1)] - times[below]) * (position - double(below));
    };
    return {at(0.5), at(0.95), at(0.75) - at(0.25), int(times.size())};
}

/// The median's standard error is near the spread over the root of the count. It must come under 1%.
bool isStable(const Times& totals, Milliseconds elapsed) {
    constexpr Milliseconds shortest{300};
    constexpr Milliseconds longest{5000};
    if (totals.size() < 3 || elapsed < shortest) return false;
    const TimeStats stats = statsOf(totals);
    return elapsed > longest || (stats.runs >= 10 && stats.spread / std::sqrt(stats.runs) < stats.median * 0.01);
}

std::vector<OpTime> opTimes(const Shapes& shapes, const Schedule& schedule, const std::vector<TimedStep>& steps) {
    const Graph& graph = *shapes.graph;
    std::vector<OpTime> ops;
    for (size_t index = 0; index < graph.nodes.size(); ++index) {
        const NodeFacts& facts = shapes.nodes[index];
        ops.push_back({NodeId(index),
                       graph.label(NodeId(index)),
                       graph.nodes[index].type,
                       "cpu",
                       {},
                       estimate(facts.flops).value,
                       estimate(facts.bytes).value});
    }
    for (const Stage& stage : schedule) {
        for (const NodeId node : stage.nodes) ops[node].device = stage.device->name();
    }
    // An op that fell back in part shows the device on which it spent the most.
    Times longest(ops.size());
    for (const TimedStep& step : steps) {
        if (step.kind != Step::Kind::Compute) continue;
        for (const auto& [node, share] : step.nodes) {
            ops[node].time += step.time * share;
            if (step.time * share > longest[node])
                std::tie(longest[node], ops[node].device) = std::pair(step.time * share, step.device);
        }
    }
    return ops;
}

}  // namespace

Profile profileNet(const GraphPtr& graph, const Schedule& schedule, const NamedTensors& inputs,
                   const ProfileOptions& options, const Progress& progress) {
    const ThreadLimit threads(options.run.threads);
    Executor executor(graph, {.schedule = schedule, .options = options.run, .progress = progress});
    const Tensors arguments = executor.inputsFrom(Workspace(inputs));
    Profile profile;
    Stopwatch watch;
    executor.run(arguments);
    profile.setup = watch.lap();
    progress.report("Warming up");
    do {
        executor.run(arguments, &profile.steps);
    } while (watch.elapsed() < Milliseconds(50));

    // The two kinds of run alternate, so that a change in the machine's load shifts both alike.
    constexpr size_t mostTimedRuns = 200;
    Times totals;
    std::vector<Times> stepTimes(profile.steps.size());
    std::vector<TimedStep> steps;
    watch.lap();
    for (size_t nextCheck = 1; options.runs == 0 || totals.size() < options.runs;) {
        if (totals.size() == nextCheck) {
            if (options.runs == 0 && isStable(totals, watch.elapsed())) break;
            progress.report("Timing", options.runs > 0 ? double(totals.size()) / options.runs : -1);
            nextCheck += nextCheck / 8 + 1;
        }
        const Stopwatch one;
        executor.run(arguments);
        totals.push_back(one.elapsed());
        if (totals.size() > mostTimedRuns) continue;
        executor.run(arguments, &steps);
        for (size_t i = 0; i < stepTimes.size() && steps.size() == stepTimes.size(); ++i)
            stepTimes[i].push_back(steps[i].time);
    }
    profile.total = statsOf(totals);
    for (size_t i = 0; i < stepTimes.size(); ++i) {
        if (!stepTimes[i].empty()) profile.steps[i].time = statsOf(stepTimes[i]).median;
    }
    profile.ops = opTimes(*inferShapes(graph, hintsFrom(inputs)), schedule, profile.steps);
    profile.conditions = {{"processor", describeProcessor()},
                          {"threads", std::to_string(threadCount())},
                          {"precision", std::string(toString(options.run.precision))},
                          {"shapes", toString(hintsFrom(inputs))}};
    return profile;
}

}  // namespace kerf
