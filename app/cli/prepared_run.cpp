#include "app/cli/prepared_run.h"

#include "app/cli/cut_report.h"
#include "engine/partition/placement/partitioner.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

/// Each group on its device. --device says where the target's groups run, whatever the target is.
Schedule scheduleCut(const Arguments& arguments, const ShapesPtr& shapes, Plan plan) {
    const Cut cut = Partitioner(shapes).cut(plan);
    if (arguments.has("device")) plan.target.device = openDevice(arguments.text("device"))->name();
    std::vector<std::string> notes;
    Schedule schedule = scheduleOf(plan, cut, &notes);
    for (const std::string& note : notes) printNote(note);
    return schedule;
}

}  // namespace

Options preparedRunOptions() { return plannedModelOption() + runOptions() + netOptions() + cutOptions(); }

PreparedRun prepareRun(const Arguments& arguments) {
    PreparedRun run{};
    if (arguments.has("inputs") && !hasCutOptions(arguments))
        arguments.refuse({"max-batch", "max-seq"}, "with --inputs, which give the sizes");
    run.inputs = givenInputsFrom(arguments);
    const auto [model, plan] = plannedNetFrom(arguments, run.inputs);
    run.model = withFedWeightsAsInputs(model, run.inputs);
    const ShapesPtr shapes = inferShapes(run.model.graph, plan.shapes, plan.bounds(), arguments.progress());
    // Drawing the rest of a given set would hide a misnamed file.
    if (!arguments.has("inputs")) run.inputs = drawInputs(*shapes);
    run.schedule = hasCutOptions(arguments)
                       ? scheduleCut(arguments, shapes, plan)
                       : scheduleOn(*run.model.graph,
                                    arguments.has("device") ? openDevice(arguments.text("device")) : defaultDevice());
    run.options = runOptionsFrom(arguments, run.schedule);
    return run;
}

}  // namespace kerf
