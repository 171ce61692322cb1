#include "widgets/profile/experiments.h"

#include "engine/base/parallel.h"
#include "engine/ir/dialect.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

/// The time of one ONNX op on two square matrices, without the copies to the device.
double secondsFor(const std::string& type, int64_t side, const std::string& device, const RunOptions& options,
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
    const Profile profile = profileNet(graph, scheduleOn(*graph, openDevice(device)), inputs, {options, 3}, progress);
    return profile.ops[0].time.count() / 1000;
}

int64_t batchOf(const NamedTensors& inputs) {
    int64_t batch = 0;
    for (const auto& [name, tensor] : inputs) {
        if (tensor.rank() > 0 && (batch == 0 || tensor.dim(0) < batch)) batch = tensor.dim(0);
    }
    return std::max<int64_t>(batch, 1);
}

Milliseconds latencyOf(const ProfileRun& run, const NamedTensors& inputs, const RunOptions& options,
                       const Progress& progress) {
    constexpr int runs = 7;
    const Schedule schedule = scheduleFor(*run.snapshot, run.settings);
    return profileNet(run.snapshot->model.graph, schedule, inputs, {options, runs}, {progress.stop}).total.median;
}

}  // namespace

std::vector<Peaks> measurePeaks(const ProfileRun& run, const Progress& progress) {
    constexpr double productSide = 2048;
    constexpr double sumSide = 4096;
    std::set<std::string> devices;
    for (const TimedStep& step : run.profile.steps) devices.insert(step.device);
    std::vector<Peaks> peaks;
    for (const std::string& device : devices) {
        const double product = secondsFor("MatMul", productSide, device, run.settings.options, progress);
        const double sum = secondsFor("Add", sumSide, device, run.settings.options, progress);
        peaks.push_back({device, 2 * std::pow(productSide, 3) / product, 3 * sizeof(float) * sumSide * sumSide / sum});
    }
    return peaks;
}

std::vector<SweepPoint> sweepBatch(const ProfileRun& run, const Progress& progress) {
    constexpr int64_t largestFactor = 32;
    constexpr Milliseconds longest(500);
    const NamedTensors inputs = inputsFor(*run.snapshot, run.settings);
    std::vector<SweepPoint> points;
    for (int64_t factor = 1; factor <= largestFactor && (points.size() < 2 || points.back().latency < longest);
         factor *= 2) {
        const int64_t batch = batchOf(inputs) * factor;
        const std::string stage = fmt::format("batch {}", batch);
        progress.report(stage);
        ShapeHints hints = hintsFrom(inputs);
        for (auto& [name, type] : hints) {
            if (type.rank() > 0) type.shape[0] = type.shape[0] * factor;
        }
        withContext("At " + stage, [&] {
            const ShapesPtr shapes = inferShapes(run.snapshot->model.graph, hints);
            points.push_back({batch, batch, latencyOf(run, drawInputs(*shapes), run.settings.options, progress)});
        });
    }
    return points;
}

std::vector<SweepPoint> sweepThreads(const ProfileRun& run, const Progress& progress) {
    const NamedTensors inputs = inputsFor(*run.snapshot, run.settings);
    std::vector<SweepPoint> points;
    for (int threads = 1; points.empty() || points.back().at < threadCount();
         threads = std::min(2 * threads, threadCount())) {
        progress.report(fmt::format("{} of {} threads", threads, threadCount()));
        points.push_back(
            {threads, batchOf(inputs), latencyOf(run, inputs, {threads, run.settings.options.precision}, progress)});
    }
    return points;
}

}  // namespace kerf
