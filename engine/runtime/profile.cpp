#include "engine/runtime/profile.h"

#include <set>

#include "engine/base/parallel.h"
#include "engine/runtime/check/deviation.h"
#include "engine/runtime/host/cpu_device.h"
#include "engine/runtime/nested_times.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

using Times = std::vector<Milliseconds>;

/// The median's standard error is near the spread over the root of the count. It must come under 1%.
bool isStable(const Times& totals, Milliseconds elapsed) {
    constexpr Milliseconds shortest{300};
    constexpr Milliseconds longest{5000};
    if (totals.size() < 3 || elapsed < shortest) return false;
    const TimeStats stats = statsOf(totals);
    return elapsed > longest || (stats.runs >= 10 && stats.spread / std::sqrt(stats.runs) < stats.median * 0.01);
}

/// The largest difference from an fp32 run, as a share of the largest value of the output that it is in.
double errorAgainstFp32(const GraphPtr& graph, Executor::Setup setup, Inputs inputs, const Tensors& results) {
    setup.options.precision = Precision::Fp32;
    const Tensors exact = Executor(graph, std::move(setup)).run(inputs);
    double worst = 0;
    for (size_t i = 0; i < results.size(); ++i) {
        if (isFloat(exact[i].dtype())) worst = std::max(worst, deviationOf(results[i], exact[i]).relative);
    }
    return worst;
}

/// The name and hardware of each accelerator in the schedule.
std::vector<std::pair<std::string, std::string>> acceleratorsOf(const Schedule& schedule) {
    std::set<std::string> names;
    for (const Stage& stage : schedule) {
        if (!stage.device->traits().isOnHost) names.insert(stage.device->name());
    }
    std::vector<std::pair<std::string, std::string>> found;
    // Listing starts every driver, which a run on the CPU should not wait for.
    for (const DeviceInfo& device : names.empty() ? std::vector<DeviceInfo>() : listDevices()) {
        if (names.contains(device.name)) found.emplace_back(device.name, device.description);
    }
    return found;
}

}  // namespace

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

void OpTime::setCost(const Cost& cost) {
    flops = cost.flops.isExact() ? std::optional(cost.flops.value) : std::nullopt;
    bytes = cost.bytes.isExact() ? std::optional(cost.bytes.value) : std::nullopt;
}

std::vector<OpTime> untimedOps(const Graph& graph) {
    std::vector<OpTime> ops;
    for (size_t node = 0; node < graph.nodes.size(); ++node)
        ops.push_back({NodeId(node), graph.label(NodeId(node)), graph.nodes[node].type});
    return ops;
}

std::vector<OpTime> untimedOps(const Shapes& shapes) {
    std::vector<OpTime> ops = untimedOps(*shapes.graph);
    for (OpTime& op : ops) op.setCost(shapes.nodes[op.node].cost);
    return ops;
}

void addStepTimes(const std::vector<TimedStep>& steps, std::vector<OpTime>& ops) {
    Times longest(ops.size(), Milliseconds(-1));
    for (const TimedStep& step : steps) {
        if (step.kind != Step::Kind::Compute) continue;
        for (const auto& [node, share] : step.nodes) {
            ops[node].time += step.time * share;
            if (step.time * share > longest[node])
                std::tie(longest[node], ops[node].device) = std::pair(step.time * share, step.device);
        }
    }
}

Profile profileNet(const GraphPtr& graph, const Schedule& schedule, const NamedTensors& inputs,
                   const ProfileOptions& options, const Progress& progress) {
    const ThreadLimit threads(options.run.threads);
    const Executor::Setup setup{.schedule = schedule, .options = options.run, .progress = progress};
    Executor executor(graph, setup);
    const Tensors arguments = executor.inputsFrom(Workspace(inputs));
    Profile profile;
    Stopwatch watch;
    const Tensors results = executor.run(arguments);
    profile.setup = watch.lap();
    progress.report("Warming up");
    do {
        executor.run(arguments, &profile.steps);
    } while (watch.elapsed() < Milliseconds(50));

    // The two kinds of run alternate, so that a change in the machine's load shifts both alike.
    constexpr size_t maxTimedRuns = 200;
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
        if (totals.size() > maxTimedRuns) continue;
        executor.run(arguments, &steps);
        for (size_t i = 0; i < stepTimes.size() && steps.size() == stepTimes.size(); ++i)
            stepTimes[i].push_back(steps[i].time);
    }
    profile.total = statsOf(totals);
    for (size_t i = 0; i < stepTimes.size(); ++i) {
        if (!stepTimes[i].empty()) profile.steps[i].time = statsOf(stepTimes[i]).median;
    }
    profile.inputShapes = hintsFrom(inputs);
    profile.ops = untimedOps(*inferShapes(graph, profile.inputShapes));
    for (OpTime& op : profile.ops) op.device = hostDevice;
    for (const Stage& stage : schedule) {
        for (const NodeId node : stage.nodes) profile.ops[node].device = stage.device->name();
    }
    addStepTimes(profile.steps, profile.ops);
    {
        const NestedTimes nested;
        executor.run(arguments, &steps);
        profile.nested = nested.ops();
    }
    profile.conditions = {{"processor", describeProcessor()},
                          {"threads", std::to_string(threadCount())},
                          {"precision", std::string(toString(options.run.precision))},
                          {"shapes", toString(profile.inputShapes)}};
    std::ranges::move(acceleratorsOf(schedule), std::back_inserter(profile.conditions));
    if (options.run.precision != Precision::Fp32) {
        progress.report("Comparing with fp32");
        profile.conditions.emplace_back(
            "error against fp32",
            fmt::format("{:.2g} of the largest output", errorAgainstFp32(graph, setup, arguments, results)));
    }
    return profile;
}

}  // namespace kerf
