#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "engine/ir/graph/graph.h"
#include "engine/ir/ops/op.h"

namespace kerf {

enum SlotId : int32_t { noSlot = -1 };
enum InstructionId : int32_t { noInstruction = -1 };

/// A tensor in a Program.
struct Slot {
    TensorType type;
    InstructionId producer = noInstruction;
    /// It follows from weights and fixed shapes alone, so Program::evaluate() gives it without any input.
    bool constant = false;
    /// It follows from weights and shapes alone, so it is constant once the input shapes are fixed.
    bool followsFromShapes = false;
    /// It is constant, and so is little work, and no large weight is read for it.
    bool isSmallConstant = false;
    WeightPtr weight{};
    /// Its elements, where they are sizes that depend on symbols.
    std::optional<Contents> contents{};
};

struct Instruction {
    Op op;
    std::vector<SlotId> inputs{};
    std::vector<SlotId> outputs{};
    NodeId origin = noNode;  ///< The top-level node that it came from.
};

/// A net as canonical ops, in an order in which they can run. Shape inference makes one with symbolic dims. The
/// executor makes one for each set of input shapes, in which every dim is a number, and devices compile that.
class Program {
public:
    /// A deque, so that references to types stay valid while rows add ops.
    std::deque<Slot> slots;
    std::vector<Instruction> instructions;

    SlotId addSlot(Slot slot);
    SlotId addConstant(const Tensor& tensor);
    /// Infers the outputs and gives them slots.
    const Instruction& addInstruction(Op op, std::vector<SlotId> inputs, NodeId origin, Symbols& symbols);

    const TensorType& type(SlotId slot) const { return slots[slot].type; }
    Ints dims(SlotId slot) const { return toInts(type(slot).shape); }
    Types types(std::span<const SlotId> list) const;
    /// Null for inputs and weights.
    const Instruction* producer(SlotId slot) const;
    Dim flops(const Instruction& instruction) const;

    /// Works out a slot with reference kernels, and remembers it. It must be constant or follow from setValue() calls.
    /// Not safe from two threads at once.
    Tensor evaluate(SlotId slot) const;
    void setValue(SlotId slot, Tensor value) const;
    /// Frees all that evaluate() and setValue() remember.
    void forgetValues() const { m_values.clear(); }

private:
    mutable std::vector<Tensor> m_values;
};

}  // namespace kerf
