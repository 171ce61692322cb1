#include "engine/layout/geometry/layout.h"

#include <algorithm>
#include <limits>

#include "engine/layout/geometry/bands.h"
#include "engine/layout/geometry/cards.h"
#include "engine/layout/geometry/diagram.h"
#include "engine/layout/geometry/ranking.h"
#include "engine/layout/geometry/text_metrics.h"

namespace kerf::layout {
namespace {

constexpr double cardSpacing = 32;
constexpr double laneSpacing = 14;
constexpr double componentSpacing = 56;
constexpr double labelOffset = 4;
constexpr double narrowestGap = 20;
constexpr double widestGap = 150;
constexpr double portSpacing = 14;
constexpr double margin = 28;
constexpr int maxLabelsAtCard = 4;
constexpr int laneWeight = 40;

/// Works with the flow running down: x is across it and y along it. A card has a box of its own in its rank, and a wire
/// has one in each rank that it passes. Routes run straight through boxes and bend only in the gaps between ranks,
/// which is why none can cross a card.
class Router {
public:
    Router(Picture& picture, std::vector<int> ranks)
        : m_picture(picture),
          m_rankOf(std::move(ranks)),
          m_adjacency(picture),
          m_firstLane(picture.wires.size(), none),
          m_wiresOf(int(picture.cards.size()), int(picture.wires.size()),
                    [&](int wire) { return picture.wires[wire].card; }) {}

    void run(Graphviz& graphviz, const Progress& progress) {
        for (const Link& link : m_picture.links) m_picture.wires[link.wire].drawn |= !link.detached;
        for (int card = 0; card < m_picture.cards.size(); ++card) addCardBox(card);
        addSteps();
        for (int rank = 0; rank < m_picture.ranks.size(); ++rank) {
            if (m_picture.ranks[rank].startsComponent) m_ranked.componentStarts.push_back(rank);
        }
        m_ranked.componentStarts.push_back(int(m_picture.ranks.size()));

        m_boxesOf = placeBoxes(m_ranked, graphviz, progress);
        stackRanks();
        packComponents();
        progress.checkCancelled();
        for (int card = 0; card < m_picture.cards.size(); ++card) placeCard(card);
        for (int card = 0; card < m_picture.cards.size(); ++card) routeInto(card);
        recordPlaces();
    }

private:
    std::vector<int> drawnWiresOf(int card) const {
        std::vector<int> wires;
        for (const int wire : m_wiresOf[card]) {
            if (m_picture.wires[wire].drawn) wires.push_back(wire);
        }
        return wires;
    }

    static double roomFor(const Wire& wire) { return std::max(wire.labelRect.width() + 4, portSpacing); }

    /// Box number `card`, which also holds the labels of the card's wires.
    void addCardBox(int card) {
        const std::vector<int> wires = drawnWiresOf(card);
        Rect& rect = m_picture.cards[card].rect = m_picture.flowDown(m_picture.cards[card].rect);
        double labelsBreadth = 0;
        double labelsLength = 0;
        for (const int index : wires) {
            Wire& wire = m_picture.wires[index];
            if (wires.size() > maxLabelsAtCard) wire.label.clear();
            const double width =
                wire.label.empty() ? 8 : std::ceil(textWidth(wire.label, smallFont)) + 2 * labelPadding;
            wire.labelRect = m_picture.flowDown(Rect::sized({}, width, wire.label.empty() ? 8 : labelHeight));
            labelsBreadth += roomFor(wire);
            labelsLength = std::max(labelsLength, labelOffset + wire.labelRect.height());
        }
        labelsBreadth = std::ceil(labelsBreadth / 8) * 8;
        if (wires.size() > 1) rect.right = std::max(rect.right, labelsBreadth);
        m_lengths.push_back(rect.height() + labelsLength);
        m_ranked.boxes.push_back({m_rankOf[card], std::max(rect.width() + cardSpacing, labelsBreadth + laneSpacing)});
    }

