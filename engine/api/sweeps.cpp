#include "engine/api/sweeps.h"

#include <cmath>

#include "engine/base/parallel.h"
#include "engine/ir/dialect.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

/// The time of one op on two square matrices, without the copies to the device.
double secondsFor(const std::string& type, int64_t side, const std::string& device, const ProfileRun& run,
                  const Progress& progress) {
    const auto graph = std::make_shared<Graph>();
    NamedTensors inputs;
    for (const char* name : {"a", "b"}) {
        inputs[name] = Tensor(DType::Float32, {side, side});
        std::ranges::fill(inputs[name].span<float>(), 1.F);
        graph->inputs.push_back(graph->addValue({.name = name, .source = name, .declared = inputs[name].type()}));
    }
    graph->outputs = {graph->addValue({.name = "y", .source = "y"})};
    graph->addNode({.type = type,
                    .opset = 17,
                    .inputs = graph->inputs,
                    .outputs = graph->outputs,
                    .row = Registry<Dialect>::all().front()->findOp("", type)});
    const Schedule schedule = scheduleOn(*graph, openDevice(device));
    return profileNet(graph, schedule, inputs, {run.settings.options, 3}, progress).ops[0].time.count() / 1000;
}

int64_t batchOf(const NamedTensors& inputs) {
    int64_t batch = 0;
    for (const auto& [name, tensor] : inputs) {
        if (tensor.rank() > 0 && (batch == 0 || tensor.dim(0) < batch)) batch = tensor.dim(0);
    }
    return std::max<int64_t>(batch, 1);
}

Milliseconds latencyOf(const PreparedRun& run, const RunOptions& options, const Progress& progress) {
    constexpr int runs = 7;
    return profileNet(run.graph, run.schedule, run.inputs, {options, runs}, {progress.stop}).total.median;
}

}  // namespace

std::vector<Peaks> measurePeaks(const ProfileRun& run, const Progress& progress) {
    constexpr int64_t productSide = 2048;
    constexpr int64_t sumSide = 4096;
    std::set<std::string> devices;
    for (const TimedStep& step : run.profile.steps) devices.insert(step.device);
    std::vector<Peaks> peaks;
    for (const std::string& device : devices) {
        const double product = secondsFor("MatMul", productSide, device, run, progress);
        const double sum = secondsFor("Add", sumSide, device, run, progress);
        peaks.push_back({device, 2 * std::pow(productSide, 3) / product, 3. * sizeof(float) * sumSide * sumSide / sum});
    }
    return peaks;
}

std::vector<SweepPoint> sweepBatch(const ProfileRun& run, const Progress& progress) {
    constexpr int64_t largestFactor = 32;
    constexpr Milliseconds longest(500);
    PreparedRun trial = prepareRun(*run.snapshot, run.settings, progress);
    const NamedTensors inputs = trial.inputs;
    std::vector<SweepPoint> points;
    for (int64_t factor = 1; factor <= largestFactor && (points.size() < 2 || points.back().latency < longest);
         factor *= 2) {
        const int64_t batch = batchOf(inputs) * factor;
        progress.report(fmt::format("batch {}", batch));
        ShapeHints hints = hintsFrom(inputs);
        for (auto& [name, type] : hints) {
            if (type.rank() > 0) type.shape[0] = type.shape[0] * factor;
        }
        withContext(fmt::format("At batch {}", batch), [&] {
            trial.inputs = drawInputs(*inferShapes(trial.graph, hints));
            points.push_back({batch, batch, latencyOf(trial, run.settings.options, progress)});
        });
    }
    return points;
}

std::vector<SweepPoint> sweepThreads(const ProfileRun& run, const Progress& progress) {
    const PreparedRun trial = prepareRun(*run.snapshot, run.settings, progress);
    std::vector<SweepPoint> points;
    for (int threads = 1; points.empty() || points.back().at < threadCount();
         threads = std::min(2 * threads, threadCount())) {
        progress.report(fmt::format("{} of {} threads", threads, threadCount()));
        points.push_back(
            {threads, batchOf(trial.inputs), latencyOf(trial, {threads, run.settings.options.precision}, progress)});
    }
    return points;
}

}  // namespace kerf
