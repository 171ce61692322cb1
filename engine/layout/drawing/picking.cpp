#include "engine/layout/drawing/picking.h"

#include <limits>
#include <utility>

#include "engine/base/text.h"
#include "engine/layout/drawing/drawing.h"
#include "engine/layout/geometry/cards.h"
#include "engine/partition/cut.h"

namespace kerf::layout {
namespace {

constexpr int maxListed = 8;
constexpr double widestLine = 520;

double distanceToSegment(Point point, Point a, Point b) {
    const double dx = b.x - a.x;
    const double dy = b.y - a.y;
    const double share =
        std::clamp(((point.x - a.x) * dx + (point.y - a.y) * dy) / (dx * dx + dy * dy + 1e-9), 0.0, 1.0);
    return std::hypot(a.x + share * dx - point.x, a.y + share * dy - point.y);
}

double distanceToRoute(const Picture& picture, const Link& link, Point point) {
    constexpr int chords = 16;
    double nearest = std::numeric_limits<double>::max();
    for (int i = 1; i < link.route.size(); ++i) {
        const std::array<Point, 4> curve = curveBetween(picture, link.route[i - 1], link.route[i]);
        Point last = curve[0];
        for (int chord = 1; chord <= chords; ++chord) {
            const double t = double(chord) / chords;
            const double weights[] = {(1 - t) * (1 - t) * (1 - t), 3 * (1 - t) * (1 - t) * t, 3 * (1 - t) * t * t,
                                      t * t * t};
            Point next;
            for (int k = 0; k < 4; ++k) next = {next.x + weights[k] * curve[k].x, next.y + weights[k] * curve[k].y};
            nearest = std::min(nearest, distanceToSegment(point, std::exchange(last, next), next));
        }
    }
    return nearest;
}

/// The parameter whose name is at `x` in a row's label, or else its first.
ValueId valueInRow(const Row& row, double x) {
    size_t end = 0;
    for (const ValueId value : row.values) {
        end = row.label.find(' ', end + 1);
        if (x < textWidth(std::string_view(row.label).substr(0, end), smallFont) + 2) return value;
    }
    return row.values.empty() ? noValue : row.values.front();
}

Hit hitOnCard(const Picture& picture, int index, Point point) {
    const Card& card = picture.cards[index];
    Hit hit{.card = index, .value = card.value};
    for (int row = 0; row < card.rows.size(); ++row) {
        if (!rowRect(card, row).contains(point)) continue;
        hit.row = row;
        hit.value = valueInRow(card.rows[row], point.x - card.rect.left - cardPadding);
    }
    return hit;
}

using Lines = std::vector<std::string>;

void describeValue(const ShownNet& net, ValueId id, Lines& lines) {
    const Graph& graph = net.graph();
    const Value& value = graph.values[id];
    lines.push_back(value.name == value.source ? value.name
                                               : fmt::format("{} (a version of {})", value.name, value.source));
    const TensorType* type = net.type(id);
    lines.push_back(type ? toString(*type) : "Unknown shape");
    if (const Estimate bytes = type ? estimate(type->bytes()) : Estimate(); bytes.isBounded() && bytes.value > 0) {
        lines.back() += (isConstant(type->shape) ? ", " : ", up to ") + formatBytes(bytes.value);
    }
    if (value.producer != noNode) lines.push_back("From " + graph.describe(value.producer));
    if (std::ranges::count(graph.captures, id) > 0) lines.emplace_back("Captured from the net around this one");
    lines.push_back("Read by " + counted(int64_t(net.readers().of(id).size()), "op"));
}

void describeOp(const ShownNet& net, NodeId id, const StyleOptions& options, Lines& lines) {
    const Node& node = net.graph().nodes[id];
    lines.push_back(net.graph().describe(id));
    lines.emplace_back(node.row ? node.row->summary : "Kerf does not know this op");
    for (int i = 0; i < std::min<int>(node.attributes.size(), maxListed); ++i) {
        lines.push_back(node.attributes[i].name + ": " + toString(node.attributes[i]));
    }
    if (!options.cut) return;
    const TransformSubgraph& group = options.cut->groups[options.cut->groupOf[id]];
    lines.push_back(fmt::format("Group {} on {}", group.group_id, group.device));
    if (const auto& fallback = options.cut->fallbacks[id]) lines.back() += ": " + fallback->reason;
}

}  // namespace

Hit hitAt(const Picture& picture, const PictureStyle& style, Point point, double reach) {
    for (const Area& frame : style.frames) {
        if (!frame.label.empty() && frame.labelRect.contains(point)) return {.frame = frame.fold};
    }
    const std::vector<int> cards = picture.cardIndex.find(Rect::around(point).grown(reach / 4));
    if (!cards.empty()) return hitOnCard(picture, cards.front(), point);

    Hit hit;
    for (const int index : picture.linkIndex.find(Rect::around(point).grown(reach))) {
        const Link& link = picture.links[index];
        if (link.detached) continue;
        const Wire& wire = picture.wires[link.wire];
        const double distance = wire.labelRect.contains(point) ? 0 : distanceToRoute(picture, link, point);
        if (distance >= reach) continue;
        reach = distance;
        hit = {.link = index, .value = wire.value};
    }
    return hit;
}

std::string describe(const Picture& picture, const Hit& hit, const StyleOptions& options) {
    const ShownNet& net = *picture.net;
    const Card* card = hit.card == none ? nullptr : &picture.cards[hit.card];
    Lines lines;
    if (hit.value != noValue) {
        describeValue(net, hit.value, lines);
        if (options.cut && std::ranges::count(options.cut->boundary, hit.value) > 0)
            lines.emplace_back("Crosses between groups");
    } else if (hit.frame != noFold) {
        lines.push_back("Collapse " + picture.options.outline->folds[hit.frame].label);
    } else if (card && card->role == Card::Role::Fold) {
        const Fold& fold = picture.options.outline->folds[card->fold];
        lines = {fold.label + ", " + counted(fold.ops, "op"), "Double-click to expand"};
    } else if (card && hit.row != none && card->rows[hit.row].nested != none) {
        lines.push_back("Enter " + card->rows[hit.row].label);
    } else if (card && card->role == Card::Role::Op) {
        describeOp(net, card->node, options, lines);
    }
    for (int i = 0; card && i < std::min<int>(card->bundled.size(), maxListed + 1); ++i) {
        const ValueId value = card->bundled[i];
        lines.push_back(i < maxListed ? net.graph().values[value].name + "   " + wireLabel(net, value) : "…");
    }
    if (card && card->isConnector()) lines.emplace_back("Click to go to the other end");
    if (hit.link != none && picture.links[hit.link].values > 1) {
        lines.push_back("This edge also carries " + counted(picture.links[hit.link].values - 1, "other value"));
    }
    for (std::string& line : lines) line = elided(line, nameFont, widestLine);
    return fmt::format("{}", fmt::join(lines, "\n"));
}

std::vector<NodeId> nodesOn(const Picture& picture, std::span<const int> cards) {
    std::vector<bool> isChosen(picture.cards.size());
    for (const int card : cards) isChosen[card] = true;
    std::vector<NodeId> nodes;
    for (int node = 0; node < picture.cardOf.size(); ++node) {
        const int card = picture.cardOf[node];
        if (card == none || !isChosen[card]) continue;
        if (picture.cards[card].role == Card::Role::Fold || picture.cards[card].node == node)
            nodes.push_back(NodeId(node));
    }
    return nodes;
}

int partnerOf(const Picture& picture, int connector) {
    for (const Link& link : picture.links) {
        if (link.outConnector == connector) return link.inConnector;
        if (link.inConnector == connector) return link.outConnector;
    }
    return none;
}

int neighbourOf(const Picture& picture, int card, Step step) {
    const Rect from = picture.flowDown(picture.cards[card].rect);
    std::vector<int> candidates;
    if (step == Step::Back || step == Step::Ahead) {
        for (const Link& link : picture.links) {
            if ((step == Step::Ahead ? link.from : link.to) == card)
                candidates.push_back(step == Step::Ahead ? link.to : link.from);
        }
    } else {
        const Rect all = picture.flowDown(picture.bounds);
        const Rect side{step == Step::Left ? all.left : from.right + 1, from.top,
                        step == Step::Left ? from.left - 1 : all.right, from.bottom};
        candidates = picture.cardIndex.find(picture.flowDown(side));
    }
    std::erase_if(candidates, [&](int other) { return !picture.cards[other].holdsOps(); });
    const auto nearest = std::ranges::min_element(candidates, {}, [&](int other) {
        const Rect to = picture.flowDown(picture.cards[other].rect);
        return std::abs(to.center().x - from.center().x) + std::abs(to.top - from.top);
    });
    return nearest == candidates.end() ? none : *nearest;
}

}  // namespace kerf::layout
