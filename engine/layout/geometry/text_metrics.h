#pragma once

#include <string>
#include <string_view>

namespace kerf::layout {

constexpr std::string_view fontFamily = "Inter";

struct Font {
    double size;
    bool bold = false;
};

constexpr Font titleFont{12, true};
constexpr Font nameFont{11};
constexpr Font smallFont{10};
constexpr Font tagFont{10, true};

/// From a table rather than the installed fonts, so that a net has the same layout on every machine.
double textWidth(std::string_view text, Font font);

/// Any name as printable text of at most this width, with "…" in place of what does not fit. Names mostly
/// differ at their ends, so by default the start gets the smaller share of the room.
std::string elided(std::string_view name, Font font, double width, double startShare = 0.33);

}  // namespace kerf::layout
