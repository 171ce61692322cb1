#include "app/cli/prepared_run.h"

#include "app/cli/cut_report.h"
#include "engine/base/text.h"
#include "engine/partition/partitioner.h"
#include "engine/runtime/devices/default_device.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

/// Each group on its device. --device says where the target's groups run, whatever the target is.
Schedule scheduleCut(const Arguments& arguments, const ShapesPtr& shapes, Plan plan) {
    const Cut cut = Partitioner(shapes).cut(plan);
    if (arguments.has("device")) plan.target.device = openDevice(arguments.text("device"))->name();
    std::vector<std::string> notes;
    Schedule schedule = scheduleOf(plan, cut, &notes);
    for (const std::string& note : notes) fmt::print(stderr, "note: {}\n", printable(note));
    return schedule;
}

/// As in Caffe2, a tensor that is fed takes the place of the weight of that name, such as a detector's im_info.
Model withFedWeightsAsInputs(Model model, const NamedTensors& fed) {
    std::vector<ValueId> inputs = model.graph->inputs;
    for (ValueId id{0}; id < std::ssize(model.graph->values); id = ValueId(id + 1)) {
        const Value& value = model.graph->values[id];
        if (value.weight && fed.contains(value.source) && std::ranges::count(inputs, id) == 0) inputs.push_back(id);
    }
    if (inputs == model.graph->inputs) return model;
    Graph graph = *model.graph;
    graph.inputs = std::move(inputs);
    model.graph = std::make_shared<const Graph>(std::move(graph));
    return model;
}

}  // namespace

Options preparedRunOptions() { return plannedModelOption() + runOptions() + netOptions() + cutOptions(); }

PreparedRun prepareRun(const Arguments& arguments) {
    PreparedRun run{.options = runOptionsFrom(arguments)};
    run.inputs = givenInputsFrom(arguments);
    const auto [model, plan] = plannedNetFrom(arguments, run.inputs);
    run.model = withFedWeightsAsInputs(model, run.inputs);
    const ShapesPtr shapes = inferShapes(run.model.graph, plan.shapes, plan.bounds());
    // Drawing the rest of a given set would hide a misnamed file.
    if (!arguments.has("inputs")) run.inputs = drawInputs(*shapes);
    const bool isCut = hasCutOptions(arguments) || isPlanFile(arguments.text("model"));
    run.schedule = isCut ? scheduleCut(arguments, shapes, plan)
                         : scheduleOn(*run.model.graph,
                                      arguments.has("device") ? openDevice(arguments.text("device")) : defaultDevice());
    return run;
}

}  // namespace kerf
