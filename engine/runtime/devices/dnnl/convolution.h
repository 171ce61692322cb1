#pragma once

#include "engine/ops/conv.h"
#include "engine/runtime/devices/dnnl/epilogue.h"

namespace kerf::onednn {

struct Convolution {
    Conv op;
    Tensor weight;
    Tensor bias;
};

/// oneDNN's direct convolution. `makeResult` is called only once a kernel is found.
bool addDirect(Compiler& compiler, Epilogue& epilogue, const Convolution& conv,
               const std::function<Held()>& makeResult);
bool addTransposed(Compiler& compiler, const Unit& unit, Epilogue& epilogue, const Tensor& weight);

}  // namespace kerf::onednn
