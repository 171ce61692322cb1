#include "engine/runtime/executor.h"

#include "engine/base/parallel.h"
#include "engine/base/running_job.h"
#include "engine/ir/graph/missing_weight.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/runtime/host/cpu_device.h"
#include "engine/runtime/nested_times.h"
#include "engine/runtime/split_run.h"
#include "engine/runtime/trace.h"
#include "engine/runtime/traced_run.h"

namespace kerf {
namespace {

/// By ValueId: it is one of `values`, or they depend on it.
std::vector<bool> valuesFeeding(const Graph& graph, std::span<const ValueId> values) {
    std::vector<bool> feeds(graph.values.size());
    for (const ValueId value : values) feeds[value] = true;
    for (const NodeId node : nodesFeeding(graph, values)) {
        for (const ValueId value : graph.nodes[node].reads()) feeds[value] = true;
    }
    return feeds;
}

}  // namespace

Schedule scheduleOn(const Graph& graph, DevicePtr device) {
    Stage stage{std::move(device)};
    for (size_t node = 0; node < graph.nodes.size(); ++node) stage.nodes.push_back(NodeId(node));
    return {std::move(stage)};
}

bool isAllOnReference(const Schedule& schedule) {
    return std::ranges::all_of(schedule, [](const Stage& stage) { return stage.device->traits().isReference; });
}

Executor::Executor(GraphPtr graph, Setup setup) : m_graph(std::move(graph)), m_setup(std::move(setup)) {
    if (m_setup.schedule.empty()) m_setup.schedule = scheduleOn(*m_graph, makeCpuDevice());
    if (m_setup.fetch.empty()) m_setup.fetch = m_graph->outputs;
    TensorObserver& observer = m_setup.observer;
    if (observer.onTensor && observer.values.empty()) {
        const std::vector<bool> isRead = valuesFeeding(*m_graph, m_setup.fetch);
        for (size_t value = 0; value < isRead.size(); ++value) {
            if (isRead[value] && m_graph->values[value].producer != noNode) observer.values.push_back(ValueId(value));
        }
    }
    // One trace of the whole net lets its stages share a memory plan.
    const auto isTraced = [](const Stage& stage) { return asInstructionDevice(*stage.device) != nullptr; };
    m_run = !observer.onTensor && std::ranges::all_of(m_setup.schedule, isTraced) ? makeTracedRun(m_graph, m_setup)
                                                                                  : makeSplitRun(m_graph, m_setup);
}

Tensors Executor::run(Inputs inputs, std::vector<TimedStep>* steps) {
    if (NestedTimes* collector = steps ? nullptr : NestedTimes::current()) {
        std::vector<TimedStep> own;
        Tensors results = run(inputs, &own);
        collector->add(*m_graph, own);
        return results;
    }
    const RunningJob job(m_setup.progress);
    RunningJob::checkCancelled();
    const ThreadLimit threads(m_setup.options.threads);
    if (steps) steps->clear();
    try {
        return m_run->run(inputs, steps);
    } catch (const OpError& error) {
        if (error.origin == noNode) throw Error(error.what());
        fail("{}: {}", m_graph->describe(error.origin), error.what());
    }
}

Tensors Executor::inputsFrom(const Workspace& workspace) const {
    const Graph& graph = *m_graph;
    std::vector<ValueId> wanted = m_setup.fetch;
    std::ranges::copy(m_setup.observer.values, std::back_inserter(wanted));
    const std::vector<bool> read = valuesFeeding(graph, wanted);
    Tensors inputs;
    for (const ValueId id : argumentsOf(graph, m_setup)) {
        const Value& value = graph.values[id];
        const Tensor* tensor = workspace.find(value.source);
        const auto* weight = dynamic_cast<const MissingWeight*>(value.record.get());
        if (weight && !tensor && read[id]) throw Error(weight->message);
        require(tensor || value.weight || !read[id], "input \"{}\" is missing", value.source);
        inputs.push_back(tensor ? *tensor : Tensor());
    }
    return inputs;
}

void Executor::run(Workspace& workspace) {
    const Tensors results = run(inputsFrom(workspace));
    for (size_t i = 0; i < results.size(); ++i) workspace.set(m_graph->values[m_setup.fetch[i]].source, results[i]);
}

}  // namespace kerf
