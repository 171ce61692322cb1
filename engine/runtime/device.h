#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/base/progress.h"
#include "engine/base/stopwatch.h"
#include "engine/ir/lowering/program.h"
#include "engine/runtime/device_traits.h"

namespace kerf {

class ScratchPool;
struct Shapes;

struct RunOptions {
    int threads = 0;  ///< 0 means one for each core.
    Precision precision = Precision::Fp32;
};

/// Why a device does not take an op, in the user's terms: "oneDNN has no kernel for int64 elements".
using Refusal = std::optional<std::string>;

/// One timed unit of a run, in terms of canonical instructions.
struct Step {
    enum class Kind { Compute, Copy, Layout };
    Kind kind = Kind::Compute;
    std::string label{};  ///< "Conv+Add+Relu", "to device"
    /// The instructions that it carries out. A copy or layout change names the one that it serves.
    std::vector<InstructionId> instructions{};
    int64_t bytes = 0;  ///< Moved by a copy or layout change.
};

/// A step of a timed run, in terms of the user's nodes.
struct TimedStep {
    Step::Kind kind = Step::Kind::Compute;
    std::string label;
    std::string device;
    /// The nodes that it served, each with its share of the time by estimated cost. Shares add up to 1.
    std::vector<std::pair<NodeId, double>> nodes;
    int64_t bytes = 0;
    Milliseconds time{};
};

/// Nodes of the user's net that one device runs as a unit.
struct Subgraph {
    /// A net of its own, with the nodes' names, attributes and weights. Its inputs and outputs declare the types that
    /// shape inference found for this run. Of any other input, Value::declaredDType is known.
    GraphPtr graph;
    /// Working memory that it may share with the other subgraphs of the run. It outlives the compiled subgraph.
    ScratchPool* scratch = nullptr;
};

class CompiledSubgraph {
public:
    virtual ~CompiledSubgraph() = default;
    /// Takes a host tensor for each input of the subgraph, and gives one for each output, which the caller may keep.
    /// `steps`, if given, is empty. It gets the time of each step, with the subgraph's own NodeIds; where it stays
    /// empty, the executor times the subgraph as one step. An OpError names a node of the subgraph.
    virtual Tensors run(Inputs inputs, std::vector<TimedStep>* steps) = 0;
};

/// Runs nodes of the user's net, which may be ops that Kerf does not know. Any thread may call it.
class Device {
public:
    virtual ~Device() = default;
    /// As the user names it: "cpu", "dnnl", "cuda:1".
    virtual std::string name() const = 0;
    /// By default, what its backend says of that name.
    virtual DeviceTraits traits() const;
    /// By NodeId, why it does not take each node of `shapes.graph`. Dims may be symbolic, and types unknown.
    virtual std::vector<Refusal> refusals(const Shapes& shapes) const = 0;
    /// Takes any nodes that refusals() accepted.
    virtual std::unique_ptr<CompiledSubgraph> compileSubgraph(const Subgraph& subgraph, const RunOptions& options,
                                                              const Progress& progress) const = 0;

    /// Throws an Error if its traits lack the precision. The reference stands in at any.
    void requirePrecision(Precision precision) const;
};

using DevicePtr = std::shared_ptr<const Device>;

}  // namespace kerf
