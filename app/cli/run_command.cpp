#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/cut_options.h"
#include "engine/api/run.h"
#include "engine/base/text.h"
#include "engine/runtime/npy.h"

namespace kerf {
namespace {

void saveOutputs(const Path& folder, NamedTensors outputs) {
    const auto isHandle = [](const auto& entry) { return entry.second.dtype() == DType::Handle; };
    if (const auto unsaved = int64_t(std::erase_if(outputs, isHandle)))
        printNotes(
            {fmt::format("left out {} that a .npy file cannot hold, such as a sequence", counted(unsaved, "result"))});
    writeTensorFolder(folder, outputs);
}

int run(const Arguments& arguments) {
    const auto [snapshot, settings] = openToRun(arguments);
    const bool summarizes = arguments.has("statistics");
    const RunRequest request{settings, arguments.list("tensors"), arguments.has("all"),
                             summarizes ? RunRequest::Summaries::Full : RunRequest::Summaries::None};
    const RunResult result = runOnce(*snapshot, request, arguments.progress());
    printNotes(result.notes);
    std::vector<Path> saved;
    if (arguments.has("outputs")) saveOutputs(saved.emplace_back(arguments.text("outputs")), result.outputs);
    if (arguments.has("save-inputs"))
        writeTensorFolder(saved.emplace_back(arguments.text("save-inputs")), result.inputs);
    const auto printText = [&] {
        Rows rows{{"Tensor", "Shape"}};
        for (const auto& [name, tensor] : result.outputs) rows.push_back({name, toString(tensor.type())});
        summarizes ? printSummaries(result.summaries) : printTable("ll", rows);
        printSaved(saved);
    };
    return printResult(arguments, [&] { return toJson(result); }, printText);
}

}  // namespace

Command runCommand() {
    const Options own = {{"--outputs", "DIR", "Save the results there, one .npy file each"},
                         {"--tensors", "NAMES", "Also give these inner tensors, separated by commas"},
                         {"--all", "", "Also give every inner tensor, under its SSA name"},
                         {"--statistics", "", "Show the range and mean of every tensor, and the first NaN or infinity"},
                         {"--save-inputs", "DIR", "Save the inputs there"}};
    return {"run", "Run a net and save its results",
            plannedModelOption() + runOptions() + netOptions() + cutOptions() + own, run};
}

}  // namespace kerf
