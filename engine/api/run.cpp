#include "engine/api/run.h"

#include "engine/api/lookup.h"
#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/runtime/scope.h"

namespace kerf {
namespace {

/// Every value that an op makes. A further output that nothing reads may be one that Kerf does not compute.
std::vector<ValueId> valuesToKeep(const Shapes& shapes, double maxBytes) {
    const Readers readers(*shapes.graph);
    std::vector<ValueId> values;
    Estimator estimator(shapes.assumedSizes);
    double bytes = 0;
    for (const Node& node : shapes.graph->nodes) {
        for (const ValueId value : node.outputs) {
            if (value == noValue) continue;
            const TensorType* type = shapes.type(value);
            if (!type && readers.of(value).empty() && !readers.isOutput(value)) continue;
            if (type) bytes += estimator.bytes(*type).value;
            values.push_back(value);
        }
    }
    require(bytes <= maxBytes, "Keeping every value would take {}, and the limit is {}. Give smaller input shapes.",
            formatBytes(bytes), formatBytes(maxBytes));
    return values;
}

/// Null for a tensor that is no scope.
const WorkspaceStack* stackIn(const Tensor& tensor) {
    try {
        return tensor.dtype() == DType::Handle ? &scopeIn(tensor).stack : nullptr;
    } catch (const Error&) {
        return nullptr;
    }
}

}  // namespace

RunResult runOnce(const Snapshot& snapshot, const RunRequest& request, const Progress& progress) {
    const PreparedRun run = prepareRun(snapshot, request.settings, progress);
    const Graph& graph = *run.graph;
    std::map<std::string, ValueId> named;
    for (const std::string& name : request.tensors) named[name] = tensorNamed(graph, name);
    for (const ValueId output : graph.outputs) named[graph.values[output].source] = output;
    const bool keepsAll = request.givesAll || request.keepsAll;
    Executor::Setup setup{.schedule = run.schedule, .options = request.settings.options, .progress = progress};
    if (keepsAll) setup.fetch = valuesToKeep(*run.shapes, request.maxBytes);
    for (const auto& [name, value] : named) setup.fetch.push_back(value);
    require(!setup.fetch.empty(), "the net has no outputs; name the tensors to give");

    RunResult result{.graph = snapshot.model.graph, .inputs = run.inputs, .notes = run.notes};
    result.values.resize(graph.values.size());
    std::vector<bool> isSummarized(graph.values.size());
    const bool isFull = request.summaries == RunRequest::Summaries::Full;
    const auto observe = [&](ValueId id, const Tensor& tensor) {
        if (request.summaries == RunRequest::Summaries::None || !tensor || isSummarized[id]) return;
        isSummarized[id] = true;
        const std::string& name = graph.values[id].name;
        result.summaries.emplace_back(summarize(name, tensor, isFull, progress)).value = id;
        for (const ScopeBlob& blob : isFull ? blobsInScope(tensor) : std::vector<ScopeBlob>())
            result.summaries.push_back(summarize(name + ", " + blob.label, blob.tensor, true, progress));
    };
    if (request.summaries != RunRequest::Summaries::None && !keepsAll) setup.observer.onTensor = observe;

    Executor executor(run.graph, setup);
    const Tensors arguments = executor.inputsFrom(Workspace(run.inputs));
    for (size_t i = 0; i < graph.inputs.size(); ++i)
        observe(graph.inputs[i], result.values[graph.inputs[i]] = arguments[i]);
    const Tensors fetched = executor.run(arguments);
    for (size_t i = 0; i < fetched.size(); ++i) {
        const Value& value = graph.values[setup.fetch[i]];
        observe(setup.fetch[i], result.values[setup.fetch[i]] = fetched[i]);
        if (request.givesAll && value.producer != noNode && elementSize(fetched[i].dtype()) > 0)
            result.outputs[value.name] = fetched[i];
    }
    for (const auto& [name, value] : named) result.outputs[name] = result.values[value];
    return result;
}

Json toJson(const RunResult& result) {
    Json json = result.summaries.empty() ? Json() : toJson(result.summaries);
    Json& outputs = json["outputs"] = Json::object();
    for (const auto& [name, tensor] : result.outputs)
        outputs[name] = {{"type", toString(tensor.dtype())}, {"dims", tensor.dims()}};
    return json;
}

std::vector<ScopeBlob> blobsInScope(const Tensor& handle) {
    constexpr size_t maxBlobs = 5000;
    std::vector<ScopeBlob> blobs;
    std::vector<ScopeBlob> scopes{{"Iteration ", handle}};
    std::set<const std::byte*> seen;
    for (size_t next = 0; next < scopes.size(); ++next) {
        const ScopeBlob scope = scopes[next];
        const WorkspaceStack* stack = stackIn(scope.tensor);
        if (!stack || !seen.insert(scope.tensor.raw()).second) continue;
        for (size_t depth = 0; depth < stack->deepest() && blobs.size() < maxBlobs; ++depth) {
            for (const auto& [name, tensor] : stack->at(depth).localBlobs()) {
                const std::string label = fmt::format("{}{}: {}", scope.label, depth, name);
                if (tensor.dtype() == DType::Handle) {
                    scopes.push_back({label + ", iteration ", tensor});
                } else {
                    blobs.push_back({label, tensor});
                }
            }
        }
    }
    return blobs;
}

}  // namespace kerf
