#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// Input: the lengths of segments that lie end to end, and add up to `count`. Gives the int64 segment of each element.
struct SegmentIds {
    static constexpr std::string_view name = "SegmentIds";
    Dim count;

    TensorType infer(TypeSpan inputs) const {
        require(inputs[0].rank() == 1 && isInteger(inputs[0].dtype), "lengths must be a vector of integers, not {}",
                inputs[0]);
        return {DType::Int64, {count}};
    }
    void run(Inputs inputs, Outputs outputs) const {
        std::span<int64_t> rest = outputs[0].span<int64_t>();
        int64_t segment = 0;
        for (const int64_t length : inputs[0].toInts()) {
            require(length >= 0 && length <= std::ssize(rest),
                    "the lengths must not be negative, and must add up to {}", count);
            std::ranges::fill(rest.first(length), segment++);
            rest = rest.subspan(length);
        }
        require(rest.empty(), "the lengths add up to {}, not {}", count - std::ssize(rest), count);
    }
};

}  // namespace kerf
