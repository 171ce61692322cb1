#pragma once

#include <string>
#include <vector>

#include "widgets/canvas/canvas.h"

namespace kerf {

/// The user's place in a net, told by where some ops are on the screen. It carries over to another layout, and to
/// another version of the net.
class Viewpoint {
public:
    /// The start of any picture.
    Viewpoint() = default;
    /// Holds `preferred` still, if it is given, and otherwise an op near the middle.
    explicit Viewpoint(const Canvas& canvas, NodeId preferred = noNode);

    /// An op of `graph` that it would hold still, or `noNode`.
    NodeId anchorIn(const Graph& graph) const;
    /// Goes to the start if the canvas shows none of its ops.
    void restore(Canvas& canvas) const;

private:
    struct Anchor {
        std::string output;  ///< Names outlast edits, and positions do not.
        QPointF offset;      ///< Of where the card begins, from the middle of the widget.
    };
    /// By anchor.
    std::vector<NodeId> nodesIn(const Graph& graph) const;

    std::vector<Anchor> m_anchors;
    double m_zoom = 1;
};

}  // namespace kerf
