#pragma once

#include <string>
#include <string_view>
#include <vector>

/// What ONNX Runtime's optimizer makes of which ops.
namespace kerf::ort {

/// The op types of which one does the main work in a kernel of this type: Conv for QLinearConv, Erf for Gelu.
std::vector<std::string> mainOpTypesOf(const std::string& kernelType);
/// Whether the kernel's first output has as many elements as that of its main op, and likewise its first input.
bool keepsOutputSize(std::string_view kernelType);
bool keepsInputSize(std::string_view kernelType);
bool isAttention(std::string_view kernelType);
/// The runtime also inserts kernels of this type, which stand for no op of the net.
bool mayBeInserted(std::string_view kernelType);
/// A standard op that is defined by other ops, which the runtime runs in its place where it has no kernel for it.
bool mayBeExpanded(std::string_view opType);

}  // namespace kerf::ort
