#pragma once

#include <functional>
#include <vector>

#include "engine/runtime/instruction_device.h"
#include "engine/runtime/memory_plan.h"

namespace kerf {

/// Steps that run on the host, with all their tensors at fixed addresses in one planned arena.
class HostPlan final : public CompiledSegment {
public:
    struct Place {
        int buffer = -1;
        int64_t offset = 0;

        Place operator+(int64_t bytes) const { return {buffer, offset + bytes}; }
        bool operator==(const Place&) const = default;
    };
    struct Operand {
        Place place;
        DType dtype;
        Ints dims;
    };
    using Kernel = std::function<void()>;

    /// Memory that lives from the first step that touches it to the last.
    Place allocate(int64_t bytes);
    Place hold(Tensor constant);
    /// Moves the `bytes` at `part` to `target`, for earlier steps too, so that they need no copying there. It can do so
    /// only for the whole of an allocation that has not yet moved.
    bool relocate(Place part, int64_t bytes, Place target);

    /// `makeKernel` is called by finish(), when addresses are known.
    void addStep(Step step, NodeId origin, std::span<const Place> touched, std::function<Kernel()> makeKernel);
    /// A step that calls the reference kernel of `op` on row-major tensors.
    void addReferenceStep(Step step, NodeId origin, Op op, std::vector<Operand> inputs, std::vector<Operand> outputs);
    /// Takes the places of the segment's inputs and outputs. Copying each kind is a step of its own.
    void finish(const Program& program, const Segment& segment, std::vector<Place> inputs, std::vector<Place> outputs);
    std::byte* address(Place place) const { return m_buffers[place.buffer].start + place.offset; }

    const std::vector<Step>& steps() const override { return m_steps; }
    void run(Inputs inputs, Outputs outputs, std::span<Milliseconds> times) override;

private:
    struct Buffer {
        Lifetime life;
        Tensor constant{};
        std::byte* start = nullptr;
        Place movedTo{};
    };
    void touch(Place place, int step);

    std::vector<Buffer> m_buffers;
    std::vector<Step> m_steps;
    std::vector<NodeId> m_origins;
    std::vector<std::function<Kernel()>> m_makers;
    std::vector<Kernel> m_kernels;
    std::vector<Place> m_inputs;
    std::vector<Place> m_outputs;
    Tensor m_arena;
};

/// A tensor over memory that it does not own.
Tensor viewAt(std::byte* address, DType dtype, Ints dims);

/// A step that carries out the instructions, with a label such as "Conv+Add+Relu".
Step stepOf(const Program& program, std::vector<InstructionId> instructions);

int64_t bytesOf(const Program& program, SlotId slot);

}  // namespace kerf