    bool carriesSizes(const Link& link) const {
        const ValueId value = m_picture.wires[link.wire].value;
        const TensorType* type = value == noValue ? nullptr : m_picture.net->type(value);
        return type && type->rank() <= 1 && isInteger(type->dtype);
    }

    /// For each card, the link on its longest path up or down, not counting paths through arithmetic on shapes. Keeping
    /// those links straight makes the main path a straight line.
    std::vector<int> mainLinks(const Buckets& links, int Link::* end, bool downwards) const {
        const Buckets cardsIn(int(m_picture.ranks.size()), int(m_rankOf.size()),
                              [&](int card) { return m_rankOf[card]; });
        std::vector<int> main(m_rankOf.size(), none);
        std::vector<int> reach(m_rankOf.size());
        for (int i = 0; i < m_picture.ranks.size(); ++i) {
            for (const int card : cardsIn[downwards ? int(m_picture.ranks.size()) - 1 - i : i]) {
                for (const int link : links[card]) {
                    const int through = carriesSizes(m_picture.links[link]) ? 1 : reach[m_picture.links[link].*end] + 2;
                    if (through <= reach[card]) continue;
                    reach[card] = through;
                    main[card] = link;
                }
            }
        }
        return main;
    }

    /// The box that a link's wire has in a rank before the link's end.
    int boxOf(const Link& link, int rank) const {
        const int passed = rank - m_rankOf[link.from];
        return passed == 0 ? link.from : m_firstLane[link.wire] + passed - 1;
    }

    void addSteps() {
        std::vector<int> farthest(m_picture.wires.size());
        for (const Link& link : m_picture.links) {
            if (!link.detached) farthest[link.wire] = std::max(farthest[link.wire], m_rankOf[link.to]);
        }
        const std::vector<int> mainIn = mainLinks(m_adjacency.incoming, &Link::from, false);
        const std::vector<int> mainOut = mainLinks(m_adjacency.outgoing, &Link::to, true);
        std::vector<int> firstStep(m_picture.wires.size());
        for (int index = 0; index < m_picture.links.size(); ++index) {
            const Link& link = m_picture.links[index];
            if (link.detached) continue;
            if (m_firstLane[link.wire] == none) {
                firstStep[link.wire] = int(m_ranked.steps.size());
                addLane(link, farthest[link.wire]);
            }
            const int before = boxOf(link, m_rankOf[link.to] - 1);
            const int importance = (mainIn[link.to] == index) + (mainOut[link.from] == index);
            int weight = before == link.from ? 3 + importance : 2;
            if (importance == 2) {
                // The main path must outweigh all the side branches that pull at its ends.
                weight =
                    laneWeight + 6 * int(m_adjacency.outgoing[link.from].size() + m_adjacency.incoming[link.to].size());
                if (before != link.from) m_ranked.steps[firstStep[link.wire]].weight = weight;
            }
            m_ranked.steps.push_back({before, link.to, weight});
        }
    }

    /// The boxes of a link's wire in the ranks before `end`.
    void addLane(const Link& link, int end) {
        m_firstLane[link.wire] = int(m_ranked.boxes.size());
        for (int rank = m_rankOf[link.from] + 1; rank < end; ++rank) {
            const int before = boxOf(link, rank - 1);
            const int weight = before != link.from ? laneWeight : m_adjacency.outgoing[link.from].size() == 1 ? 8 : 2;
            m_ranked.steps.push_back({before, boxOf(link, rank), weight});
            m_ranked.boxes.push_back({rank, laneSpacing});
            m_laneWires.push_back(link.wire);
        }
    }

    double centerOf(int box) const { return m_ranked.boxes[box].center; }

    /// A gap grows with the sideways run of the curves in it, so that they stay apart.
    void stackRanks() {
        std::vector<double> runs(m_picture.ranks.size());
        for (const RankedBoxes::Step& step : m_ranked.steps) {
            double& run = runs[m_ranked.boxes[step.to].rank];
            run = std::max(run, std::abs(centerOf(step.from) - centerOf(step.to)));
        }
        for (int index = 0; index < runs.size(); ++index) {
            Rank& rank = m_picture.ranks[index];
            const double gap = std::min(std::round(narrowestGap + runs[index] / 9), widestGap);
            rank.begin = rank.startsComponent ? 0 : m_picture.ranks[index - 1].end + gap;
            rank.end = rank.begin;
            for (const int box : m_boxesOf[index]) {
                if (box < m_lengths.size()) rank.end = std::max(rank.end, rank.begin + m_lengths[box]);
            }
        }
    }

