#pragma once

#include <random>

#include "engine/ir/lowering/builder.h"
#include "engine/runtime/instruction_device.h"

namespace kerf {

/// A small program under construction, with seeded inputs and weights.
class SampleProgram {
public:
    /// Elements are uniform in [low, high).
    Wire input(const Ints& dims, DType type = DType::Float32, double low = -1, double high = 1);
    Wire input(const Tensor& value);
    Wire weight(const Ints& dims, DType type = DType::Float32, double low = -1, double high = 1);
    Builder& builder() { return m_builder; }

    /// Its inputs have their values, so evaluate() gives any slot.
    const Program& program() const { return m_program; }
    /// All that it takes to compute `outputs`.
    Segment segmentFor(const Wires& outputs) const;

private:
    Tensor draw(const Ints& dims, DType type, double low, double high);

    Program m_program;
    Builder m_builder{m_program, Builder::Mode::Inferring};
    std::vector<SlotId> m_inputs;
    std::mt19937_64 m_random;
};

struct KernelCase {
    std::string_view name;
    /// Gives the outputs to compare.
    Wires (*build)(SampleProgram&);
};

/// Between them, these reach every kernel of the GPU devices and every way of fusing them.
std::span<const KernelCase> kernelCases();

}  // namespace kerf
