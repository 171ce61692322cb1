#include "widgets/document/runs.h"

namespace kerf {
namespace {

template <class Run>
auto advisingOnSizes(const Snapshot& snapshot, const RunSettings& settings, const Run& run) {
    try {
        return run();
    } catch (const UsageError&) {
        throw;
    } catch (const Error& error) {
        const std::string advice = adviceOnSizes(snapshot, settings);
        require(advice.empty(), "{}. {}", error.what(), advice);
        throw;
    }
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

void addRun(Document& document, const std::function<ProfileRun(const SnapshotPtr&, const Progress&)>& make) {
    startOnceEdited(document, "Profiling", [&document, make](const SnapshotPtr& snapshot, const Progress& progress) {
        return [&document, run = std::make_shared<const ProfileRun>(make(snapshot, progress))] {
            document.addProfile(run);
        };
    });
}

}  // namespace

std::string adviceOnSizes(const Snapshot& snapshot, const RunSettings& settings) {
    for (const ValueId input : snapshot.graph().inputs) {
        const std::string& name = snapshot.graph().values[input].source;
        const TensorType* type = snapshot.shapes().type(input);
        if (type && !isConstant(type->shape) && !settings.inputs.contains(name))
            return fmt::format("Kerf chose the size of \"{}\"; give your own under Edit > Input Shapes.", name);
    }
    return {};
}

void startProfile(Document& document) {
    addRun(document, [settings = document.runSettings()](const SnapshotPtr& snapshot, const Progress& progress) {
        return advisingOnSizes(*snapshot, settings, [&] { return measureProfile(snapshot, settings, 0, progress); });
    });
}

void startImport(Document& document, const Path& path) {
    addRun(document, [path](const SnapshotPtr& snapshot, const Progress& progress) {
        return importProfile(snapshot, path, progress);
    });
}

void runOnInputs(Document& document, NamedTensors inputs) {
    RunSettings settings = document.runSettings();
    settings.inputs = std::move(inputs);
    document.setRunSettings(std::move(settings));
    startCapture(document);
}

void startCapture(Document& document) {
    const RunRequest request{.settings = document.runSettings(),
                             .summaries = RunRequest::Summaries::Brief,
                             .keepsAll = true,
                             .maxBytes = 4e9};
    startOnceEdited(document, "Running", [&document, request](const SnapshotPtr& snapshot, const Progress& progress) {
        const auto result = std::make_shared<const RunResult>(
            advisingOnSizes(*snapshot, request.settings, [&] { return runOnce(*snapshot, request, progress); }));
        return [&document, result] { document.setActivations(result); };
    });
}

}  // namespace kerf
