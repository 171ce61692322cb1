#include "engine/runtime/traced_run.h"

#include <bit>
#include <list>

#include "engine/ir/lowering/builder.h"
#include "engine/runtime/run_plan.h"

namespace kerf {
namespace {

class TracedRun final : public CompiledSubgraph {
public:
    TracedRun(GraphPtr graph, Executor::Setup setup, ScratchPool* scratch)
        : m_graph(std::move(graph)), m_setup(std::move(setup)), m_scratch(scratch) {}

    Tensors run(Inputs inputs, std::vector<TimedStep>* steps) override {
        if (std::optional<Tensors> results = replay(inputs, steps)) return std::move(*results);
        const bool compiles = isWorthCompiling();
        const Stopwatch watch;
        std::unique_ptr<Trace> trace = traceNet(*m_graph, m_setup, inputs, compiles ? nullptr : steps);
        m_isStateful = trace->stateful;
        if (compiles && !m_isStateful) {
            if (m_plans.size() == maxPlans) m_plans.pop_back();
            m_plans.emplace_front(*trace, m_setup, m_scratch);
            trace.reset();
            try {
                return m_plans.front().run(inputs, steps, m_setup.progress);
            } catch (const GuardFailed&) {
                // A device rounded otherwise than the reference kernels, and that changed a shape or a branch.
                m_plans.pop_front();
                if (steps) steps->clear();
                trace = traceNet(*m_graph, m_setup, inputs, steps);
            }
        }
        Tensors results;
        for (const SlotId slot : trace->results) results.push_back(trace->program.evaluate(slot));
        if (steps && steps->empty())
            steps->push_back({.label = "Trace", .device = hostDevice, .time = watch.elapsed()});
        return results;
    }

private:
    /// Each plan holds its own packed weights.
    static constexpr size_t maxPlans = 4;

    std::optional<Tensors> replay(Inputs inputs, std::vector<TimedStep>* steps) {
        for (auto plan = m_plans.begin(); plan != m_plans.end(); ++plan) {
            if (!plan->accepts(inputs)) continue;
            try {
                Tensors results = plan->run(inputs, steps, m_setup.progress);
                m_plans.splice(m_plans.begin(), m_plans, plan);
                m_missesInARow = 0;
                return results;
            } catch (const GuardFailed&) {
                if (steps) steps->clear();
            }
        }
        return std::nullopt;
    }

    /// A loop body whose shapes change at every iteration would compile plans that never run again.
    bool isWorthCompiling() {
        ++m_missesInARow;
        return !m_isStateful &&
               (!m_isOnReference || m_missesInARow <= maxPlans || std::has_single_bit(uint64_t(m_missesInARow)));
    }

    const GraphPtr m_graph;
    const Executor::Setup m_setup;
    ScratchPool* m_scratch;
    const bool m_isOnReference = isAllOnReference(m_setup.schedule);
    std::list<RunPlan> m_plans;  ///< The last used comes first.
    bool m_isStateful = false;
    int64_t m_missesInARow = 0;
};

}  // namespace

std::unique_ptr<CompiledSubgraph> makeTracedRun(GraphPtr graph, Executor::Setup setup, ScratchPool* scratch) {
    return std::make_unique<TracedRun>(std::move(graph), std::move(setup), scratch);
}

}  // namespace kerf
