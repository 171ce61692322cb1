#pragma once

#include <cstdint>

#include "engine/ir/lowering/op_definition.h"
#include "engine/layout/structure/appearance.h"

namespace kerf {
struct Cut;
}

namespace kerf::layout {

struct Color {
    uint32_t rgb = 0;
    uint8_t alpha = 255;

    bool operator==(const Color&) const = default;
};

constexpr Color noColor{0, 0};

/// `share` of the way from one colour to another.
Color mixed(Color from, Color to, double share);
/// Near-black or white, whichever reads better on `background`.
Color textOn(Color background);

struct Palette {
    Color canvas;
    Color card;
    Color border;
    Color text;
    Color muted;
    Color edge;
    Color accent;    ///< What is selected.
    Color boundary;  ///< Values that cross between groups.
    Color neutral;   ///< Cards with nothing to tell in the chosen colouring.
    Color fold;
};

const Palette& paletteOf(Theme theme);

/// These differ in lightness as well as hue, so that they can be told apart with any common colour blindness.
Color kindColor(OpKind kind, Theme theme);
Color categoryColor(int index, Theme theme);
/// Grey for groups that stay on the CPU. The others take the category colours in turn.
Color groupColor(const Cut& cut, int group, Theme theme);
/// From 0, which is close to the canvas, to 1.
Color heatColor(double share, Theme theme);

}  // namespace kerf::layout
