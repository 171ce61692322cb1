#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/layout/drawing/palette.h"
#include "engine/layout/geometry/picture.h"

namespace kerf::layout {

struct Legend {
    struct Entry {
        std::string label;
        Color color;
    };
    std::string title;
    std::vector<Entry> entries{};
    std::string note{};
};

/// The cut and the times are by NodeId of the net that the picture shows.
struct StyleOptions {
    Theme theme = Theme::Light;
    ColorBy colorBy = ColorBy::Kind;
    const Cut* cut = nullptr;
    std::span<const double> milliseconds{};
};

/// Part of the area behind a group, or around an open fold.
struct Area {
    Rect rect;
    Color color;
    int fold = noFold;
    std::string label{};
    Rect labelRect{};
};

/// The colours and marks of a picture. It is quick to make, so it follows each change of the cut.
struct PictureStyle {
    Theme theme = Theme::Light;
    std::vector<Color> cardColors{};
    std::vector<std::string> badges{};  ///< By card: the figure that its colour stands for.
    std::vector<bool> isBoundary{};     ///< By wire.
    std::vector<Area> groups{};
    std::vector<Area> frames{};
    Legend legend{};
};

PictureStyle styleOf(const Picture& picture, const StyleOptions& options);

}  // namespace kerf::layout
