#pragma once

#include "engine/runtime/executor.h"

namespace kerf {

/// A net lowered for given inputs: every dim is a number, and each branch is the one that those inputs take.
struct Trace {
    Program program;
    std::vector<SlotId> inputs;  ///< For each argument; noSlot where its default stands in.
    std::vector<SlotId> results;
    std::vector<int> stageOf;  ///< By NodeId.
    /// It has effects or holds handles, so it cannot be replayed, and the trace itself is the run.
    bool stateful = false;
};

/// The type of a tensor that is fed to `input`. An Error if the net declares another element type or rank.
TensorType checkedType(const Value& input, const Tensor& tensor);

/// The values that Executor::run() takes, in order.
std::vector<ValueId> argumentsOf(const Graph& graph, const Executor::Setup& setup);

/// Traces the nodes that Setup::fetch needs. With `steps`, each node is also evaluated at once, and timed.
std::unique_ptr<Trace> traceNet(const Graph& graph, const Executor::Setup& setup, Inputs inputs,
                                std::vector<TimedStep>* steps);

}  // namespace kerf
