#pragma once

#include "engine/runtime/backend.h"

namespace kerf {

const Backend& dnnlBackend();

/// The fast CPU device: oneDNN for convolutions, products and pools, and fused kernels of our own between them.
DevicePtr makeDnnlDevice();

/// The library's version.
std::string describeDnnl();

}  // namespace kerf
