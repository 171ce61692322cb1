#include "engine/ir/ops/window.h"

#include <algorithm>

#include "engine/base/limits.h"

namespace kerf {
namespace {

Ints perAxis(const Ints& given, size_t count, int64_t fallback, int64_t least, std::string_view what) {
    if (given.empty()) return Ints(count, fallback);
    require(given.size() == count, "it needs {} {}, but has {}", count, what, given);
    require(std::ranges::min(given) >= least && std::ranges::max(given) <= INT32_MAX, "its {} {} are out of range",
            what, given);
    return given;
}

Window startWindow(size_t rank, const WindowSpec& spec, int64_t minPad) {
    require(rank > 0 && spec.kernel.size() == rank, "kernel {} does not fit an input with {} spatial axes", spec.kernel,
            rank);
    require(product(spec.kernel) <= limits::windowElements, "kernel {} is past the limit of {} elements", spec.kernel,
            limits::windowElements);
    const Ints pads = perAxis(spec.pads, 2 * rank, 0, minPad, "pads");
    return {perAxis(spec.kernel, rank, 1, 1, "kernel sizes"), perAxis(spec.strides, rank, 1, 1, "strides"),
            perAxis(spec.dilations, rank, 1, 1, "dilations"), Shape(pads.begin(), pads.begin() + rank),
            Shape(pads.begin() + rank, pads.end()),           Shape(rank)};
}

bool isSame(WindowSpec::Fit fit) { return fit == WindowSpec::Fit::SameUpper || fit == WindowSpec::Fit::SameLower; }

void sharePadding(Window& window, int axis, const Dim& total, bool oddAtEnd) {
    window.padsBefore[axis] = oddAtEnd ? total / 2 : total - total / 2;
    window.padsAfter[axis] = total - window.padsBefore[axis];
}

}  // namespace

Window Window::resolve(std::span<const Dim> inputSize, const WindowSpec& spec) {
    Window window = startWindow(inputSize.size(), spec, 0);
    for (int axis = 0; axis < window.rank(); ++axis) {
        const Dim& size = inputSize[axis];
        const int64_t stride = window.strides[axis];
        Dim& output = window.outputSize[axis];
        if (isSame(spec.fit)) {
            output = ceilDiv(size, stride);
            sharePadding(window, axis, max((output - 1) * stride + window.extent(axis) - size, 0),
                         spec.fit == WindowSpec::Fit::SameUpper);
            continue;
        }
        const Dim slack = size + window.padsBefore[axis] + window.padsAfter[axis] - window.extent(axis);
        output = spec.fit == WindowSpec::Fit::Floor
                     ? slack / stride + 1
                     : min(ceilDiv(slack, stride) + 1, ceilDiv(size + window.padsBefore[axis], stride));
        require(!output.isConstant() || output.value() > 0 || (size == 0 && output == 0),
                "a window of {} does not fit an input of {}", window.extent(axis), size);
    }
    return window;
}

Window Window::resolveTransposed(std::span<const Dim> inputSize, const WindowSpec& spec, const Ints& outputPadding,
                                 const Ints& outputSize) {
    Window window = startWindow(inputSize.size(), spec, INT32_MIN);
    const Ints extra = perAxis(outputPadding, inputSize.size(), 0, 0, "output paddings");
    const Ints wanted = perAxis(outputSize, inputSize.size(), 0, 0, "output sizes");
    for (int axis = 0; axis < window.rank(); ++axis) {
        const Dim full = (inputSize[axis] - 1) * window.strides[axis] + window.extent(axis) + extra[axis];
        Dim& output = window.outputSize[axis];
        if (outputSize.empty() && !isSame(spec.fit)) {
            output = full - window.padsBefore[axis] - window.padsAfter[axis];
            continue;
        }
        output = outputSize.empty() ? inputSize[axis] * window.strides[axis] : wanted[axis];
        sharePadding(window, axis, max(full - output, 0), spec.fit == WindowSpec::Fit::SameUpper);
    }
    return window;
}

}  // namespace kerf
