#include "engine/ir/ops/indexing.h"

#include <cmath>
#include <utility>

#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/wrapping.h"
#include "engine/ir/ops/movement.h"

namespace kerf {
namespace {

/// `walked` is the shape of what is read from or written to `data`.
void checkIndexing(const TensorType& data, const TensorType& indices, const Shape& walked, int axis) {
    require(isInteger(indices.dtype), "indices must be integers, not {}", indices.dtype);
    require(axis >= 0 && axis < data.rank(), "axis {} is out of range for {}", axis, data);
    require(indices.rank() == data.rank() && walked.size() == data.rank(), "indices {} and data {} differ in rank",
            indices, data);
    for (int i = 0; i < data.rank(); ++i) {
        require(i == axis || !isLess(data.shape[i], walked[i]).value_or(false), "{} reaches outside data {}",
                toString(walked), data);
        require(indices.shape[i] == 1 || mayEqual(indices.shape[i], walked[i]), "indices {} do not fit updates {}",
                indices, toString(walked));
    }
}

/// Calls visit(position in a tensor of `walked` dims, the position in `data` that its index names), in order.
template <class Visit>
void forEachIndexed(const Tensor& data, const Tensor& indexTensor, const Ints& walked, int axis, const Visit& visit) {
    const Tensor wide = indexTensor.cast(DType::Int64);
    const int64_t* indices = wide.data<int64_t>();
    const Ints indexStrides = broadcastStrides(wide.dims(), walked);
    Ints dataStrides = rowMajorStrides(data.dims());
    const int64_t axisStride = std::exchange(dataStrides[axis], 0);
    const int64_t size = data.dim(axis);
    const int64_t width = walked.back();
    const int64_t count = product(walked);
    for (int64_t start = 0; start < count; start += width) {
        int64_t indexBase = 0;
        int64_t dataBase = 0;
        int64_t rest = start / width;
        for (int i = data.rank() - 2; i >= 0; rest /= walked[i--]) {
            indexBase += rest % walked[i] * indexStrides[i];
            dataBase += rest % walked[i] * dataStrides[i];
        }
        for (int64_t i = 0; i < width; ++i) {
            const int64_t index = indices[indexBase + i * indexStrides.back()];
            if (index < -size || index >= size) fail("index {} is out of range for a dim of {}", index, size);
            visit(start + i, dataBase + i * dataStrides.back() + (index < 0 ? index + size : index) * axisStride);
        }
    }
}

template <class T>
T combined(Scatter::Combine combine, T old, T update) {
    switch (combine) {
    case Scatter::Combine::Add: return wrappingSum(old, update);
    case Scatter::Combine::Multiply: return wrappingProduct(old, update);
    case Scatter::Combine::Max: return std::isnan(update) ? update : std::max(old, update);
    case Scatter::Combine::Min: return std::isnan(update) ? update : std::min(old, update);
    default: return update;
    }
}

}  // namespace

TensorType GatherElements::infer(TypeSpan inputs) const {
    checkIndexing(inputs[0], inputs[1], inputs[1].shape, axis);
    return inputs[0].withShape(inputs[1].shape);
}

void GatherElements::run(Inputs inputs, Outputs outputs) const {
    forElementSize(inputs[0].dtype(), [&]<class T>(T) {
        const T* data = inputs[0].data<T>();
        T* out = outputs[0].data<T>();
        forEachIndexed(inputs[0], inputs[1], inputs[1].dims(), axis, [&](int64_t i, int64_t at) { out[i] = data[at]; });
    });
}

TensorType Scatter::infer(TypeSpan inputs) const {
    checkIndexing(inputs[0], inputs[1], inputs[2].shape, axis);
    require(inputs[0].dtype == inputs[2].dtype, "data {} and updates {} differ in type", inputs[0], inputs[2]);
    return inputs[0];
}

void Scatter::run(Inputs inputs, Outputs outputs) const {
    const auto walk = [&](const auto& visit) { forEachIndexed(inputs[0], inputs[1], inputs[2].dims(), axis, visit); };
    if (combine == Combine::Replace) {
        outputs[0].assign(inputs[0]);
        forElementSize(inputs[0].dtype(), [&]<class T>(T) {
            const T* updates = inputs[2].data<T>();
            T* out = outputs[0].data<T>();
            walk([&](int64_t i, int64_t at) { out[at] = updates[i]; });
        });
        return;
    }
    computeOrdered(outputs[0], [&]<class T>(T* out) {
        convertElements(inputs[0].raw(), inputs[0].dtype(), out, dtypeOf<T>(), inputs[0].size());
        const Tensor wide = inputs[2].cast(dtypeOf<T>());
        const T* updates = wide.data<T>();
        walk([&](int64_t i, int64_t at) { out[at] = combined(combine, out[at], updates[i]); });
    });
}

TensorType NonZero::infer(TypeSpan inputs, Symbols& symbols) const {
    return {DType::Int64, {inputs[0].rank(), symbols.fresh(inputs[0].elements().bound())}};
}

Tensors NonZero::evaluate(Inputs inputs) const {
    const Tensor mask = inputs[0].cast(DType::Bool);
    const std::span<const uint8_t> isSet = mask.span<uint8_t>();
    const int64_t count = mask.size() - std::ranges::count(isSet, 0);
    const Tensor result(DType::Int64, {mask.rank(), count});
    auto* out = result.data<int64_t>();
    for (int64_t position = 0, found = 0; position < mask.size(); ++position) {
        if (isSet[position] == 0) continue;
        int64_t rest = position;
        for (int axis = mask.rank() - 1; axis >= 0; rest /= mask.dim(axis--)) {
            out[axis * count + found] = rest % mask.dim(axis);
        }
        ++found;
    }
    return {result};
}

}  // namespace kerf
