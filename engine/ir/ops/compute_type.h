#pragma once

#include "engine/ir/ops/op.h"

namespace kerf {

/// The type that arithmetic on `type` is done in: Float64 and UInt64 for themselves, Float32 for other floats, and else
/// Int64.
inline DType computeType(DType type) {
    return type == DType::Float64 || type == DType::UInt64 ? type : isFloat(type) ? DType::Float32 : DType::Int64;
}

/// Calls kernel(T* out), which fills `output`, and converts afterwards if the output is not made of T.
template <class T, class Kernel>
void computeAs(const Tensor& output, const Kernel& kernel) {
    const Tensor wide = output.dtype() == dtypeOf<T>() ? output : Tensor(dtypeOf<T>(), output.dims());
    kernel(wide.data<T>());
    if (wide.raw() != output.raw()) output.assign(wide);
}

/// Lets a kernel be written for float and double alone. It reads its inputs with `input.cast(dtypeOf<T>())`.
template <class Kernel>
void computeInFloats(const Tensor& output, const Kernel& kernel) {
    output.dtype() == DType::Float64 ? computeAs<double>(output, kernel) : computeAs<float>(output, kernel);
}

/// As computeInFloats(), with int64_t for integers and bools.
template <class Kernel>
void compute(const Tensor& output, const Kernel& kernel) {
    isFloat(output.dtype()) ? computeInFloats(output, kernel) : computeAs<int64_t>(output, kernel);
}

/// As compute(), for a kernel that compares or divides: uint64 then needs its own type.
template <class Kernel>
void computeOrdered(const Tensor& output, const Kernel& kernel) {
    output.dtype() == DType::UInt64 ? computeAs<uint64_t>(output, kernel) : compute(output, kernel);
}

/// Calls kernel(T{}) with an unsigned T as wide as `type`, for kernels that move elements without reading them.
template <class Kernel>
void forElementSize(DType type, const Kernel& kernel) {
    switch (elementSize(type)) {
    case 1: return kernel(uint8_t{});
    case 2: return kernel(uint16_t{});
    case 4: return kernel(uint32_t{});
    case 8: return kernel(uint64_t{});
    default: fail("Kerf cannot compute on {} tensors", type);
    }
}

/// A tensor seen as [outer, length, inner] around a run of axes.
struct AxisSplit {
    int64_t outer, length, inner;

    AxisSplit(const Ints& dims, int axis, int axisCount = 1)
        : outer(product(std::span(dims).first(axis))),
          length(product(std::span(dims).subspan(axis, axisCount))),
          inner(product(std::span(dims).subspan(axis + axisCount))) {}
};

}  // namespace kerf
