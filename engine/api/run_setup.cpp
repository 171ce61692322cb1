#include "engine/api/run_setup.h"

#include "engine/runtime/precision.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

ShapesPtr shapesFor(const Snapshot& snapshot, const NamedTensors& inputs, const Progress& progress) {
    const GraphPtr graph = withFedWeightsAsInputs(snapshot.model.graph, inputs);
    ShapeHints hints = hintsFrom(inputs);
    hints.insert(snapshot.plan.shapes.begin(), snapshot.plan.shapes.end());
    if (graph == snapshot.model.graph && hints == snapshot.plan.shapes) return snapshot.partitioner.shapes();
    return inferShapes(graph, hints, snapshot.plan.bounds(), progress);
}

}  // namespace

PreparedRun prepareRun(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress) {
    PreparedRun run;
    run.shapes = shapesFor(snapshot, settings.inputs, progress);
    run.graph = run.shapes->graph;
    run.inputs = settings.drawsMissingInputs ? drawInputs(*run.shapes, settings.inputs) : settings.inputs;
    run.schedule = scheduleFor(snapshot, settings, &run.notes);
    return run;
}

NamedTensors inputsFor(const Snapshot& snapshot, const RunSettings& settings, const Progress& progress) {
    return drawInputs(*shapesFor(snapshot, settings.inputs, progress), settings.inputs);
}

Schedule scheduleFor(const Snapshot& snapshot, const RunSettings& settings, Notes* notes) {
    Schedule schedule;
    if (settings.device.empty() && snapshot.cut) {
        Plan plan = snapshot.plan;
        if (!settings.targetDevice.empty()) plan.target.device = openDevice(settings.targetDevice)->name();
        schedule = scheduleOf(plan, *snapshot.cut, notes);
    } else {
        schedule =
            scheduleOn(snapshot.graph(), settings.device.empty() ? defaultDevice() : openDevice(settings.device));
    }
    requireUsedPrecision(schedule, settings.options.precision);
    return schedule;
}

void requireUsedPrecision(const Schedule& schedule, Precision precision) {
    if (const Refusal refusal = precisionRefusal(schedule, precision)) throw UsageError(*refusal);
}

}  // namespace kerf
