#pragma once

#include "engine/base/files.h"
#include "engine/runtime/workspace.h"

namespace kerf {

Tensor readNpy(const Path& path);
/// Types that NumPy lacks are widened to one that it has.
std::string npyBytes(const Tensor& tensor);

/// A folder with one .npy file a tensor, its name percent-encoded.
NamedTensors readTensorFolder(const Path& folder);
void writeTensorFolder(const Path& folder, const NamedTensors& tensors);

}  // namespace kerf
