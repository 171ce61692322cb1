#pragma once

#include "engine/ir/shapes/shape_inference.h"
#include "engine/runtime/device.h"

/// Every tolerance by which Kerf judges a result. Each is a relative error. Integers must be equal.
namespace kerf {

inline bool isNarrowFloat(DType type) { return isFloat(type) && elementBits(type) < 32; }

/// For one kernel against the reference kernel, relative to the largest element.
double kernelTolerance(DType type, Precision precision);

/// For a tensor of a net that computes in this type and precision. compareTensors() says how it applies.
double netTolerance(DType type, Precision precision = Precision::Fp32);
/// By ValueId: netTolerance() of the narrowest float type that is computed on the way to it.
std::vector<double> netTolerances(const Shapes& shapes, Precision precision);
/// For a net's output on a device, which computes a bfloat16 net in bfloat16 where `cpu` only stores it so.
double deviceTolerance(DType outputType, double ofNet);

/// Tensors of smaller elements count as this large: what is left of a difference that should be 0 is rounding.
constexpr double minTensorScale = 1e-6;
/// The absolute error that is always allowed in a tensor that reaches 1, since erf and tanh are accurate to a few last
/// places of 1, however small their result.
double absoluteTolerance(double tolerance);

}  // namespace kerf
