#pragma once

#include "engine/runtime/device.h"

namespace kerf {

/// Instructions of a traced program that run together on one device.
struct Segment {
    /// In order. None has constant outputs: get those with Program::evaluate() while compiling.
    std::vector<InstructionId> instructions;
    std::vector<SlotId> inputs;      ///< Not constant, and made before the segment.
    std::vector<SlotId> outputs;     ///< Made in it and needed after it.
    ScratchPool* scratch = nullptr;  ///< Where set, its working memory should come from here.
};

class CompiledSegment {
public:
    virtual ~CompiledSegment() = default;
    virtual const std::vector<Step>& steps() const = 0;
    /// Inputs and outputs are host tensors in the order of the Segment, allocated by the caller and not overlapping.
    /// `times` is empty, or has an entry for each step to fill.
    virtual void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) = 0;
};

/// Adapts a device that has kernels for canonical ops. The user's nodes are traced for it, so it sees only static
/// shapes, and any instruction that it refuses runs on the reference kernels. A shared_ptr must own it.
class InstructionDevice : public Device, public std::enable_shared_from_this<InstructionDevice> {
public:
    /// Cheap, and works on symbolic dims too. It is not asked about constants, guards or dynamic ops.
    virtual Refusal refusal(const Program& program, const Instruction& instruction) const = 0;
    /// Takes whatever refusal() accepted. The result keeps no reference to `program`.
    virtual std::unique_ptr<CompiledSegment> compile(const Program& program, const Segment& segment,
                                                     const RunOptions& options, const Progress& progress) const = 0;

    std::vector<Refusal> refusals(const Shapes& shapes) const final;
    std::unique_ptr<CompiledSubgraph> compileSubgraph(const Subgraph& subgraph, const RunOptions& options,
                                                      const Progress& progress) const final;
};

/// Null for a device that takes only whole subgraphs.
inline const InstructionDevice* asInstructionDevice(const Device& device) {
    return dynamic_cast<const InstructionDevice*>(&device);
}

}  // namespace kerf
