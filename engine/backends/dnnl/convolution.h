#pragma once

#include "engine/backends/dnnl/epilogue.h"
#include "engine/ir/ops/conv.h"

namespace kerf::onednn {

struct Convolution {
    Conv op;
    Tensor weight;
    Tensor bias;
};

/// oneDNN's direct convolution. `makeResult` is called only once a kernel is found.
bool addDirect(Compiler& compiler, Epilogue& epilogue, const Convolution& conv,
               const std::function<TensorBuffer()>& makeResult);
bool addTransposed(Compiler& compiler, Epilogue& epilogue, const Tensor& weight);

}  // namespace kerf::onednn
