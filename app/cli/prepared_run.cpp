#include "app/cli/prepared_run.h"

#include "engine/runtime/sample_inputs.h"

namespace kerf {

Options preparedRunOptions() { return modelOption() + runOptions() + netOptions(); }

PreparedRun prepareRun(const Arguments& arguments) {
    PreparedRun run{.options = runOptionsFrom(arguments)};
    run.model = loadModelFrom(arguments);
    run.inputs = givenInputsFrom(arguments);
    const ShapesPtr shapes = inferShapes(run.model.graph, shapeHintsFrom(arguments, run.inputs), boundsFrom(arguments));
    // Drawing the rest of a given set would hide a misnamed file.
    if (!arguments.has("inputs")) run.inputs = drawInputs(*shapes);
    run.schedule = scheduleOn(*run.model.graph, openDevice(arguments.text("device", "cpu")));
    return run;
}

}  // namespace kerf
