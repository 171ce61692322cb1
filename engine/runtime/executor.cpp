#include "engine/runtime/executor.h"

#include <bit>
#include <list>

#include "engine/base/parallel.h"
#include "engine/base/running_job.h"
#include "engine/ir/graph/missing_weight.h"
#include "engine/ir/lowering/builder.h"
#include "engine/ir/lowering/op_error.h"
#include "engine/runtime/host/cpu_device.h"
#include "engine/runtime/nested_times.h"
#include "engine/runtime/run_plan.h"

namespace kerf {

Schedule scheduleOn(const Graph& graph, DevicePtr device) {
    Stage stage{std::move(device)};
    for (size_t node = 0; node < graph.nodes.size(); ++node) stage.nodes.push_back(NodeId(node));
    return {std::move(stage)};
}

struct Executor::State {
    /// Each plan holds its own packed weights.
    static constexpr size_t maxPlans = 4;

    GraphPtr graph;
    Setup setup;
    std::list<RunPlan> plans{};  ///< The last used comes first.
    bool stateful = false;
    int64_t missesInARow = 0;

    std::optional<Tensors> replay(Inputs inputs, std::vector<TimedStep>* steps) {
        for (auto plan = plans.begin(); plan != plans.end(); ++plan) {
            if (!plan->accepts(inputs)) continue;
            try {
                Tensors results = plan->run(inputs, steps, setup.progress);
                plans.splice(plans.begin(), plans, plan);
                missesInARow = 0;
                return results;
            } catch (const GuardFailed&) {
                if (steps) steps->clear();
            }
        }
        return std::nullopt;
    }

    /// A loop body whose shapes change at every iteration would compile plans that never run again.
    bool isWorthCompiling() {
        const bool onCpu =
            std::ranges::all_of(setup.schedule, [](const Stage& stage) { return stage.device->name() == "cpu"; });
        ++missesInARow;
        return !stateful && (!onCpu || missesInARow <= maxPlans || std::has_single_bit(uint64_t(missesInARow)));
    }

    Tensors run(Inputs inputs, std::vector<TimedStep>* steps) {
        if (std::optional<Tensors> results = replay(inputs, steps)) return std::move(*results);
        const bool compiles = isWorthCompiling();
        const Stopwatch watch;
        std::unique_ptr<Trace> trace = traceNet(*graph, setup, inputs, compiles ? nullptr : steps);
        stateful = trace->stateful;
        if (compiles && !stateful) {
            if (plans.size() == maxPlans) plans.pop_back();
            plans.emplace_front(*trace, setup);
            trace.reset();
            try {
                return plans.front().run(inputs, steps, setup.progress);
            } catch (const GuardFailed&) {
                // A device rounded otherwise than the reference kernels, and that changed a shape or a branch.
                plans.pop_front();
                if (steps) steps->clear();
                trace = traceNet(*graph, setup, inputs, steps);
            }
        }
        Tensors results;
        for (const SlotId slot : trace->results) results.push_back(trace->program.evaluate(slot));
        if (steps && steps->empty()) steps->push_back({.label = "Trace", .device = "cpu", .time = watch.elapsed()});
        return results;
    }
};

Executor::Executor(GraphPtr graph, Setup setup) : m_state(new State{std::move(graph), std::move(setup)}) {
    if (m_state->setup.schedule.empty()) m_state->setup.schedule = scheduleOn(*m_state->graph, makeCpuDevice());
    if (m_state->setup.fetch.empty()) m_state->setup.fetch = m_state->graph->outputs;
}

Executor::~Executor() = default;

Tensors Executor::run(Inputs inputs, std::vector<TimedStep>* steps) {
    if (NestedTimes* collector = steps ? nullptr : NestedTimes::current()) {
        std::vector<TimedStep> own;
        Tensors results = run(inputs, &own);
        collector->add(*m_state->graph, own);
        return results;
    }
    const RunningJob job(m_state->setup.progress);
    RunningJob::checkCancelled();
    const ThreadLimit threads(m_state->setup.options.threads);
    if (steps) steps->clear();
    try {
        return m_state->run(inputs, steps);
    } catch (const OpError& error) {
        if (error.origin == noNode) throw Error(error.what());
        fail("{}: {}", m_state->graph->describe(error.origin), error.what());
    }
}

Tensors Executor::inputsFrom(const Workspace& workspace) const {
    const Graph& graph = *m_state->graph;
    std::vector<bool> read(graph.values.size());
    for (const ValueId value : m_state->setup.fetch) read[value] = true;
    for (const NodeId node : nodesFeeding(graph, m_state->setup.fetch)) {
        for (const ValueId value : graph.nodes[node].reads()) read[value] = true;
    }
    Tensors inputs;
    for (const ValueId id : argumentsOf(graph, m_state->setup)) {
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
    for (size_t i = 0; i < results.size(); ++i)
        workspace.set(m_state->graph->values[m_state->setup.fetch[i]].source, results[i]);
}

}  // namespace kerf
