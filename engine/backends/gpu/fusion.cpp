#include "engine/backends/gpu/fusion.h"

#include <ranges>

#include "engine/ir/ops/elementwise.h"

namespace kerf::gpu {

std::unordered_set<SlotId> fusableSlots(const UseDef& index, std::span<const InstructionId> instructions) {
    std::unordered_set<SlotId> fusable;
    // The last instruction of the elementwise kernel that each is in. Going backwards, readers find theirs first.
    std::unordered_map<InstructionId, InstructionId> kernelOf;
    for (const InstructionId id : std::views::reverse(instructions)) {
        const Instruction& instruction = index.program().instructions[id];
        const SlotId slot = instruction.outputs[0];
        const std::span<const InstructionId> readers = index.readers(slot);
        const InstructionId kernel = index.isResult(slot) || readers.empty() ? noInstruction : kernelOf.at(readers[0]);
        const auto isInKernel = [&](InstructionId reader) { return kernelOf.at(reader) == kernel; };
        const bool joinsKernel = kernel != noInstruction && std::ranges::all_of(readers, isInKernel);
        if (joinsKernel || index.soleReader(slot) != noInstruction) fusable.insert(slot);
        const bool isElementwise = instruction.op.is<Elementwise>() || instruction.op.is<Cast>();
        kernelOf[id] = !isElementwise ? noInstruction : joinsKernel ? kernel : id;
    }
    return fusable;
}

}  // namespace kerf::gpu
