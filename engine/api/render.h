#pragma once

#include "engine/api/snapshot.h"
#include "engine/layout/drawing/picture_style.h"

namespace kerf {

struct RenderRequest {
    Path output;  ///< F.svg, or F.dot for Graphviz.
    Theme theme = Theme::Light;
    Direction direction = Direction::TopDown;
    ColorBy colorBy = ColorBy::Kind;
    Collapse collapse = Collapse::None;
    bool names = false;
    std::vector<NodeId> only{};  ///< Empty draws every op.
    /// Gives the ops their times. For a snapshot with no cut, it also outlines the devices where they ran.
    Path profile{};
};

struct Rendering {
    Path path;
    layout::PicturePtr picture;
    Milliseconds layingOut{};
    Milliseconds writing{};
};

/// Draws the net, with its cut if the snapshot has one.
Rendering renderNet(const Snapshot& snapshot, const RenderRequest& request, const Progress& progress = {});
Json toJson(const Rendering& rendering);

}  // namespace kerf
