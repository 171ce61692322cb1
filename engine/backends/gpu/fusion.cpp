#include "engine/backends/gpu/fusion.h"

#include <algorithm>

#include "engine/ir/ops/elementwise.h"

namespace kerf::gpu {

Readers::Readers(const Program& program, const Segment& segment) {
    for (const SlotId slot : segment.outputs) m_uses[slot].isOutput = true;

    // Going backwards, an instruction's readers have found their kernels by the time that it looks for its own.
    std::unordered_map<InstructionId, InstructionId> kernelOf;
    for (auto id = segment.instructions.rbegin(); id != segment.instructions.rend(); ++id) {
        const Instruction& instruction = program.instructions[*id];
        Use& use = m_uses[instruction.outputs[0]];
        if (!use.isOutput && !use.readers.empty()) {
            const InstructionId kernel = kernelOf[use.readers[0]];
            const auto isInKernel = [&](InstructionId reader) { return kernelOf[reader] == kernel; };
            if (std::ranges::all_of(use.readers, isInKernel)) use.kernel = kernel;
        }
        const bool isElementwise = instruction.op.is<Elementwise>() || instruction.op.is<Cast>();
        kernelOf[*id] = !isElementwise ? noInstruction : use.kernel == noInstruction ? *id : use.kernel;
        for (const SlotId input : instruction.inputs) {
            std::vector<InstructionId>& readers = m_uses[input].readers;
            if (readers.empty() || readers.back() != *id) readers.push_back(*id);
        }
    }
}

InstructionId Readers::only(SlotId slot) const {
    const Use& use = of(slot);
    return !use.isOutput && use.readers.size() == 1 ? use.readers[0] : noInstruction;
}

}  // namespace kerf::gpu
