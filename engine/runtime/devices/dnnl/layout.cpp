#include "engine/runtime/devices/dnnl/layout.h"

namespace kerf::onednn {
namespace {

/// Moves entry 1 to the end.
Ints channelsLast(Ints values) {
    std::rotate(values.begin() + 1, values.begin() + 2, values.end());
    return values;
}

}  // namespace

bool canBlock(const Ints& dims) { return dims.size() >= 3 && dims[1] > 0 && dims[1] % channelBlock == 0; }

Ints storedDims(Form form, const Ints& dims) {
    if (form != Form::Blocked) return form == Form::Plain ? dims : channelsLast(dims);
    Ints stored = dims;
    stored[1] /= channelBlock;
    stored.push_back(channelBlock);
    return stored;
}

int storedAxis(Form form, int axis, int rank) {
    return form != Form::ChannelsLast || axis == 0 ? axis : axis == 1 ? rank - 1 : axis - 1;
}

Layout Layout::of(Form form, const Ints& dims) {
    const Ints stored = rowMajorStrides(storedDims(form, dims));
    Layout layout{dims, {}, form == Form::Blocked};
    for (int axis = 0; axis < dims.size(); ++axis)
        layout.strides.push_back(stored[storedAxis(form, axis, int(dims.size()))]);
    return layout;
}

bool Layout::is(Form form) const {
    if (blocked || form == Form::Blocked) return blocked && form == Form::Blocked;
    if (form == Form::ChannelsLast && dims.size() < 3) return false;
    const Layout dense = of(form, dims);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
        if (dims[axis] > 1 && strides[axis] != dense.strides[axis]) return product(dims) == 0;
    }
    return true;
}

Form Layout::nearestForm() const {
    if (blocked) return Form::Blocked;
    if (dims.size() < 3 || dims[1] == 1 || is(Form::Plain)) return Form::Plain;
    for (size_t axis = 2; axis < dims.size(); ++axis) {
        if (dims[axis] > 1 && std::abs(strides[axis]) < std::abs(strides[1])) return Form::Plain;
    }
    return strides[1] == 0 ? Form::Plain : Form::ChannelsLast;
}

std::optional<Layout> Layout::reshaped(const Ints& newDims) const {
    if (blocked) {
        const bool keepsChannels = newDims.size() >= 3 && newDims[0] == dims[0] && newDims[1] == dims[1];
        if (keepsChannels) return of(Form::Blocked, newDims);
        return product(std::span(dims).subspan(2)) == 1 ? std::optional(of(Form::Plain, newDims)) : std::nullopt;
    }
    if (is(Form::Plain)) return of(Form::Plain, newDims);
    // From the last axis on, each new axis takes its elements from a run of old axes that are contiguous together.
    Layout result{newDims, Ints(newDims.size(), 1)};
    int64_t available = 1;
    int64_t stride = 1;
    int old = int(dims.size());
    for (int axis = int(newDims.size()) - 1; axis >= 0; --axis) {
        while (available % newDims[axis] != 0) {
            if (dims[--old] == 1) continue;
            if (available > 1 && strides[old] != stride * available) return std::nullopt;
            if (available == 1) stride = strides[old];
            available *= dims[old];
        }
        result.strides[axis] = stride;
        stride *= newDims[axis];
        available /= newDims[axis];
    }
    return result;
}

StridedView Layout::viewFor(Form form, const Ints& targetDims, bool splitChannels) const {
    Ints broadcast(targetDims.size() - dims.size(), 0);
    for (size_t axis = 0; axis < dims.size(); ++axis) broadcast.push_back(dims[axis] == 1 ? 0 : strides[axis]);
    if (!splitChannels)
        return {storedDims(form, targetDims), form == Form::Plain ? broadcast : channelsLast(broadcast)};

    // Channels become [blocks, lanes], and the lanes go where the form has them.
    const int64_t laneStride = blocked ? 1 : broadcast[1];
    StridedView view{targetDims, broadcast};
    view.dims[1] /= channelBlock;
    view.strides[1] *= blocked ? 1 : channelBlock;
    if (form == Form::ChannelsLast) view = {channelsLast(view.dims), channelsLast(view.strides)};
    const size_t laneAxis = form == Form::Plain ? 2 : targetDims.size();
    view.dims.insert(view.dims.begin() + laneAxis, channelBlock);
    view.strides.insert(view.strides.begin() + laneAxis, laneStride);
    return view;
}

}  // namespace kerf::onednn
