#pragma once

#include <unordered_map>
#include <vector>

#include "engine/backends/dnnl/layout.h"
#include "engine/runtime/host/host_plan.h"

namespace kerf::onednn {

/// A slot's elements somewhere in memory.
struct TensorBuffer {
    HostPlan::Place place;
    Layout layout;
    DType dtype;  ///< The slot's own, or BFloat16 for a Float32 when that precision is asked for.
    /// The Transpose, Slice or Expand that this is a view for. It gets the time of copying the view out.
    InstructionId viewFor = noInstruction;
};

/// Knows where each slot of a segment lies, and adds the steps that bring one into another layout.
class TensorStore {
public:
    TensorStore(const Program& program, HostPlan& plan) : m_program(program), m_plan(plan) {}

    /// The slot as it was made.
    TensorBuffer find(SlotId slot);
    /// The slot in a dense form. A copy is made at most once, as a step for `reader`.
    TensorBuffer fetch(SlotId slot, Form form, DType dtype, InstructionId reader);
    TensorBuffer fetch(SlotId slot, Form form, InstructionId reader) {
        return fetch(slot, form, m_program.type(slot).dtype, reader);
    }

    /// New memory, which no slot lies in yet.
    TensorBuffer allocate(const Ints& dims, Form form, DType dtype);
    /// New memory for the slot.
    TensorBuffer make(SlotId slot, Form form, DType dtype);
    void define(SlotId slot, TensorBuffer buffer) { m_copies[slot] = {std::move(buffer)}; }
    /// Adds a step that copies between two tensors of the same dims. The target is dense, or some of the channels of a
    /// channels-last tensor. Where the types differ, both have one dense layout.
    void copy(const TensorBuffer& from, const TensorBuffer& to, InstructionId reader);
    void copy(const TensorBuffer& from, const TensorBuffer& to, Step step);

private:
    const Program& m_program;
    HostPlan& m_plan;
    std::unordered_map<SlotId, std::vector<TensorBuffer>> m_copies;
};

/// A tensor in a dense form, as the row-major array that it is stored as.
HostPlan::Operand asStored(const TensorBuffer& buffer, Form form);

/// Work below this many operations is slower on several threads than on one.
int threadsFor(double operations);

}  // namespace kerf::onednn
