#include "engine/layout/drawing/palette.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/partition/cut.h"

namespace kerf::layout {
namespace {

struct Themed {
    uint32_t light;
    uint32_t dark;

    Color in(Theme theme) const { return {theme == Theme::Dark ? dark : light}; }
};

constexpr Themed blue{0x2b5fc7, 0x3a6fdc};
constexpr Themed vermilion{0xc94f2c, 0xc4512f};
constexpr Themed green{0x12806a, 0x1b846e};
constexpr Themed sky{0x91cdef, 0x83c2e7};
constexpr Themed slate{0x424e61, 0x526077};
constexpr Themed sand{0xecd39a, 0x7a6e4e};
constexpr Themed violet{0xb5a1ed, 0xa692de};
constexpr Themed wine{0x731747, 0x862b5b};
constexpr Themed indigo{0x38277f, 0x4d3aa6};
constexpr Themed silver{0xd5dae2, 0xb5bdca};
constexpr Themed olive{0xb0bd4a, 0xa9b547};
constexpr Themed pink{0xec97bc, 0xdf8ba5};
constexpr Themed grey{0x848a94, 0x72809a};

double channel(Color color, int shift) { return (color.rgb >> shift) & 0xff; }

}  // namespace

Color mixed(Color from, Color to, double share) {
    Color result{0, from.alpha};
    for (const int shift : {0, 8, 16}) {
        result.rgb |= uint32_t(std::lround(std::lerp(channel(from, shift), channel(to, shift), share))) << shift;
    }
    return result;
}

Color textOn(Color background) {
    const double luma =
        0.299 * channel(background, 16) + 0.587 * channel(background, 8) + 0.114 * channel(background, 0);
    return {luma > 136 ? 0x171b24U : 0xffffffU};
}

const Palette& paletteOf(Theme theme) {
    static constexpr Palette light{.canvas{0xfafbfc},
                                   .card{0xffffff},
                                   .border{0xc8cdd6},
                                   .text{0x1d2330},
                                   .muted{0x5d6778},
                                   .edge{0x8a93a3},
                                   .accent{0x1f6bf0},
                                   .boundary{0xffc53d},
                                   .neutral{0xe3e6eb},
                                   .fold{0xdce4f5}};
    static constexpr Palette dark{.canvas{0x15171c},
                                  .card{0x242830},
                                  .border{0x474e5a},
                                  .text{0xe4e7ec},
                                  .muted{0xa0a9b8},
                                  .edge{0x6c7585},
                                  .accent{0x7db0ff},
                                  .boundary{0xf2b838},
                                  .neutral{0x363c47},
                                  .fold{0x36425c}};
    return theme == Theme::Dark ? dark : light;
}

Color kindColor(OpKind kind, Theme theme) {
    switch (kind) {
    case OpKind::Layer: return blue.in(theme);
    case OpKind::Activation: return vermilion.in(theme);
    case OpKind::Normalization: return green.in(theme);
    case OpKind::Pool: return sky.in(theme);
    case OpKind::Math: return slate.in(theme);
    case OpKind::Shape: return sand.in(theme);
    case OpKind::Lookup: return violet.in(theme);
    case OpKind::Quantization: return wine.in(theme);
    case OpKind::Control: return indigo.in(theme);
    case OpKind::Constant: return silver.in(theme);
    case OpKind::Detection: return olive.in(theme);
    case OpKind::Training: return pink.in(theme);
    case OpKind::Unknown: break;
    }
    return grey.in(theme);
}

Color categoryColor(int index, Theme theme) {
    constexpr Themed orange{0xe18b22, 0xd6881c};
    constexpr std::array categories = {blue, orange, green, pink, sky, vermilion, indigo, olive};
    return categories[index % categories.size()].in(theme);
}

Color groupColor(const Cut& cut, int group, Theme theme) {
    if (!cut.groups[group].needed) return grey.in(theme);
    // Groups mostly alternate with ones on the CPU, so counting every group would skip half of the colours.
    const bool alternates = cut.groups.size() > 1 && cut.groups[0].needed != cut.groups[1].needed;
    const bool followsCpu = group == 0 || !cut.groups[group - 1].needed;
    return categoryColor(alternates ? group / 2 + (followsCpu ? 0 : 4) : group, theme);
}

Color heatColor(double share, Theme theme) {
    constexpr std::array<Themed, 5> stops = {
        {{0xfdf3d8, 0x2e2a4a}, {0xf9c873, 0x6c2f6e}, {0xee8442, 0xb9445a}, {0xc23a4b, 0xef8440}, {0x5e1456, 0xfbe27a}}};
    const double position = std::clamp(share, 0.0, 1.0) * (stops.size() - 1);
    const size_t below = std::min(size_t(position), stops.size() - 2);
    return mixed(stops[below].in(theme), stops[below + 1].in(theme), position - double(below));
}

}  // namespace kerf::layout
