#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/net_options.h"
#include "engine/api/net_edits.h"
#include "engine/base/text.h"

namespace kerf {
namespace {

NetEdits editsFrom(const Arguments& arguments) {
    arguments.refuse({"max-batch", "max-seq"}, "on a saved net, which holds no bounds");
    NetEdits edits{.inputShapes = givenShapesFrom(arguments).hints,
                   .bypassedOps = arguments.list("bypass"),
                   .keptOps = arguments.text("ops"),
                   .from = arguments.list("from"),
                   .to = arguments.list("to"),
                   .addedOutputs = arguments.list("add-outputs"),
                   .removedOutputs = arguments.list("remove-outputs"),
                   .tensorNames = arguments.assignments("rename", ','),
                   .opNames = arguments.assignments("rename-ops", ',')};
    const auto change = [&](const std::string& place, const std::optional<std::string>& value) {
        const size_t dot = place.rfind('.');
        if (dot == std::string::npos) throw UsageError(fmt::format("\"{}\" is not OP.ATTRIBUTE", place));
        edits.attributes.push_back({place.substr(0, dot), place.substr(dot + 1), value});
    };
    for (const std::string& place : arguments.list("unset", '#')) change(place, std::nullopt);
    for (const auto& [place, value] : arguments.assignments("set", '#')) change(place, value);
    return edits;
}

void printInterface(const SavedNet& saved) {
    const Graph& graph = *saved.shapes->graph;
    Rows rows{{"Role", "Tensor", "Shape"}};
    for (const auto& [role, values] : {std::pair{"input", &graph.inputs}, {"output", &graph.outputs}}) {
        for (const ValueId value : *values) {
            const TensorType* type = saved.shapes->type(value);
            rows.push_back({role, graph.values[value].source, type ? toString(*type) : "unknown"});
        }
    }
    fmt::print("Saved {} as {}\n\n", counted(std::ssize(graph.nodes), "op"), printable(saved.path.string()));
    printTable("lll", rows);
}

int extract(const Arguments& arguments) {
    const NetEdits edits = editsFrom(arguments);
    const Model model = editNet(loadModelFrom(arguments), edits, arguments.progress());
    const SavedNet saved = saveEditedNet(model, arguments.text("output"), arguments.progress());
    printWarnings(saved.warnings);
    return printResult(arguments, [&] { return toJson(saved); }, [&] { printInterface(saved); });
}

}  // namespace

Command extractCommand() {
    const Options own = {{"-o,--output", "OUT", "F.onnx, F.pb, F.pbtxt or a folder", true},
                         {"--from", "TENSORS", "The new inputs, separated by commas (default: the net's)"},
                         {"--to", "TENSORS", "The new outputs (default: the net's)"},
                         {"--ops", "OPS", "Keep only these: positions (0-3,5), a name scope, or FROM..TO tensors"},
                         {"--add-outputs", "TENSORS", "Make these outputs too"},
                         {"--remove-outputs", "TENSORS", "Make these outputs no more"},
                         {"--bypass", "NAMES", "Remove these ops, and pass their inputs on"},
                         {"--set", "EDITS", "Change attributes, as in 'conv1.strides=2,2#act.alpha=0.1'"},
                         {"--unset", "NAMES", "Remove attributes, as in 'conv1.strides#act.alpha'"},
                         {"--rename", "PAIRS", "Rename tensors, as in 'old=new,data=image'"},
                         {"--rename-ops", "PAIRS", "Rename ops in the same way"}};
    return {"extract", "Save a part of a net, or an edited one", modelOption() + own + netOptions(), extract};
}

}  // namespace kerf
