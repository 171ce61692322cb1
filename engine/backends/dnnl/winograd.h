#pragma once

#include "engine/backends/dnnl/epilogue.h"

namespace kerf::onednn {

/// Adds a 3x3 convolution by Winograd's algorithm, if it is one that gains by that. The library has this only for
/// blocked layouts, and not at all from version 3 on; here it does the products between transforms of our own.
bool addWinograd(Compiler& compiler, Epilogue& epilogue, const Tensor& weight);

}  // namespace kerf::onednn
