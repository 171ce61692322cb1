#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/ir/lowering/op_definition.h"
#include "engine/layout/geometry/geometry.h"
#include "engine/layout/geometry/spatial_index.h"
#include "engine/layout/structure/outline.h"

namespace kerf::layout {

constexpr int none = -1;

/// What a picture shows of a net.
struct PictureOptions {
    Direction direction = Direction::TopDown;
    bool names = false;  ///< Puts each op's name on its card.
    OutlinePtr outline{};
    std::vector<bool> open{};    ///< By fold. Empty draws every op, and no folds.
    std::vector<NodeId> only{};  ///< Empty for the whole net.
};

/// A line under a card's title.
struct Row {
    std::string label;
    std::string text{};
    /// The parameters that it stands for. Their names make up the label, separated by spaces.
    std::vector<ValueId> values{};
    int nested = none;  ///< The attribute that holds a net which can be entered.
};

struct Card {
    enum class Role {
        Op,
        Fold,
        Input,
        Output,
        Outside,       ///< A value that comes from, or goes to, ops that the picture leaves out.
        OutConnector,  ///< The two ends of a link that is not drawn whole.
        InConnector,
    };
    Role role = Role::Op;
    OpKind kind = OpKind::Unknown;
    NodeId node = noNode;     ///< For an op; a fold has its first.
    ValueId value = noValue;  ///< For the other roles.
    int fold = noFold;
    int host = none;  ///< The card that a connector is attached to.
    std::string title{};
    std::string detail{};  ///< Beside the title: "3×3 /2".
    std::vector<Row> rows{};
    std::vector<ValueId> bundled{};  ///< In place of `value`, where it stands for several.
    Rect rect{};

    bool holdsOps() const { return role == Role::Op || role == Role::Fold; }
    bool isConnector() const { return host != none; }
};

/// A value as it leaves a card. Its links share one line for as long as they can.
struct Wire {
    ValueId value = noValue;
    int card = none;
    std::string label{};  ///< The shape.
    Rect labelRect{};     ///< On the line, just after the card.
    bool drawn = false;   ///< Some link of it has a route.
};

struct Link {
    int wire = none;
    int from = none;  ///< Cards.
    int to = none;
    int values = 1;  ///< All that passes between a fold or a bundle and another card is one link.
    /// It is not routed. Its ends are shown by the two connectors, which have links of their own.
    bool detached = false;
    int outConnector = none;
    int inConnector = none;
    /// From the edge of one card to that of the other. Each step runs along the flow, as a line or an S-curve.
    std::vector<Point> route{};
};

/// The room of a card, or of a wire that passes between cards, across the flow.
struct Place {
    int card = none;
    int wire = none;
    double low = 0;
    double high = 0;
};

/// Cards that stand side by side.
struct Rank {
    double begin = 0;  ///< Along the flow.
    double end = 0;
    bool startsComponent = false;
    std::vector<Place> places{};  ///< In order.
};

/// The geometry of a net. Colours are not part of it, so a new cut or theme needs no new layout.
struct Picture {
    ShownNetPtr net;
    PictureOptions options;
    std::vector<Card> cards{};
    std::vector<Wire> wires{};
    std::vector<Link> links{};
    std::vector<int> cardOf{};  ///< By NodeId: the card that shows or hides it, or `none`.
    std::vector<Rank> ranks{};  ///< Those of each connected component in turn.
    Rect bounds{};
    SpatialIndex cardIndex{};
    SpatialIndex linkIndex{};

    bool isTopDown() const { return options.direction == Direction::TopDown; }
    /// Between the picture's coordinates and ones in which the flow runs down, either way.
    template <class Shape>
    Shape flowDown(const Shape& shape) const {
        return isTopDown() ? shape : transposed(shape);
    }
};

using PicturePtr = std::shared_ptr<const Picture>;

}  // namespace kerf::layout
