#include "engine/ir/ops/movement.h"

#include <cstring>

#include "engine/base/parallel.h"
#include "engine/ir/ops/compute_type.h"
#include "engine/ir/ops/kernels/strided.h"

namespace kerf {
namespace {

StridedView viewOf(const Transpose& op, const Ints& dims) {
    const Ints strides = rowMajorStrides(dims);
    StridedView view;
    for (const int64_t axis : op.perm) {
        view.dims.push_back(dims[axis]);
        view.strides.push_back(strides[axis]);
    }
    return view;
}

StridedView viewOf(const Slice& op, const Ints& dims) {
    StridedView view{toInts(op.sizes), rowMajorStrides(dims)};
    for (size_t axis = 0; axis < dims.size(); ++axis) {
        view.offset += view.dims[axis] > 0 ? op.starts[axis].value() * view.strides[axis] : 0;
        view.strides[axis] *= view.dims[axis] > 1 ? op.steps[axis] : 1;
    }
    return view;
}

StridedView viewOf(const Expand& op, const Ints& dims) {
    const Ints target = toInts(op.shape);
    return {target, broadcastStrides(dims, target)};
}

template <class T>
void copyView(const T& op, const Tensor& input, const Tensor& output) {
    StridedReader(viewOf(op, input.dims()), elementSize(input.dtype())).copyAll(input.raw(), output.raw());
}

/// The input position that a padded position shows, or -1 for the fill value.
int64_t padSource(Pad::Mode mode, int64_t position, int64_t size) {
    if (position >= 0 && position < size) return position;
    if (mode == Pad::Mode::Constant) return -1;
    require(size > 0, "an empty axis can only be padded with a constant");
    if (mode == Pad::Mode::Edge) return std::clamp<int64_t>(position, 0, size - 1);
    const int64_t period = mode == Pad::Mode::Wrap ? size : std::max<int64_t>(2 * size - 2, 1);
    const int64_t phase = (position % period + period) % period;
    return phase < size ? phase : period - phase;
}

}  // namespace

Ints broadcastStrides(const Ints& dims, const Ints& target) {
    Ints strides(target.size(), 0);
    int64_t stride = 1;
    for (size_t back = 1; back <= dims.size(); ++back) {
        const int64_t dim = dims[dims.size() - back];
        strides[target.size() - back] = dim == 1 ? 0 : stride;
        stride *= dim;
    }
    return strides;
}

TensorType Reshape::infer(TypeSpan inputs) const {
    require(mayEqual(inputs[0].elements(), product(shape)), "cannot reshape {} to {}", inputs[0].shape, shape);
    return inputs[0].withShape(shape);
}

TensorType Transpose::infer(TypeSpan inputs) const {
    const Shape& from = inputs[0].shape;
    Shape shape;
    for (const int64_t axis : perm) {
        if (axis >= 0 && axis < from.size() && std::ranges::count(perm, axis) == 1) shape.push_back(from[axis]);
    }
    require(shape.size() == from.size() && perm.size() == from.size(), "{} is no order for the axes of {}", perm, from);
    return inputs[0].withShape(shape);
}

void Transpose::run(Inputs inputs, Outputs outputs) const { copyView(*this, inputs[0], outputs[0]); }

TensorType Slice::infer(TypeSpan inputs) const {
    const Shape& from = inputs[0].shape;
    require(starts.size() == from.size() && sizes.size() == from.size() && steps.size() == from.size(),
            "a slice over {} axes does not fit {}", sizes.size(), from);
    for (size_t axis = 0; axis < from.size(); ++axis) {
        if (!sizes[axis].isConstant() || !starts[axis].isConstant() || sizes[axis] == 0) continue;
        for (const Dim& position : {starts[axis], starts[axis] + (sizes[axis] - 1) * steps[axis]}) {
            require(position.value() >= 0 && isLess(position, from[axis]) != false,
                    "position {} lies outside axis {} of {}", position, axis, from);
        }
    }
    return inputs[0].withShape(sizes);
}

void Slice::run(Inputs inputs, Outputs outputs) const { copyView(*this, inputs[0], outputs[0]); }

TensorType Expand::infer(TypeSpan inputs) const {
    const Shape& from = inputs[0].shape;
    bool fits = from.size() <= shape.size();
    for (size_t i = 0; fits && i < from.size(); ++i) {
        fits = mayEqual(from[i], 1) || mayEqual(from[i], shape[shape.size() - from.size() + i]);
    }
    require(fits, "cannot broadcast {} to {}", from, shape);
    return inputs[0].withShape(shape);
}

void Expand::run(Inputs inputs, Outputs outputs) const { copyView(*this, inputs[0], outputs[0]); }

TensorType Concat::infer(TypeSpan inputs) const {
    require(!inputs.empty(), "there is nothing to join");
    TensorType output = inputs[0];
    normalizeAxis(axis, output.rank());
    for (const TensorType& input : inputs.subspan(1)) {
        bool fits = input.rank() == output.rank() && input.dtype == output.dtype;
        for (int i = 0; fits && i < output.rank(); ++i) {
            fits = i == axis || mayEqual(input.shape[i], output.shape[i]);
            if (i != axis && input.shape[i].isConstant()) output.shape[i] = input.shape[i];
        }
        require(fits, "cannot join {} and {} along axis {}", inputs[0], input, axis);
        output.shape[axis] = output.shape[axis] + input.shape[axis];
    }
    return output;
}

void Concat::run(Inputs inputs, Outputs outputs) const {
    const int64_t rows = AxisSplit(outputs[0].dims(), axis).outer;
    const int64_t rowBytes = outputs[0].bytes() / rows;
    parallelFor(rows, rowBytes / 16, [&](int64_t begin, int64_t end) {
        std::byte* destination = outputs[0].raw();
        for (const Tensor& input : inputs) {
            const int64_t bytes = input.bytes() / rows;
            for (int64_t row = begin; row < end && bytes > 0; ++row) {
                std::memcpy(destination + row * rowBytes, input.raw() + row * bytes, bytes);
            }
            destination += bytes;
        }
    });
}

TensorType Pad::infer(TypeSpan inputs) const {
    Shape shape = inputs[0].shape;
    require(before.size() == shape.size() && after.size() == shape.size(), "pads for {} axes do not fit {}",
            before.size(), shape);
    require(inputs.size() == 2 && inputs[1].dtype == inputs[0].dtype && mayEqual(inputs[1].elements(), 1),
            "the fill value must be one {} number", inputs[0].dtype);
    for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = shape[axis] + before[axis] + after[axis];
    return inputs[0].withShape(shape);
}

void Pad::run(Inputs inputs, Outputs outputs) const {
    const Tensor& x = inputs[0];
    const Tensor& y = outputs[0];
    if (x.rank() == 0) return y.assign(x);
    // Cropping comes first, so that the other modes repeat only what is kept.
    std::vector<Ints> sources(x.rank());
    for (int axis = 0; axis < x.rank(); ++axis) {
        const int64_t start = before[axis].value();
        const int64_t cropped = std::max<int64_t>(-start, 0);
        const int64_t kept = x.dim(axis) - cropped + std::min<int64_t>(after[axis].value(), 0);
        for (int64_t i = 0; i < y.dim(axis); ++i) {
            const int64_t source = padSource(mode, i - std::max<int64_t>(start, 0), kept);
            sources[axis].push_back(source < 0 ? -1 : source + cropped);
        }
    }
    const Ints strides = rowMajorStrides(x.dims());
    const int64_t width = y.dim(-1);
    forElementSize(x.dtype(), [&]<class T>(T) {
        const T fill = *inputs[1].data<T>();
        parallelFor(y.size() / width, width, [&](int64_t begin, int64_t end) {
            for (int64_t row = begin; row < end; ++row) {
                int64_t offset = 0;
                int64_t rest = row;
                for (int axis = x.rank() - 2; axis >= 0 && offset >= 0; rest /= y.dim(axis--)) {
                    const int64_t source = sources[axis][rest % y.dim(axis)];
                    offset = source < 0 ? -1 : offset + source * strides[axis];
                }
                T* out = y.data<T>() + row * width;
                const T* in = x.data<T>();
                for (const int64_t source : sources.back())
                    *out++ = offset < 0 || source < 0 ? fill : in[offset + source];
            }
        });
    });
}

TensorType Gather::infer(TypeSpan inputs) const {
    Shape shape = inputs[0].shape;
    require(isInteger(inputs[1].dtype), "indices must be integers, not {}", inputs[1].dtype);
    const auto place = shape.erase(shape.begin() + normalizeAxis(axis, inputs[0].rank()));
    shape.insert(place, inputs[1].shape.begin(), inputs[1].shape.end());
    return inputs[0].withShape(shape);
}

void Gather::run(Inputs inputs, Outputs outputs) const {
    const AxisSplit data(inputs[0].dims(), axis);
    const Tensor wide = inputs[1].cast(DType::Int64);
    const std::span<const int64_t> indices = wide.span<const int64_t>();
    for (const int64_t index : indices) {
        require(index >= -data.length && index < data.length, "index {} is out of range for a dim of {}", index,
                data.length);
    }
    forElementSize(inputs[0].dtype(), [&]<class T>(T) {
        const T* in = inputs[0].data<T>();
        T* out = outputs[0].data<T>();
        const auto count = int64_t(indices.size());
        parallelFor(data.outer * count, data.inner, [&](int64_t begin, int64_t end) {
            const T* table = in + begin / count * data.length * data.inner;
            for (int64_t item = begin, i = begin % count; item < end; ++item) {
                const T* row = table + (indices[i] < 0 ? indices[i] + data.length : indices[i]) * data.inner;
                if (data.inner == 1) {
                    out[item] = *row;
                } else {
                    std::copy_n(row, data.inner, out + item * data.inner);
                }
                if (++i == count) std::tie(i, table) = std::pair(0, table + data.length * data.inner);
            }
        });
    });
}

}  // namespace kerf
