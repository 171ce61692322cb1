#pragma once

#include <array>
#include <vector>

#include "engine/ir/ops/elementwise.h"
#include "engine/ir/ops/kernels/strided.h"

namespace kerf {

/// Elementwise functions applied a tile at a time, so that what passes between them stays in the cache.
/// One op is a chain of one step; a device fuses many.
class Chain {
public:
    /// An operand, or the result of a step.
    using Register = int;
    static constexpr int maxRegisters = 32;

    /// Works on `size` elements in `computeType`: Float32, Float64, Int64 or UInt64.
    Chain(int64_t size, DType computeType) : m_size(size), m_computeType(computeType) {}

    /// The view has as many elements as the chain.
    Register addOperand(const StridedView& view, DType dtype);
    Register addStep(Fn fn, std::span<const Register> arguments);

    /// Takes the operands in the order in which they were added, and writes the last register as `outputType`.
    /// The output may be an operand that is read in order.
    void run(std::span<const std::byte* const> operands, std::byte* output, DType outputType) const;

private:
    struct Operand {
        StridedReader reader;
        DType dtype;
        Register target;
    };
    struct Step {
        Fn fn;
        std::array<Register, 3> arguments;
        Register target;
    };

    template <class T>
    void runRange(std::span<const std::byte* const> operands, std::byte* output, DType outputType, int64_t begin,
                  int64_t end) const;

    int64_t m_size;
    DType m_computeType;
    std::vector<Operand> m_operands;
    std::vector<Step> m_steps;
    int m_registers = 0;
    int64_t m_cost = 0;
    int64_t m_tileSize = 512;
};

/// Replaces each of `count` floats or doubles by a function of it.
template <class T>
void applyInPlace(Fn fn, T* values, int64_t count);

}  // namespace kerf