    Rect extentOf(int component) const {
        const int last = m_ranked.componentStarts[component + 1] - 1;
        Rect extent{std::numeric_limits<double>::max(), 0, std::numeric_limits<double>::lowest(),
                    m_picture.ranks[last].end};
        for (int rank = m_ranked.componentStarts[component]; rank <= last; ++rank) {
            for (const int box : {m_boxesOf[rank].front(), m_boxesOf[rank].back()}) {
                extent = extent.united(Rect::around({centerOf(box), 0}, m_ranked.boxes[box].breadth));
            }
        }
        return extent;
    }

    /// Components fill columns as long as the longest, or as a square of them all would be.
    void packComponents() {
        std::vector<Rect> extents;
        double area = 0;
        double length = 0;
        for (int component = 0; component + 1 < m_ranked.componentStarts.size(); ++component) {
            const Rect& extent = extents.emplace_back(extentOf(component));
            area += extent.width() * (extent.height() + componentSpacing);
            length = std::max(length, extent.height());
        }
        length = std::max(length, std::sqrt(area) * 0.8);
        Point corner{margin, margin};
        Rect all{};
        for (int component = 0; component < extents.size(); ++component) {
            const Rect& extent = extents[component];
            if (corner.y + extent.height() > length + margin) corner = {all.right + laneSpacing, margin};
            for (int rank = m_ranked.componentStarts[component]; rank < m_ranked.componentStarts[component + 1];
                 ++rank) {
                m_picture.ranks[rank].begin += corner.y;
                m_picture.ranks[rank].end += corner.y;
                for (const int box : m_boxesOf[rank]) m_ranked.boxes[box].center += std::round(corner.x - extent.left);
            }
            all = all.united(Rect::sized(corner, extent.width(), extent.height()));
            corner.y += extent.height() + componentSpacing;
        }
        m_picture.bounds = m_picture.flowDown(Rect{0, 0, all.right + margin, all.bottom + margin});
    }

    void placeCard(int card) {
        Rect& rect = m_picture.cards[card].rect;
        rect = rect.moved(centerOf(card) - rect.width() / 2, m_picture.ranks[m_rankOf[card]].begin);

        // Wires leave in the order of where they go.
        std::vector<std::pair<double, int>> wires;
        double total = 0;
        for (const int wire : drawnWiresOf(card)) {
            const auto isOfWire = [&](int link) { return m_picture.links[link].wire == wire; };
            const Link& link = m_picture.links[*std::ranges::find_if(m_adjacency.outgoing[card], isOfWire)];
            const int next = m_rankOf[card] + 1;
            wires.emplace_back(centerOf(m_rankOf[link.to] == next ? link.to : boxOf(link, next)), wire);
            total += roomFor(m_picture.wires[wire]);
        }
        std::ranges::sort(wires);
        double left = centerOf(card) - total / 2;
        for (const auto& [toward, index] : wires) {
            Wire& wire = m_picture.wires[index];
            const double room = roomFor(wire);
            wire.labelRect =
                wire.labelRect.moved(left + (room - wire.labelRect.width()) / 2, rect.bottom + labelOffset);
            left += room;
        }
    }

    void startRoute(Link& link) const {
        const auto add = [&](double x, double y) {
            const size_t size = link.route.size();
            if (size >= 2 && link.route[size - 1].x == x && link.route[size - 2].x == x) link.route.pop_back();
            link.route.push_back({x, y});
        };
        const double port = m_picture.wires[link.wire].labelRect.center().x;
        add(port, m_picture.cards[link.from].rect.bottom);
        add(port, m_picture.ranks[m_rankOf[link.from]].end);
        for (int rank = m_rankOf[link.from] + 1; rank < m_rankOf[link.to]; ++rank) {
            add(centerOf(boxOf(link, rank)), m_picture.ranks[rank].begin);
            add(centerOf(boxOf(link, rank)), m_picture.ranks[rank].end);
        }
    }

