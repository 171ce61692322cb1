#pragma once

#include "engine/runtime/instruction_device.h"
#include "engine/runtime/trace.h"

namespace kerf {

/// A trace, compiled: segments on devices, with guards and dynamic ops on the host between them.
class RunPlan {
public:
    /// `scratch` is given for a subgraph of a larger net. The plan then holds no tensor of its own between runs.
    RunPlan(Trace& trace, const Executor::Setup& setup, ScratchPool* scratch);

    /// Whether the inputs have the types that it was traced for.
    bool accepts(Inputs inputs) const;
    /// Throws GuardFailed where the data takes another path than the trace did.
    Tensors run(Inputs inputs, std::vector<TimedStep>* steps, const Progress& progress);

private:
    struct Operands {
        std::vector<int> positions;  ///< In m_tensors.
        Tensors tensors;

        void refresh(const Tensors& all);
    };
    struct Part {
        std::unique_ptr<CompiledSegment> compiled;
        Operands inputs;
        Operands outputs;
        std::vector<TimedStep> steps;
    };

    void placeTensors(const Trace& trace, const std::vector<Segment>& segments);
    void releaseOperands();

    ScratchPool* m_scratch;
    /// Every tensor that passes between parts. Arguments and results change with each run; the rest share an arena.
    Tensors m_tensors;
    std::vector<int> m_arguments;  ///< -1 where a default stands in.
    std::vector<int> m_results;
    std::vector<bool> m_isFresh;  ///< For each result: a part makes it, in a new tensor each run.
    std::vector<Part> m_parts;
};

}  // namespace kerf
