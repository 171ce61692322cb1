#include "engine/runtime/instruction_device.h"

#include "engine/base/running_job.h"
#include "engine/ir/ops/sources.h"
#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/traced_run.h"

namespace kerf {
namespace {

Refusal refusalOf(const InstructionDevice& device, const Shapes& shapes, NodeId node) {
    const NodeFacts& facts = shapes.nodes[node];
    if (!shapes.graph->nodes[node].row) return "Kerf does not know this op";
    // Tracing may still settle what inference could not, but the cut cannot promise that.
    if (!facts.isLowered()) return "its shapes are unknown: " + shapes.problems[facts.problem].message;
    for (const Instruction& instruction : shapes.instructionsOf(node)) {
        if (instruction.op.is<Opaque>())
            return facts.dependsOnData ? "what it does depends on the data" : instruction.op.as<Opaque>()->reason;
        if (instruction.op.isDynamic()) return "the size of its result depends on the data";
        if (instruction.op.traits().stateful) return "it keeps state on the host";
        if (instruction.outputs.empty() || shapes.program.slots[instruction.outputs[0]].followsFromShapes) continue;
        if (Refusal refusal = device.refusal(shapes.program, instruction)) return refusal;
    }
    return {};
}

}  // namespace

std::vector<Refusal> InstructionDevice::refusals(const Shapes& shapes) const {
    std::vector<Refusal> found(shapes.nodes.size());
    if (traits().isReference) return found;
    for (size_t node = 0; node < found.size(); ++node) {
        RunningJob::checkCancelled();
        found[node] = refusalOf(*this, shapes, NodeId(node));
    }
    return found;
}

std::unique_ptr<CompiledSubgraph> InstructionDevice::compileSubgraph(const Subgraph& subgraph,
                                                                     const RunOptions& options,
                                                                     const Progress& progress) const {
    const Graph& graph = *subgraph.graph;
    return makeTracedRun(subgraph.graph,
                         {.schedule = scheduleOn(graph, shared_from_this()),
                          .options = options,
                          .fetch = graph.outputs,
                          .progress = progress},
                         subgraph.scratch);
}

}  // namespace kerf