    /// Links arrive in the order of where they come from. Each goes as straight as the edge of the card allows.
    void routeInto(int card) {
        std::vector<Link*> links;
        for (const int index : m_adjacency.incoming[card]) startRoute(*links.emplace_back(&m_picture.links[index]));
        if (links.empty()) return;
        std::ranges::stable_sort(links, {}, [](const Link* link) { return link->route.back().x; });

        const Rect& rect = m_picture.cards[card].rect;
        const double center = rect.center().x;
        const double reach = std::max(0.0, rect.width() / 2 - (m_picture.isTopDown() ? 12 : 5));
        const double spacing = std::min(portSpacing, 2 * reach / double(links.size()));
        std::vector<double> ports;
        std::vector<int> priority;
        for (const Link* link : links) {
            const double from = link->route.back().x;
            const bool isOver = std::abs(from - center) <= reach;
            priority.push_back(isOver);
            ports.push_back(isOver              ? from
                            : links.size() == 1 ? center
                                                : center + std::copysign(reach * 0.7, from - center));
            if (ports.size() > 1) ports.back() = std::max(ports.back(), ports[ports.size() - 2]);
        }
        spreadApart(ports, std::vector(ports.size(), spacing), priority);
        for (int i = 0; i < links.size(); ++i) {
            const double port = std::clamp(ports[i], center - reach + i * spacing,
                                           center + reach - double(links.size() - 1 - i) * spacing);
            links[i]->route.push_back({port, rect.top - arrowLength});
            links[i]->route.push_back({port, rect.top});
        }
    }

    void recordPlaces() {
        const int cards = int(m_picture.cards.size());
        for (int rank = 0; rank < m_boxesOf.size(); ++rank) {
            for (const int box : m_boxesOf[rank]) {
                const Rect room =
                    Rect::around({centerOf(box), 0}, box < cards ? m_ranked.boxes[box].breadth - cardSpacing : 0);
                m_picture.ranks[rank].places.push_back(
                    {box < cards ? box : none, box < cards ? none : m_laneWires[box - cards], room.left, room.right});
            }
        }
    }

    Picture& m_picture;
    std::vector<int> m_rankOf;
    Adjacency m_adjacency;
    std::vector<int> m_firstLane;  ///< By wire: the first of its boxes, which follow each other.
    Buckets m_wiresOf;
    std::vector<int> m_laneWires;   ///< The wire of each box after those of the cards.
    std::vector<double> m_lengths;  ///< By card, with its labels.
    RankedBoxes m_ranked;
    std::vector<std::vector<int>> m_boxesOf;
};

void turnAndIndex(Picture& picture) {
    std::vector<Rect> rects;
    for (Card& card : picture.cards) rects.push_back(card.rect = picture.flowDown(card.rect));
    picture.cardIndex = SpatialIndex(rects);

    for (Wire& wire : picture.wires) wire.labelRect = picture.flowDown(wire.labelRect);
    rects.clear();
    for (Link& link : picture.links) {
        Rect& rect =
            rects.emplace_back(link.detached ? picture.cards[link.from].rect : picture.wires[link.wire].labelRect);
        for (Point& point : link.route) rect = rect.united(Rect::around(point = picture.flowDown(point)));
    }
    picture.linkIndex = SpatialIndex(rects);
}

}  // namespace

PicturePtr layOut(ShownNetPtr net, PictureOptions options, Graphviz& graphviz, const Progress& progress) {
    const auto picture = std::make_shared<Picture>(diagramOf(std::move(net), std::move(options)));
    progress.checkCancelled();
    Router(*picture, rankCards(*picture)).run(graphviz, progress);
    turnAndIndex(*picture);
    return picture;
}

}  // namespace kerf::layout
