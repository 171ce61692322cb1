#include "engine/ir/patterns/step_reach.h"

#include <ranges>
#include <set>

#include "engine/ir/lowering/op_definition.h"
#include "engine/ir/ops/conv.h"
#include "engine/ir/ops/matmul.h"
#include "engine/ir/ops/movement.h"
#include "engine/ir/ops/reduce.h"
#include "engine/ir/patterns/matching.h"

namespace kerf {
namespace {

/// Of both formats. The last few take floats from which they count elements.
bool isStepFunction(const std::string& type) {
    // clang-format off
    static const std::set<std::string_view> types = {
        "Floor", "Ceil", "Round", "Sign", "Mod", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Equal",
        "LT", "LE", "GT", "GE", "EQ", "NE", "ThresholdedRelu", "Shrink", "Binarizer", "Bucketize",
        "NonZero", "OneHot", "Range",
    };
    // clang-format on
    return types.contains(type);
}

bool isStepFunction(const Instruction& instruction) {
    if (const auto* cast = instruction.op.as<Cast>()) return !isFloat(cast->to);
    using enum Fn;
    constexpr std::array steps{Floor, Ceil, Round, Sign, Mod, Fmod, Equal, Less, LessOrEqual};
    return std::ranges::any_of(steps, [&](Fn fn) { return isFn(instruction, fn); });
}

bool mayBeFloat(const TensorType* type) { return !type || isFloat(type->dtype) || type->dtype == DType::Handle; }

}  // namespace

std::vector<StepReach> stepReachOfSlots(const Program& program, std::span<const InstructionId> instructions,
                                        std::span<const SlotId> feedingSteps) {
    std::vector<StepReach> reach(program.slots.size());
    for (const SlotId slot : feedingSteps) reach[slot] = StepReach::Direct;
    for (const InstructionId id : std::views::reverse(instructions)) {
        const Instruction& instruction = program.instructions[id];
        StepReach before = isStepFunction(instruction) ? StepReach::Direct : StepReach::None;
        for (const SlotId output : instruction.outputs) before = std::max(before, reach[output]);
        if (instruction.op.is<Conv>() || instruction.op.is<ConvTranspose>() || instruction.op.is<MatMul>())
            before = std::min(before, StepReach::PastLayer);
        for (const SlotId input : instruction.inputs) {
            if (isFloat(program.type(input).dtype)) reach[input] = std::max(reach[input], before);
        }
    }
    return reach;
}

bool StepFinder::holdsStep(const Node& node, const TypeOf& typeOf) {
    if (isStepFunction(node.type)) return true;
    if ((node.type == "Cast" || node.type == "CastLike") && !node.outputs.empty() && node.outputs[0] != noValue) {
        const TensorType* result = typeOf(node.outputs[0]);
        return !result || !isFloat(result->dtype);
    }
    return std::ranges::any_of(node.attributes, [&](const Attribute& attribute) {
        const GraphPtr* nested = attribute.as<GraphPtr>();
        if (!nested) return false;
        if (const auto known = m_nestedHoldsStep.find(nested->get()); known != m_nestedHoldsStep.end())
            return known->second;
        const TypeOf unknown = [](ValueId) { return nullptr; };
        const bool holds =
            std::ranges::any_of((*nested)->nodes, [&](const Node& inner) { return holdsStep(inner, unknown); });
        return m_nestedHoldsStep[nested->get()] = holds;
    });
}

StepReach StepFinder::reachBefore(const Node& node, const std::vector<StepReach>& reach, const TypeOf& typeOf) {
    if (holdsStep(node, typeOf)) return StepReach::Direct;
    StepReach after = StepReach::None;
    for (const ValueId output : node.outputs) after = output == noValue ? after : std::max(after, reach[output]);
    return node.row && node.row->kind == OpKind::Layer ? std::min(after, StepReach::PastLayer) : after;
}

std::vector<StepReach> StepFinder::reachIn(const Graph& graph, StepReach ofOutputs, const TypeOf& typeOf) {
    std::vector<StepReach> reach(graph.values.size());
    const auto raise = [&](ValueId value, StepReach to) {
        if (value != noValue && mayBeFloat(typeOf(value))) reach[value] = std::max(reach[value], to);
    };
    for (const ValueId output : graph.outputs) raise(output, ofOutputs);
    for (const Node& node : std::views::reverse(graph.nodes)) {
        // Their scales decide the size of the result.
        if (node.type == "Resize" || node.type == "Upsample") {
            for (const ValueId input : node.inputs | std::views::drop(1)) raise(input, StepReach::Direct);
        }
        const StepReach before = reachBefore(node, reach, typeOf);
        if (before == StepReach::None) continue;
        for (const ValueId value : node.reads()) raise(value, before);
    }
    return reach;
}

bool isExact(const Program& program, const Instruction& instruction) {
    const auto holdsFloats = [&](SlotId slot) { return isFloat(program.type(slot).dtype); };
    const Op& op = instruction.op;
    if (std::ranges::none_of(instruction.inputs, holdsFloats) || std::ranges::none_of(instruction.outputs, holdsFloats))
        return true;
    if (const auto* reduce = op.as<Reduce>())
        return reduce->kind == Reduce::Kind::Max || reduce->kind == Reduce::Kind::Min;
    if (const auto* elementwise = op.as<Elementwise>()) {
        using enum Fn;
        constexpr std::array exact{Neg, Abs, Sign, Floor, Ceil, Round, Sqrt, Relu,  Add,
                                   Sub, Mul, Div,  Mod,   Fmod, Min,   Max,  PRelu, Where};
        return std::ranges::count(exact, elementwise->fn) > 0;
    }
    return op.traits().movesInputs != 0 || op.is<Cast>() || op.is<Pad>();
}

}  // namespace kerf
