#include "widgets/document/runs.h"

#include "engine/api/profile_io.h"
#include "engine/base/text.h"
#include "engine/runtime/precision.h"
#include "engine/runtime/sample_inputs.h"
#include "engine/runtime/scope.h"
#include "widgets/common/strings.h"

namespace kerf {
namespace {

/// The plan's shapes, narrowed to those of these inputs.
ShapesPtr shapesFor(const Snapshot& snapshot, const NamedTensors& inputs) {
    if (inputs.empty()) return snapshot.partitioner.shapes();
    ShapeHints hints = hintsFrom(inputs);
    hints.insert(snapshot.plan.shapes.begin(), snapshot.plan.shapes.end());
    return inferShapes(snapshot.model.graph, hints, snapshot.plan.bounds());
}

QString devicesOf(const Schedule& schedule) {
    QStringList names;
    for (const Stage& stage : schedule) names << shown(stage.device->name());
    names.removeDuplicates();
    names.sort();
    return names.join(" + ");
}

/// Every value that an op makes. A further output that nothing reads may be one that Kerf does not compute.
std::vector<ValueId> valuesToKeep(const Shapes& shapes) {
    constexpr double maxBytes = 4e9;
    const Readers readers(*shapes.graph);
    std::vector<ValueId> values;
    Estimator estimator(shapes.assumedSizes);
    double bytes = 0;
    for (const Node& node : shapes.graph->nodes) {
        for (const ValueId value : node.outputs) {
            if (value == noValue) continue;
            const TensorType* type = shapes.type(value);
            if (!type && readers.of(value).empty() && !readers.isOutput(value)) continue;
            if (type) bytes += estimator.bytes(*type).value;
            values.push_back(value);
        }
    }
    require(bytes <= maxBytes, "Keeping every value would take {}, and the limit is {}. Give smaller input shapes.",
            formatBytes(bytes), formatBytes(maxBytes));
    return values;
}

template <class Run>
auto advisingOnSizes(const Snapshot& snapshot, const RunSettings& settings, const Run& run) {
    try {
        return run();
    } catch (const Error& error) {
        const std::string advice = adviceOnSizes(snapshot, settings);
        require(advice.empty(), "{}. {}", error.what(), advice);
        throw;
    }
}

Activations capture(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress) {
    const Graph& graph = snapshot.graph();
    const NamedTensors inputs = inputsFor(snapshot, settings);
    const std::vector<ValueId> kept = valuesToKeep(*shapesFor(snapshot, inputs));
    Executor executor(snapshot.model.graph, {.schedule = scheduleFor(snapshot, settings),
                                             .options = settings.options,
                                             .fetch = kept,
                                             .progress = progress});
    const Tensors arguments = executor.inputsFrom(Workspace(inputs));
    const Tensors results = advisingOnSizes(snapshot, settings, [&] { return executor.run(arguments); });

    Activations activations{snapshot.model.graph, Tensors(graph.values.size())};
    activations.statistics.resize(graph.values.size());
    const auto keep = [&](ValueId value, const Tensor& tensor) {
        if (!tensor) return;
        activations.values[value] = tensor;
        activations.order.push_back(value);
        if (elementSize(tensor.dtype()) > 0) activations.statistics[value] = statisticsOf(tensor, progress);
        if (!activations.statistics[value].allFinite()) activations.notFinite.push_back(value);
    };
    for (size_t i = 0; i < graph.inputs.size(); ++i) keep(graph.inputs[i], arguments[i]);
    for (size_t i = 0; i < kept.size(); ++i) keep(kept[i], results[i]);
    return activations;
}

/// `work` gets the snapshot that the edits under way lead to: the user may have typed a shape just before.
void startOnceEdited(Document& document, const QString& title,
                     const std::function<Jobs::Delivery(const SnapshotPtr&, const Progress&)>& work) {
    document.afterEdits([&document, title, work] {
        document.jobs().start(title, [work, snapshot = document.snapshot()](const Progress& progress) {
            return work(snapshot, progress);
        });
    });
}

void addRun(Document& document, const std::function<void(ProfileRun&, const Progress&)>& fill) {
    startOnceEdited(document, "Profiling", [&document, fill](const SnapshotPtr& snapshot, const Progress& progress) {
        const auto run = std::make_shared<ProfileRun>(ProfileRun{.snapshot = snapshot});
        fill(*run, progress);
        return [&document, run] {
            run->number = document.profiles().empty() ? 1 : document.profiles().back()->number + 1;
            document.addProfile(run);
        };
    });
}

}  // namespace

std::vector<ScopeBlob> blobsInScope(const Tensor& handle) {
    constexpr size_t maxBlobs = 5000;
    std::vector<ScopeBlob> blobs;
    std::vector<ScopeBlob> scopes{{"Iteration ", handle}};
    std::set<const std::byte*> seen;
    for (size_t next = 0; next < scopes.size(); ++next) {
        const ScopeBlob scope = scopes[next];
        const WorkspaceStack* stack = nullptr;
        failureOf([&] { stack = &scopeIn(scope.tensor).stack; });
        if (!stack || !seen.insert(scope.tensor.raw()).second) continue;
        for (size_t depth = 0; depth < stack->deepest() && blobs.size() < maxBlobs; ++depth) {
            for (const auto& [name, tensor] : stack->at(depth).localBlobs()) {
                const QString label = scope.label + QString::number(depth) + ": " + shown(name);
                if (tensor.dtype() == DType::Handle) {
                    scopes.push_back({label + ", iteration ", tensor});
                } else {
                    blobs.push_back({label, tensor});
                }
            }
        }
    }
    return blobs;
}

std::string adviceOnSizes(const Snapshot& snapshot, const RunSettings& settings) {
    for (const ValueId input : snapshot.graph().inputs) {
        const std::string& name = snapshot.graph().values[input].source;
        const TensorType* type = snapshot.shapes().type(input);
        if (type && !isConstant(type->shape) && !settings.inputs.contains(name))
            return fmt::format("Kerf chose the size of \"{}\"; give your own under Edit > Input Shapes.", name);
    }
    return {};
}

NamedTensors inputsFor(const Snapshot& snapshot, const RunSettings& settings) {
    return drawInputs(*shapesFor(snapshot, settings.inputs), settings.inputs);
}

Schedule scheduleFor(const Snapshot& snapshot, const RunSettings& settings, std::vector<std::string>* notes) {
    Schedule schedule = settings.device.empty() ? scheduleOf(snapshot.plan, *snapshot.cut, notes)
                                                : scheduleOn(snapshot.graph(), openDevice(settings.device));
    if (const Refusal refusal = precisionRefusal(schedule, settings.options.precision)) throw Error(*refusal);
    return schedule;
}

void startProfile(Document& document) {
    addRun(document, [settings = document.runSettings()](ProfileRun& run, const Progress& progress) {
        const Snapshot& snapshot = *run.snapshot;
        const NamedTensors inputs = inputsFor(snapshot, settings);
        const Schedule schedule = scheduleFor(snapshot, settings, &run.notes);
        run.source = devicesOf(schedule);
        run.settings = settings;
        run.shapes = shapesFor(snapshot, inputs);
        run.profile = advisingOnSizes(snapshot, settings, [&] {
            return profileNet(snapshot.model.graph, schedule, inputs, {.run = settings.options}, progress);
        });
    });
}

void importProfile(Document& document, const Path& path) {
    addRun(document, [path](ProfileRun& run, const Progress&) {
        run.source = toQString(path.filename());
        run.isImported = true;
        const GraphPtr& graph = run.snapshot->model.graph;
        run.profile = loadProfile(path, graph, run.snapshot->plan.shapes);
        run.shapes = inferShapes(graph, run.profile.inputShapes);
        if (const auto count = std::ssize(run.profile.unmatched))
            run.notes.push_back(counted(count, "step") + " unplaced");
    });
}

void runOnInputs(Document& document, NamedTensors inputs) {
    RunSettings settings = document.runSettings();
    settings.inputs = std::move(inputs);
    document.setRunSettings(std::move(settings));
    startCapture(document);
}

void startCapture(Document& document) {
    const auto work = [&document, settings = document.runSettings()](const SnapshotPtr& snapshot,
                                                                     const Progress& progress) {
        const auto activations = std::make_shared<const Activations>(capture(*snapshot, settings, progress));
        return [&document, activations] { document.setActivations(activations); };
    };
    startOnceEdited(document, "Running", work);
}

}  // namespace kerf
