#pragma once

#include <optional>
#include <vector>

#include "engine/ir/lowering/program.h"

namespace kerf {

class Builder;

/// A tensor in the program being built. The default is no tensor, as for an optional input that was left out.
class Wire {
public:
    Wire() = default;
    Wire(Builder& builder, SlotId slot) : m_builder(&builder), m_slot(slot) {}

    explicit operator bool() const { return m_builder != nullptr; }
    Builder& builder() const;
    SlotId slot() const { return m_slot; }

    const TensorType& type() const;
    DType dtype() const { return type().dtype; }
    const Shape& shape() const { return type().shape; }
    int rank() const { return type().rank(); }
    /// A negative axis counts from the end; one out of range is an Error.
    const Dim& dim(int64_t axis) const { return shape()[normalizeAxis(axis, rank())]; }

    bool isConstant() const;
    /// Its elements. Shape inference knows only those of small constants. When tracing there always is an answer, and
    /// the program then holds only while that stays the same: so ask for shapes, axes and conditions, not for data.
    std::optional<Tensor> value() const;
    /// The same as integers, which in shape inference may also be expressions.
    std::optional<Contents> contents() const;

private:
    Builder* m_builder = nullptr;
    SlotId m_slot = noSlot;
};

using Wires = std::vector<Wire>;

/// Builds a Program one canonical op at a time, inferring each op's types as it goes.
class Builder {
public:
    enum class Mode {
        Inferring,  ///< Dims may be symbolic and no data is known.
        Tracing,    ///< Inputs are given, so every dim is a number and any value can be asked for.
    };

    Builder(Program& program, Mode mode) : m_program(program), m_mode(mode) {}

    Program& program() const { return m_program; }
    Symbols& symbols() { return m_symbols; }
    bool isTracing() const { return m_mode == Mode::Tracing; }
    /// The top-level node that the ops added from now on come from.
    void setOrigin(NodeId origin) { m_origin = origin; }

    /// A tensor about which nothing but its type is known.
    Wire input(TensorType type);
    Wire weight(WeightPtr weight);
    Wire constant(const Tensor& tensor);
    Wire scalar(double value, DType dtype) { return constant(Tensor::scalar(value, dtype)); }

    /// The op's first output.
    Wire add(Op op, const Wires& inputs = {});
    Wires addAll(Op op, const Wires& inputs);

private:
    friend class Wire;
    InstructionId append(Op op, const Wires& inputs);
    void traceNow(const Instruction& instruction);
    void propagateContents(const Instruction& instruction);
    std::optional<Tensor> valueOf(SlotId slot);
    std::optional<Contents> contentsOf(SlotId slot);

    Program& m_program;
    Mode m_mode;
    Symbols m_symbols;
    NodeId m_origin = noNode;
    std::vector<bool> m_guarded;
};

/// Thrown when a traced program meets data that it does not hold for. The executor then traces again.
struct GuardFailed : std::exception {};

/// Checks that its input still has the value that the program was traced with.
struct Guard {
    static constexpr std::string_view name = "Guard";
    Tensor expected;

    Types infer(TypeSpan /*inputs*/) const { return {}; }
    void run(Inputs inputs, Outputs /*outputs*/) const {
        if (inputs[0] != expected) throw GuardFailed();
    }
};

}  // namespace kerf
