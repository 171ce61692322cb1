#include "engine/api/inputs.h"

#include <set>

#include "engine/api/model_io.h"
#include "engine/base/text.h"
#include "engine/ir/dialect.h"
#include "engine/runtime/npy.h"
#include "engine/runtime/sample_inputs.h"

namespace kerf {

GivenShapes GivenShapes::load(const Path& file) { return {loadShapes(file), true}; }

ShapeHints GivenShapes::with(const NamedTensors& inputs) const {
    ShapeHints all = hintsFrom(inputs);
    for (const auto& [name, type] : hints) {
        const TensorType& kept = all.emplace(name, type).first->second;
        const auto fits = [](const Dim& hint, const Dim& size) { return !hint.isConstant() || hint == size; };
        if (isListing || (std::ranges::equal(type.shape, kept.shape, fits) &&
                          (type.dtype == DType::Unknown || type.dtype == kept.dtype)))
            continue;
        fail("the given shapes have {}, but the given input is {}", toString(ShapeHints{{name, type}}), kept);
    }
    return all;
}

void GivenShapes::requireInputsOf(const Model& model) const {
    if (isListing || hints.empty()) return;
    const Graph& graph = *model.graph;
    ShapeHints others = hints;
    for (const ValueId input : graph.inputs) others.erase(graph.values[input].source);
    for (const Value& value : graph.values) {
        if (value.weight && model.dialect->traits().hasInitNet) others.erase(value.source);
    }
    for (const auto& [name, type] : others)
        require(graph.findValue(name) == noValue, "a shape has no effect on \"{}\", which is not an input of the net",
                name);
}

std::vector<NamedTensors> readSamples(const Path& folder) {
    std::set<Path> folders;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
        if (entry.is_directory(ignored)) folders.insert(entry.path());
        if (lowercase(entry.path().extension().string()) == ".npy") return {readTensorFolder(folder)};
    }
    if (folders.empty()) folders.insert(folder);
    std::vector<NamedTensors> samples;
    for (const Path& path : folders) samples.push_back(readTensorFolder(path));
    return samples;
}

GraphPtr withFedWeightsAsInputs(const GraphPtr& graph, const NamedTensors& fed) {
    std::vector<ValueId> inputs = graph->inputs;
    for (ValueId id{0}; id < std::ssize(graph->values); id = ValueId(id + 1)) {
        const Value& value = graph->values[id];
        if (value.weight && fed.contains(value.source) && std::ranges::count(inputs, id) == 0) inputs.push_back(id);
    }
    if (inputs == graph->inputs) return graph;
    const auto copy = std::make_shared<Graph>(*graph);
    copy->inputs = std::move(inputs);
    return copy;
}

Model withSamplesFed(Model model, const GivenShapes& shapes, std::span<const NamedTensors> samples) {
    shapes.requireInputsOf(model);
    for (const NamedTensors& sample : samples) {
        shapes.with(sample);
        const GraphPtr fed = withFedWeightsAsInputs(model.graph, sample);
        if (fed != model.graph && !model.dialect->traits().hasInitNet)
            fail("a given input has no effect on \"{}\", which is a weight", fed->values[fed->inputs.back()].source);
        model.graph = fed;
    }
    return model;
}

bool declaresInputTypes(const Graph& graph) {
    return std::ranges::all_of(graph.inputs, [&](ValueId input) { return graph.values[input].declared.has_value(); });
}

}  // namespace kerf
