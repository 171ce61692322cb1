#include "app/cli/commands.h"
#include "app/cli/output.h"
#include "app/options/net_options.h"
#include "engine/base/text.h"
#include "engine/transform/save_gate.h"
#include "engine/transform/surgery.h"

namespace kerf {
namespace {

/// By its name, or that of a tensor that it makes.
NodeId opNamed(const Graph& graph, const std::string& name) {
    const auto named = std::ranges::find(graph.nodes, name, &Node::name);
    if (named != graph.nodes.end() && !name.empty()) return NodeId(named - graph.nodes.begin());
    const ValueId value = graph.findValue(name);
    require(value != noValue && graph.values[value].producer != noNode, "the net has no op \"{}\"", name);
    return graph.values[value].producer;
}

/// The two sides of each `left=right` in an option's list.
std::vector<std::pair<std::string, std::string>> assignments(const Arguments& arguments, const std::string& option,
                                                             char separator) {
    std::vector<std::pair<std::string, std::string>> pairs;
    for (const std::string& entry : splitList(arguments.text(option), separator)) {
        const size_t equals = entry.find('=');
        if (equals == std::string::npos) throw UsageError(fmt::format("--{}: \"{}\" has no =", option, entry));
        pairs.emplace_back(trimmed(entry.substr(0, equals)), trimmed(entry.substr(equals + 1)));
    }
    return pairs;
}

Model edited(Model model, const Arguments& arguments) {
    arguments.refuse({"max-batch", "max-seq"}, "on a saved net, which holds no bounds");
    const auto list = [&](const std::string& option) { return splitList(arguments.text(option), ','); };
    const auto tensors = [&](const std::string& option) {
        std::vector<ValueId> values;
        for (const std::string& name : list(option)) {
            const ValueId value = tensorNamed(*model.graph, name);
            if (std::ranges::count(values, value) == 0) values.push_back(value);
        }
        return values;
    };
    const auto shapes = [&] { return inferShapes(model.graph, {}, {}, arguments.progress()); };
    if (arguments.has("shapes")) model = setInputShapes(model, shapeHintsFrom(arguments));
    for (const auto& [place, value] : assignments(arguments, "set", '#')) {
        const size_t dot = place.rfind('.');
        if (dot == std::string::npos) throw UsageError(fmt::format("--set: \"{}\" is not OP.ATTRIBUTE", place));
        model = setAttribute(model, opNamed(*model.graph, place.substr(0, dot)), place.substr(dot + 1), value);
    }
    for (const std::string& name : list("bypass")) model = bypassOp(model, opNamed(*model.graph, name));
    if (arguments.has("from") || arguments.has("to"))
        model = extractBetween(model, *shapes(), tensors("from"), tensors("to"));
    for (const ValueId value : tensors("add-outputs")) model = markOutput(model, *shapes(), value);
    for (const auto& [old, name] : assignments(arguments, "rename", ','))
        model = renameTensor(model, tensorNamed(*model.graph, old), name);
    return model;
}

int extractNet(const Arguments& arguments) {
    const Model model = edited(loadModelFrom(arguments), arguments);
    const Graph& graph = *model.graph;
    const ShapesPtr shapes = inferShapes(model.graph, {}, {}, arguments.progress());
    const Path saved = saveModel(model, arguments.text("output"), arguments.progress());
    for (const Problem& problem : shapes->problems) printWarning(problem.message);
    for (const std::string& warning : unknownRankWarnings(model)) printWarning(warning);

    Json json{
        {"output", saved.string()}, {"ops", graph.nodes.size()}, {"inputs", Json::array()}, {"outputs", Json::array()}};
    std::vector<std::vector<std::string>> rows{{"Role", "Tensor", "Shape"}};
    for (const auto& [role, values] : {std::pair{"input", &graph.inputs}, {"output", &graph.outputs}}) {
        for (const ValueId value : *values) {
            json[std::string(role) + 's'].push_back(graph.values[value].source);
            rows.push_back(
                {role, graph.values[value].source, shapes->type(value) ? toString(*shapes->type(value)) : "unknown"});
        }
    }
    if (arguments.has("json")) {
        printJson(json);
    } else {
        fmt::print("Saved {} as {}\n\n", counted(std::ssize(graph.nodes), "op"), printable(saved.string()));
        printTable("lll", rows);
    }
    return 0;
}

}  // namespace

Command extractCommand() {
    const Options own = {{"-o,--output", "OUT", "F.onnx, F.pb, F.pbtxt or a folder", true},
                         {"--from", "TENSORS", "The new inputs, separated by commas (default: the net's)"},
                         {"--to", "TENSORS", "The new outputs (default: the net's)"},
                         {"--add-outputs", "TENSORS", "Make these outputs too"},
                         {"--bypass", "OPS", "Remove these ops, and pass their inputs on"},
                         {"--set", "EDITS", "Change attributes, as in 'conv1.strides=2,2#act.alpha=0.1'"},
                         {"--rename", "PAIRS", "Rename tensors, as in 'old=new,data=image'"}};
    return {"extract", "Save a part of a net, or an edited one", modelOption() + own + netOptions(), extractNet};
}

}  // namespace kerf
