#include "engine/ir/lowering/cost_meter.h"

#include "engine/base/limits.h"
#include "engine/ir/lowering/graph_lowering.h"
#include "engine/ir/ops/elementwise.h"
#include "engine/ir/ops/indexing.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/reduce.h"

namespace kerf {
namespace {

/// It reads only part of its first input.
bool isLookup(const Instruction& instruction) {
    const Op& op = instruction.op;
    return op.is<Gather>() || op.is<GatherElements>() || op.is<Slice>() || op.is<SegmentSum>();
}

TensorType pickedBy(const Program& program, const Instruction& lookup) {
    TensorType picked = program.type(lookup.outputs[0]);
    if (lookup.op.is<SegmentSum>()) picked.shape[0] = program.type(lookup.inputs[1]).shape[0];
    return picked;
}

/// The tensors that one op's instructions read only through lookups, each with the elements that those pick. A row may
/// reshape or cast a table first.
std::unordered_map<SlotId, Estimate> pickedElements(const Program& program, std::span<const Instruction> instructions,
                                                    Estimator& estimator) {
    std::unordered_map<SlotId, Estimate> picked;
    if (std::ranges::none_of(instructions, isLookup)) return picked;
    std::unordered_map<SlotId, SlotId> sources;
    const auto sourceOf = [&](SlotId slot) { return sources.contains(slot) ? sources.at(slot) : slot; };
    std::vector<SlotId> readWhole;
    for (const Instruction& instruction : instructions) {
        std::span<const SlotId> rest = instruction.inputs;
        if (instruction.op.is<Reshape>() || instruction.op.is<Cast>()) {
            const SlotId source = sourceOf(rest[0]);
            sources[instruction.outputs[0]] = source;
            continue;
        }
        if (isLookup(instruction)) {
            picked[sourceOf(rest[0])] += estimator.elements(pickedBy(program, instruction));
            rest = rest.subspan(1);
        }
        for (const SlotId slot : rest) readWhole.push_back(sourceOf(slot));
    }
    for (const SlotId slot : readWhole) picked.erase(slot);
    return picked;
}

}  // namespace

Dim flopsInARun(const Program& program, const Instruction& instruction) {
    const bool isFree = instruction.outputs.empty() || program.slots[instruction.outputs[0]].followsFromShapes;
    return isFree ? 0 : program.flops(instruction);
}

void CostMeter::finish(GraphLowering& lowering, NodeId id, InstructionId first) {
    const Graph& graph = lowering.graph();
    const Node& node = graph.nodes[id];
    const auto inside = m_inside.extract(&node);
    const std::span<const Instruction> instructions = lowering.context().builder.program().instructions;
    m_last = inside ? inside.mapped() : measure(lowering, node, instructions.subspan(first));
    if (lowering.context().depth == 0) return;
    std::vector<Cost>& costs = m_nested[&graph];
    if (id == 0) costs.clear();
    costs.resize(graph.nodes.size(), Cost::unknown());
    costs[id] = m_last;
}

void CostMeter::addRuns(const Node& owner, const Graph& net, const Dim& times) {
    Estimate count = m_estimator.of(times);
    if (std::ranges::any_of(times.symbols(), Symbols::isFresh)) {
        // Exporters give a while loop the largest integer as its limit, which says nothing of how long it runs.
        if (count.isUnlimited || count.value >= double(limits::loopIterations)) count = {1, 1, true};
        count.least = std::min(std::max(count.least, 1.0), count.value);
    }
    m_inside[&owner] += totalOf(&net) * count;
}

void CostMeter::addBranches(const Node& owner, std::span<const Graph* const> branches) {
    Cost either = totalOf(branches.front());
    for (const Graph* branch : branches.subspan(1)) {
        const Cost other = totalOf(branch);
        either = {eitherOf(either.flops, other.flops), eitherOf(either.bytes, other.bytes)};
    }
    m_inside[&owner] += either;
}

Cost CostMeter::totalOf(const Graph* net) const {
    Cost total;
    if (const auto found = m_nested.find(net); found != m_nested.end()) {
        for (const Cost& cost : found->second) total += cost;
    }
    return total;
}

Cost CostMeter::measure(GraphLowering& lowering, const Node& node, std::span<const Instruction> instructions) {
    const Program& program = lowering.context().builder.program();
    const auto wireOf = [&](ValueId value) { return value == noValue ? Wire() : lowering.find(value); };
    const auto bytesOf = [&](const TensorType& type) {
        return isConstant(type.shape) ? Estimate{double(type.bytes().value())} : m_estimator.bytes(type);
    };
    Cost cost;
    for (const Instruction& instruction : instructions) cost.flops += m_estimator.of(flopsInARun(program, instruction));
    bool givesConstants = !node.outputs.empty();
    bool needsOnlyShapes = givesConstants;
    for (const ValueId value : node.outputs) {
        const Wire output = wireOf(value);
        if (!output) continue;
        cost.bytes += bytesOf(output.type());
        givesConstants = givesConstants && output.isConstant();
        needsOnlyShapes = needsOnlyShapes && program.slots[output.slot()].followsFromShapes;
    }
    if (givesConstants) return {};

    const std::unordered_map<SlotId, Estimate> picked = pickedElements(program, instructions, m_estimator);
    for (const ValueId value : node.inputs) {
        const Wire input = wireOf(value);
        if (!input || (needsOnlyShapes && !program.slots[input.slot()].followsFromShapes)) continue;
        const auto part = picked.find(input.slot());
        cost.bytes += part == picked.end() ? bytesOf(input.type()) : Estimator::bytes(part->second, input.dtype());
    }
    return cost;
}

}  // namespace kerf
