#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/runtime/device.h"
#include "engine/runtime/workspace.h"

namespace kerf {

/// Nodes that run together on one device. Whatever it refuses runs on `cpu`.
struct Stage {
    DevicePtr device;
    std::vector<NodeId> nodes;
};
/// Every node of a net once, in an order in which they can run.
using Schedule = std::vector<Stage>;

Schedule scheduleOn(const Graph& graph, DevicePtr device);

/// A step of a timed run, in terms of the user's net.
struct TimedStep {
    Step::Kind kind = Step::Kind::Compute;
    std::string label;
    std::string device;
    /// The nodes that it served, each with its share of the time by estimated cost. Shares add up to 1.
    std::vector<std::pair<NodeId, double>> nodes;
    int64_t bytes = 0;
    Milliseconds time{};
};

/// Runs a net. The first run with given input shapes traces and compiles it; later ones reuse that plan.
/// One thread at a time may use it. Errors name the op.
class Executor {
public:
    struct Setup {
        Schedule schedule{};  ///< Empty means all on `cpu`.
        RunOptions options{};
        /// The values that a run gives. Empty means the net's outputs.
        std::vector<ValueId> fetch{};
        /// Inputs and captures that are the same on every run, and so are packed as weights. They are not passed to
        /// run().
        std::vector<std::pair<ValueId, WeightPtr>> constants{};
        Progress progress{};
    };

    explicit Executor(GraphPtr graph) : Executor(std::move(graph), Setup{}) {}
    Executor(GraphPtr graph, Setup setup);
    ~Executor();

    /// Takes a tensor for each of Graph::inputs and then Graph::captures, less Setup::constants. An input that has a
    /// default may be no tensor. The results are the caller's to keep. `steps`, if given, gets the time of each step.
    Tensors run(Inputs inputs, std::vector<TimedStep>* steps = nullptr);
    /// Reads the inputs from the workspace by name, and writes the results to it.
    void run(Workspace& workspace);
    /// The arguments for run(). An Error names an input that is missing.
    Tensors inputsFrom(const Workspace& workspace) const;

private:
    struct State;
    std::unique_ptr<State> m_state;
};

}  // namespace kerf
