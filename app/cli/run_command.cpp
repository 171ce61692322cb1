#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/cli/prepared_run.h"
#include "engine/base/text.h"
#include "engine/runtime/npy.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

/// The values to save, each with the name of its file.
std::map<std::string, ValueId> valuesToSave(const PreparedRun& run, const Arguments& arguments) {
    const Graph& graph = *run.model.graph;
    std::map<std::string, ValueId> values;
    if (arguments.has("all")) {
        const ShapesPtr shapes = inferShapes(run.model.graph, hintsFrom(run.inputs), {}, arguments.progress());
        for (size_t id = 0; id < graph.values.size(); ++id) {
            const Value& value = graph.values[id];
            if (value.producer == noNode) continue;
            // Leave out what is no array, and optional outputs that Kerf does not compute.
            const TensorType* type = shapes->type(ValueId(id));
            if (type ? elementSize(type->dtype) > 0 : !shapes->nodes[value.producer].isLowered())
                values[value.name] = ValueId(id);
        }
    }
    for (const std::string& name : splitList(arguments.text("tensors"), ',')) values[name] = tensorNamed(graph, name);
    for (const ValueId output : graph.outputs) values[graph.values[output].source] = output;
    require(!values.empty(), "the net has no outputs; name tensors to save with --tensors");
    return values;
}

int runNet(const Arguments& arguments) {
    const PreparedRun run = prepareRun(arguments);
    const std::map<std::string, ValueId> values = valuesToSave(run, arguments);
    Executor::Setup setup{.schedule = run.schedule, .options = run.options, .progress = arguments.progress()};
    for (const auto& [name, value] : values) setup.fetch.push_back(value);
    Executor executor(run.model.graph, std::move(setup));
    const Tensors results = executor.run(executor.inputsFrom(Workspace(run.inputs)));

    NamedTensors outputs;
    Json json = Json::object();
    std::vector<std::vector<std::string>> rows{{"Tensor", "Shape"}};
    for (const auto& [name, value] : values) {
        const Tensor& tensor = results[outputs.size()];
        outputs[name] = tensor;
        json[name] = {{"type", toString(tensor.dtype())}, {"dims", tensor.dims()}};
        rows.push_back({name, toString(tensor.type())});
    }
    const size_t unsaved =
        std::erase_if(outputs, [](const auto& entry) { return entry.second.dtype() == DType::Handle; });
    if (unsaved > 0 && arguments.has("outputs")) {
        printNote(
            fmt::format("left out {} that a .npy file cannot hold, such as a sequence", counted(unsaved, "result")));
    }
    std::vector<Path> saved;
    if (arguments.has("outputs")) writeTensorFolder(saved.emplace_back(arguments.text("outputs")), outputs);
    if (arguments.has("save-inputs")) writeTensorFolder(saved.emplace_back(arguments.text("save-inputs")), run.inputs);
    if (arguments.has("json")) {
        printJson({{"outputs", json}});
    } else {
        printTable("ll", rows);
        printSaved(saved);
    }
    return 0;
}

}  // namespace

Command runCommand() {
    const Options own = {{"--outputs", "DIR", "Save the results there, one .npy file each"},
                         {"--tensors", "NAMES", "Also give these inner tensors, separated by commas"},
                         {"--all", "", "Also give every inner tensor, under its SSA name"},
                         {"--save-inputs", "DIR", "Save the inputs there"}};
    return {"run", "Run a net and save its results", preparedRunOptions() + own, runNet};
}

}  // namespace kerf
