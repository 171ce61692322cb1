#include "engine/layout/geometry/text_metrics.h"

#include <array>
#include <cstdint>

#include "engine/base/text.h"

namespace kerf::layout {
namespace {

/// Advances of Inter Regular from ' ' to '~', in hundredths of the font size.
constexpr std::array<uint8_t, 95> asciiAdvances = {
    28, 28, 40, 63, 64, 81, 64, 22, 36, 36, 50, 66, 28, 46, 28, 36, 62, 46, 61, 64, 64, 61, 62, 57,
    62, 62, 28, 28, 66, 66, 66, 51, 94, 68, 65, 73, 72, 60, 59, 74, 74, 26, 54, 65, 56, 89, 75, 76,
    63, 76, 64, 64, 64, 74, 68, 95, 64, 66, 62, 36, 36, 36, 47, 45, 50, 56, 62, 56, 62, 58, 36, 61,
    59, 24, 24, 54, 24, 87, 59, 60, 61, 61, 37, 52, 36, 58, 56, 81, 54, 56, 54, 36, 33, 36, 66};
constexpr double boldWidening = 1.035;
constexpr std::string_view ellipsis = "…";

bool continuesCharacter(char byte) { return (uint8_t(byte) & 0xc0) == 0x80; }

/// A character's advance is charged to its first byte. Two bytes hold alphabets and '×'; more hold full-width signs.
int advanceOf(char byte) {
    const auto code = uint8_t(byte);
    if (code >= ' ' && code <= '~') return asciiAdvances[code - ' '];
    if (continuesCharacter(byte)) return 0;
    return code < 0xe0 ? 66 : 100;
}

}  // namespace

double textWidth(std::string_view text, Font font) {
    int hundredths = 0;
    for (const char byte : text) hundredths += advanceOf(byte);
    return hundredths * font.size / 100 * (font.bold ? boldWidening : 1);
}

std::string elided(std::string_view name, Font font, double width, double startShare) {
    std::string text = printable(name);
    if (textWidth(text, font) <= width) return text;

    const double room = width - textWidth(ellipsis, font);
    const auto widthAt = [&](size_t i) { return textWidth({&text[i], 1}, font); };
    size_t head = 0;
    size_t tail = text.size();
    double used = 0;
    while (head < tail && used + widthAt(head) <= room * startShare) used += widthAt(head++);
    while (startShare < 1 && head < tail && used + widthAt(tail - 1) <= room) used += widthAt(--tail);
    while (tail < text.size() && continuesCharacter(text[tail])) ++tail;
    return text.replace(head, tail - head, ellipsis);
}

}  // namespace kerf::layout
