#pragma once

#include <functional>
#include <unordered_map>

#include "engine/ir/lowering/program.h"

/// A step function (Floor, Ceil, Round, a comparison, a Cast to integers) turns a change in the last bit of a float
/// into a change of a whole step. So what feeds one must be rounded as the net says.
namespace kerf {

enum class StepReach {
    None,
    /// Only through a layer, whose sums each runtime adds in an order of its own.
    PastLayer,
    Direct,
};

/// By SlotId, for a traced program. The Round inside a quantization counts here, as a device must give its exact
/// result. `feedingSteps` are taken to reach a step function outside the program.
std::vector<StepReach> stepReachOfSlots(const Program& program, std::span<const InstructionId> instructions,
                                        std::span<const SlotId> feedingSteps = {});

/// The same for the values of a net, whose nodes may have no known shapes, and so no instructions.
class StepFinder {
public:
    using TypeOf = std::function<const TensorType*(ValueId)>;

    /// By ValueId. `ofOutputs` is the reach of the net's outputs, and `typeOf` gives null where a type is unknown.
    std::vector<StepReach> reachIn(const Graph& graph, StepReach ofOutputs, const TypeOf& typeOf);
    /// The reach of all that the node reads, and of the outputs of its nested nets.
    StepReach reachBefore(const Node& node, const std::vector<StepReach>& reach, const TypeOf& typeOf);

private:
    bool holdsStep(const Node& node, const TypeOf& typeOf);

    std::unordered_map<const Graph*, bool> m_nestedHoldsStep;
};

/// Whether IEEE 754 leaves no doubt about the instruction's result, so that every runtime gives the same bits.
bool isExact(const Program& program, const Instruction& instruction);

}  // namespace kerf
