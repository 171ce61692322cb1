#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/runtime/backend.h"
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
bool isAllOnReference(const Schedule& schedule);

/// Sees tensors as a run makes them, on any device. The executor holds only a few at a time, so its memory does not
/// grow with the length of the net. A device cannot fuse an observed tensor away, so such a run is slower.
struct TensorObserver {
    /// Called once a run for each value, in run order, on the thread that runs the net. It may keep the tensor.
    std::function<void(ValueId value, const Tensor& tensor)> onTensor{};
    /// Inputs and weights may be among them. Empty means all that ops make on the way to the results.
    std::vector<ValueId> values{};
};

/// Runs a net. The first run with given input shapes compiles it, and later ones reuse that.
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
        TensorObserver observer{};
    };

    explicit Executor(GraphPtr graph) : Executor(std::move(graph), Setup{}) {}
    Executor(GraphPtr graph, Setup setup);

    /// Takes a tensor for each of Graph::inputs and then Graph::captures, less Setup::constants. An input that has a
    /// default may be no tensor. The results are the caller's to keep. `steps`, if given, gets the time of each step.
    Tensors run(Inputs inputs, std::vector<TimedStep>* steps = nullptr);
    /// Reads the inputs from the workspace by name, and writes the results to it.
    void run(Workspace& workspace);
    /// The arguments for run(). An Error names an input that is missing.
    Tensors inputsFrom(const Workspace& workspace) const;

private:
    GraphPtr m_graph;
    Setup m_setup;
    std::unique_ptr<CompiledSubgraph> m_run;
};

}  // namespace kerf
