#include "engine/backends/dnnl/layout.h"

#include "engine/runtime/host/strides.h"

namespace kerf::onednn {

Ints inStoredOrder(Form form, Ints values) {
    if (form == Form::ChannelsLast) std::rotate(values.begin() + 1, values.begin() + 2, values.end());
    return values;
}

int storedAxis(Form form, int axis, int rank) {
    return form == Form::Plain || axis == 0 ? axis : axis == 1 ? rank - 1 : axis - 1;
}

Layout Layout::of(Form form, const Ints& dims) {
    const Ints stored = rowMajorStrides(inStoredOrder(form, dims));
    Layout layout{dims, {}};
    for (int axis = 0; axis < dims.size(); ++axis)
        layout.strides.push_back(stored[storedAxis(form, axis, int(dims.size()))]);
    return layout;
}

bool Layout::is(Form form) const {
    if (form == Form::ChannelsLast && dims.size() < 3) return false;
    const Layout dense = of(form, dims);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] > 1 && strides[axis] != dense.strides[axis]) return product(dims) == 0;
    }
    return true;
}

Form Layout::nearestForm() const {
    if (dims.size() < 3 || dims[1] == 1 || strides[1] == 0 || is(Form::Plain)) return Form::Plain;
    for (size_t axis = 2; axis < dims.size(); ++axis) {
        if (dims[axis] > 1 && std::abs(strides[axis]) < std::abs(strides[1])) return Form::Plain;
    }
    return Form::ChannelsLast;
}

std::optional<Layout> Layout::reshaped(const Ints& newDims) const {
    if (is(Form::Plain)) return of(Form::Plain, newDims);
    const std::optional<Ints> newStrides = reshapedStrides(dims, strides, newDims);
    return newStrides ? std::optional(Layout{newDims, *newStrides}) : std::nullopt;
}

Layout Layout::withLastAxesSwapped() const {
    Layout swapped = *this;
    std::swap(swapped.dims.back(), swapped.dims.end()[-2]);
    std::swap(swapped.strides.back(), swapped.strides.end()[-2]);
    return swapped;
}

StridedView Layout::viewFor(Form form, const Ints& targetDims) const {
    Ints broadcast(targetDims.size() - dims.size(), 0);
    for (size_t axis = 0; axis < dims.size(); ++axis) broadcast.push_back(dims[axis] == 1 ? 0 : strides[axis]);
    return {inStoredOrder(form, targetDims), inStoredOrder(form, broadcast)};
}

}  // namespace kerf::onednn
