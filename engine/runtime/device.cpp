#include "engine/runtime/device.h"

#include "engine/ir/ops/sources.h"
#include "engine/ir/shapes/shape_inference.h"

namespace kerf {

std::string_view toString(Precision precision) {
    constexpr std::array<std::string_view, 4> names = {"fp32", "tf32", "bf16", "fp16"};
    return names[size_t(precision)];
}

Refusal refusalOf(const Device& device, const Shapes& shapes, NodeId node) {
    if (device.name() == "cpu") return {};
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

}  // namespace kerf
