#include "tests/support/pictures.h"

#include <set>

#include "engine/layout/drawing/drawing.h"
#include "engine/layout/drawing/regions.h"
#include "engine/layout/geometry/layout.h"
#include "engine/partition/cut.h"
#include "tests/support/suite.h"

namespace kerf::test {

using namespace layout;

namespace {

constexpr double slack = 0.01;

void checkCards(const Picture& picture) {
    std::vector<Rect> rects;
    for (const Card& card : picture.cards) rects.push_back(card.rect);
    for (const Wire& wire : picture.wires) {
        if (wire.drawn) rects.push_back(wire.labelRect);
    }
    const SpatialIndex index(rects);
    for (const Rect& rect : rects) {
        require(rect.width() > 0 && picture.bounds.united(rect) == picture.bounds, "a card is out of bounds");
        require(index.find(rect.grown(1)).size() == 1, "cards or labels overlap at {},{}", rect.left, rect.top);
    }
}

void checkRoute(const Picture& picture, const Link& link) {
    const Rect from = picture.flowDown(picture.cards[link.from].rect);
    const Rect to = picture.flowDown(picture.cards[link.to].rect);
    const std::string& title = picture.cards[link.to].title;
    require(link.route.size() >= 2, "an edge into {} has no route", title);
    const Point start = picture.flowDown(link.route.front());
    const Point end = picture.flowDown(link.route.back());
    require(Rect{from.left, from.bottom, from.right, from.bottom}.grown(slack).contains(start),
            "an edge into {} misses its start", title);
    require(Rect{to.left, to.top, to.right, to.top}.grown(slack).contains(end), "an edge into {} misses its end",
            title);
    for (int i = 1; i < link.route.size(); ++i) {
        require(picture.flowDown(link.route[i]).y >= picture.flowDown(link.route[i - 1]).y,
                "an edge into {} turns back", title);
        // A Bézier curve stays within the bounds of its control points.
        Rect bounds = Rect::around(link.route[i]);
        for (const Point point : curveBetween(picture, link.route[i - 1], link.route[i]))
            bounds = bounds.united(Rect::around(point));
        for (const int card : picture.cardIndex.find(bounds)) {
            require(!picture.cards[card].rect.grown(-slack).touches(bounds), "an edge into {} crosses {}", title,
                    picture.cards[card].title);
        }
    }
}

void checkLinks(const Picture& picture) {
    std::set<std::pair<int, int>> routed;
    std::set<std::pair<int, int>> all;
    for (const Link& link : picture.links) {
        all.emplace(link.from, link.to);
        if (link.detached) continue;
        routed.emplace(link.from, link.to);
        checkRoute(picture, link);
    }
    for (const Link& link : picture.links) {
        require(!link.detached ||
                    (routed.contains({link.from, link.outConnector}) && routed.contains({link.inConnector, link.to})),
                "a detached edge into {} lacks a connector", picture.cards[link.to].title);
    }
    const Graph& graph = picture.net->graph();
    for (int node = 0; node < graph.nodes.size(); ++node) {
        const int card = picture.cardOf[node];
        require(card != none || !picture.options.only.empty(), "op {} has no card", node);
        for (const ValueId value : graph.nodes[node].reads()) {
            const NodeId producer = graph.values[value].producer;
            if (card == none || producer == noNode || picture.net->isParameter(value)) continue;
            const int maker = picture.cardOf[producer];
            require(maker == none || maker == card || all.contains({maker, card}), "an edge into op {} is missing",
                    node);
        }
    }
}

}  // namespace

ShownNetPtr shownNet(const Model& model) {
    return std::make_shared<const ShownNet>(model.graph, inferShapes(model.graph));
}

PicturePtr pictureOf(const ShownNetPtr& net, PictureOptions options) {
    Graphviz graphviz;
    return layOut(net, std::move(options), graphviz);
}

PictureOptions collapsed(const ShownNet& net, Collapse collapse, const Cut* cut) {
    const auto outline = std::make_shared<const Outline>(outlineOf(net, collapse, cut));
    return {.outline = outline, .open = overviewOf(*outline)};
}

std::string flawIn(const Picture& picture) {
    return errorOf([&] {
        checkCards(picture);
        checkLinks(picture);
    });
}

std::string flawInGroups(const Picture& picture, const Cut& cut) {
    std::vector<int> groups;
    for (const Card& card : picture.cards)
        groups.push_back(card.role == Card::Role::Op ? cut.groupOf[card.node] : none);
    std::vector<bool> covered(groups.size());
    for (const Region& region : regionsOf(picture, groups, 11)) {
        for (const int card : picture.cardIndex.find(region.rect)) {
            if (groups[card] != region.key)
                return fmt::format("group {} covers {}", region.key, picture.cards[card].title);
            if (region.rect.united(picture.cards[card].rect) == region.rect) covered[card] = true;
        }
    }
    for (int card = 0; card < groups.size(); ++card) {
        if (groups[card] != none && !covered[card]) return picture.cards[card].title + " lies outside its group";
    }
    return {};
}

}  // namespace kerf::test
