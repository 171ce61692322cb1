#include "engine/ir/patterns/movement.h"

#include "engine/ir/patterns/matching.h"

namespace kerf {
namespace {

/// All the starts, then all the ends; nothing unless they are numbers, and none crops.
std::optional<Ints> amountsOf(std::span<const Dim> before, std::span<const Dim> after) {
    Shape all(before.begin(), before.end());
    all.insert(all.end(), after.begin(), after.end());
    const auto adds = [](const Dim& amount) { return amount.isConstant() && amount.value() >= 0; };
    return std::ranges::all_of(all, adds) ? std::optional(toInts(all)) : std::nullopt;
}

}  // namespace

std::optional<PaddingMatch> matchPadding(const Program& program, const Instruction& padding, const Window& window) {
    const Pad* pad = padding.op.as<Pad>();
    if (!pad || pad->mode != Pad::Mode::Constant) return std::nullopt;
    if (pad->before[0] != 0 || pad->before[1] != 0 || pad->after[0] != 0 || pad->after[1] != 0) return std::nullopt;
    const std::optional<double> fill = numberIn(program, padding.inputs[1]);
    const std::optional<Ints> added = amountsOf(std::span(pad->before).subspan(2), std::span(pad->after).subspan(2));
    std::optional<Ints> pads = amountsOf(window.padsBefore, window.padsAfter);
    if (!fill || !added || !pads) return std::nullopt;
    const Shape& padded = program.type(padding.outputs[0]).shape;
    for (int axis = 0; axis < window.rank(); ++axis) {
        // A last window that overhangs would no longer be kept.
        const Dim slack = padded[2 + axis] + window.padsBefore[axis] + window.padsAfter[axis] - window.extent(axis);
        if (window.outputSize[axis] != slack / window.strides[axis] + 1) return std::nullopt;
    }
    std::ranges::transform(*pads, *added, pads->begin(), std::plus());
    return PaddingMatch{std::move(*pads), *fill};
}

Transpose composeTransposes(const Transpose& first, Transpose second) {
    for (int64_t& axis : second.perm) axis = first.perm[axis];
    return second;
}

}  // namespace kerf
