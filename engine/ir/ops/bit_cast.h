#pragma once

#include <cstring>

#include "engine/ir/ops/op.h"

namespace kerf {

/// The same bits as another type of the same width.
struct BitCast {
    static constexpr std::string_view name = "BitCast";
    DType to;

    TensorType infer(TypeSpan inputs) const {
        require(elementBits(to) == elementBits(inputs[0].dtype) && elementBits(to) == 8 * elementSize(to),
                "Kerf cannot read the bits of {} as {}", inputs[0].dtype, to);
        return inputs[0].withDType(to);
    }
    void run(Inputs inputs, Outputs outputs) const {
        std::memcpy(outputs[0].raw(), inputs[0].raw(), inputs[0].bytes());
    }
};

}  // namespace kerf
