#include "app/options/net_options.h"

#include "engine/base/text.h"
#include "engine/runtime/npy.h"
#include "engine/runtime/precision.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {
namespace {

bool namesShapesFile(const Arguments& arguments) {
    std::error_code tooLongForAPath;
    return std::filesystem::is_regular_file(arguments.text("shapes"), tooLongForAPath);
}

ShapeHints typedShapes(const Arguments& arguments) {
    return withContext("--shapes", [&] { return parseShapeHints(arguments.text("shapes")); });
}

}  // namespace

Options modelOption() { return {{"model", "MODEL", "A net's file, or a folder that holds one net", true}}; }

Options netOptions() {
    return {{"--init", "FILE", "Caffe2's init net or checkpoint, where it is not beside the net"},
            {"--shapes", "HINTS", "Input shapes, as in 'data,1,3,224,224#ids,64,int64', or a TensorBoundShapes file"},
            {"--max-batch", "N", "Upper bound on the batch"},
            {"--max-seq", "N", "Upper bound on a sequence, or on the ids of one example"}};
}

Options runOptions() {
    return {{"--device", "NAME", "cpu, dnnl (default), cuda[:N] or opencl[:N]"},
            {"--threads", "N", "CPU threads (default: one for each core)"},
            {"--precision", "NAME", "fp32 (default), tf32, bf16 or fp16"},
            {"--inputs", "DIR", "A folder of .npy files (default: valid random inputs)"}};
}

Model loadModelFrom(const Arguments& arguments) {
    return loadModelFrom(arguments.text("model"), arguments.text("init"), arguments.progress());
}

Model loadModelFrom(const Path& net, const Path& init, const Progress& progress) {
    Model model = loadModel(net, {init, progress});
    for (const std::string& warning : model.warnings) printWarning(warning);
    return model;
}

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

ValueId tensorNamed(const Graph& graph, const std::string& name) {
    const ValueId value = graph.findValue(name);
    if (value != noValue) return value;
    std::vector<std::string> names;
    for (const Value& other : graph.values) names.push_back(other.name);
    const std::optional<std::string> nearest = nearestName(name, names);
    fail("the net has no tensor \"{}\"{}", name, nearest ? fmt::format("; did you mean \"{}\"?", *nearest) : "");
}

Path outputFrom(const Arguments& arguments, const std::string& option, const Model& model) {
    Path path = arguments.text(option);
    std::error_code missing;
    if (std::ranges::any_of(model.files, [&](const Path& file) { return equivalent(file, path, missing); }))
        throw UsageError(fmt::format("--{} would replace {}, which holds the net", option, path.string()));
    return path;
}

NamedTensors givenInputsFrom(const Arguments& arguments) {
    return arguments.has("inputs") ? readTensorFolder(arguments.text("inputs")) : NamedTensors();
}

ShapeHints shapeHintsFrom(const Arguments& arguments, const NamedTensors& givenInputs) {
    ShapeHints hints = hintsFrom(givenInputs);
    if (namesShapesFile(arguments)) {
        hints.merge(loadShapes(arguments.text("shapes")));
        return hints;
    }
    for (const auto& [name, type] : typedShapes(arguments)) {
        const TensorType& kept = hints.emplace(name, type).first->second;
        const auto fits = [](const Dim& hint, const Dim& size) { return !hint.isConstant() || hint == size; };
        require(std::ranges::equal(type.shape, kept.shape, fits) &&
                    (type.dtype == DType::Unknown || type.dtype == kept.dtype),
                "--shapes has {}, but in --inputs it is {}", toString(ShapeHints{{name, type}}), kept);
    }
    return hints;
}

void requireShapesOfInputs(const Arguments& arguments, const Model& model) {
    // Caffe2's files of shapes list every blob.
    if (!arguments.has("shapes") || namesShapesFile(arguments)) return;
    const Graph& graph = *model.graph;
    ShapeHints hints = typedShapes(arguments);
    for (const ValueId input : graph.inputs) hints.erase(graph.values[input].source);
    for (const Value& value : graph.values) {
        if (value.weight && model.dialect->traits().hasInitNet) hints.erase(value.source);  // It may be fed.
    }
    for (const auto& [name, type] : hints)
        require(graph.findValue(name) == noValue, "--shapes has no effect on \"{}\", which is not an input of the net",
                name);
}

BoundShapeSpec boundsFrom(const Arguments& arguments, BoundShapeSpec spec) {
    return {arguments.number("max-batch", spec.maxBatchSize), arguments.number("max-seq", spec.maxSeqSize)};
}

RunOptions runOptionsFrom(const Arguments& arguments) {
    const std::string name = lowercase(arguments.text("precision", "fp32"));
    const int threads = int(std::min<int64_t>(arguments.number("threads"), 1024));
    for (const Precision precision : {Precision::Fp32, Precision::Tf32, Precision::Bf16, Precision::Fp16}) {
        if (name == toString(precision)) return {.threads = threads, .precision = precision};
    }
    throw UsageError(fmt::format("--precision is fp32, tf32, bf16 or fp16, not \"{}\"", name));
}

RunOptions runOptionsFrom(const Arguments& arguments, const Schedule& schedule) {
    const RunOptions options = runOptionsFrom(arguments);
    if (const Refusal refusal = precisionRefusal(schedule, options.precision))
        throw UsageError("--precision: " + *refusal);
    return options;
}

}  // namespace kerf
