#pragma once

#include "engine/ir/ops/op.h"

namespace kerf::onnx {

/// Turns [n, pairs], the chance that the first class of each pair beats the second, into class probabilities
/// [n, classes]. This is the second method of Wu, Lin and Weng. It stops as early as other runtimes do, so as to give
/// their results.
struct PairwiseCoupling {
    static constexpr std::string_view name = "PairwiseCoupling";
    int64_t classes;

    TensorType infer(TypeSpan inputs) const { return inputs[0].withShape({inputs[0].shape[0], classes}); }
    void run(Inputs inputs, Outputs outputs) const;
};

}  // namespace kerf::onnx
