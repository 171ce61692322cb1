#include "engine/layout/geometry/ranking.h"

#include <boost/pending/disjoint_sets.hpp>

#include <queue>

#include <algorithm>
#include <limits>
#include <set>

#include "engine/layout/geometry/cards.h"

namespace kerf::layout {
namespace {

constexpr int maxLinksAtCard = 32;
constexpr int maxCardsInRank = 40;
constexpr int maxConnectorsAtCard = 2;
/// A link may pass many ranks where few others do, as a residual does, but only a few where many links do.
constexpr int shortSpan = 16;
constexpr int maxSpan = 72;
constexpr int maxShortLanes = 32;
constexpr int maxLongLanes = 6;
constexpr int minTowers = 4;
constexpr int minCardsInTowers = 600;

/// Cards that links connect, numbered in order of their first card.
struct Components {
    explicit Components(const Picture& picture) : of(picture.cards.size()) {
        boost::disjoint_sets_with_storage<> sets(of.size());
        for (const Link& link : picture.links) {
            if (!link.detached) sets.union_set(link.from, link.to);
        }
        std::vector<int> numbers(of.size(), none);
        for (int card = 0; card < of.size(); ++card) {
            int& number = numbers[sets.find_set(card)];
            if (number == none) number = count++;
            of[card] = number;
        }
    }

    std::vector<int> of;
    int count = 0;
};

/// Leaves one link on a crowded side of a card, so that the main flow stays connected.
void detachAtHubs(Picture& picture) {
    const Adjacency adjacency(picture);
    for (int card = 0; card < picture.cards.size(); ++card) {
        for (const auto links : {adjacency.outgoing[card], adjacency.incoming[card]}) {
            if (links.size() <= maxLinksAtCard) continue;
            for (const int link : links.subspan(1)) picture.links[link].detached = true;
        }
    }
}

/// An order in which every link leads forwards. Folds can feed each other, and such a cycle is broken at its first
/// card.
std::vector<int> flowOrder(Picture& picture) {
    const Adjacency adjacency(picture);
    const int count = int(picture.cards.size());
    std::vector<int> waiting(count);
    std::priority_queue<int, std::vector<int>, std::greater<>> ready;
    for (int card = 0; card < count; ++card) {
        waiting[card] = int(adjacency.incoming[card].size());
        if (waiting[card] == 0) ready.push(card);
    }
    std::vector<int> order;
    std::vector<bool> done(count);
    for (int earliest = 0; order.size() < count;) {
        while (done[earliest]) ++earliest;
        if (ready.empty()) ready.push(earliest);
        const int card = ready.top();
        ready.pop();
        done[card] = true;
        order.push_back(card);
        for (const int index : adjacency.outgoing[card]) {
            Link& link = picture.links[index];
            if (done[link.to]) {
                link.detached = true;
            } else if (--waiting[link.to] == 0) {
                ready.push(link.to);
            }
        }
    }
    return order;
}

/// Moves each component to a range of ranks of its own, and gives where those start, followed by the end of the last.
std::vector<int> separateComponents(const Components& components, std::vector<int>& ranks,
                                    const std::vector<int>& spare = {}) {
    std::vector<int> lowest(components.count, std::numeric_limits<int>::max());
    std::vector<int> highest(components.count, std::numeric_limits<int>::min());
    for (int card = 0; card < ranks.size(); ++card) {
        const int component = components.of[card];
        lowest[component] = std::min(lowest[component], ranks[card]);
        highest[component] = std::max(highest[component], ranks[card]);
    }
    std::vector<int> starts{0};
    for (int component = 0; component < components.count; ++component) {
        starts.push_back(starts.back() + highest[component] - lowest[component] + 1 +
                         (spare.empty() ? 0 : spare[component]));
    }
    for (int card = 0; card < ranks.size(); ++card)
        ranks[card] += starts[components.of[card]] - lowest[components.of[card]];
    return starts;
}

/// Ranks with short links: a side input sits just before its reader, and a branch starts just after its fork.
std::vector<int> assignRanks(const Picture& picture, const std::vector<int>& order) {
    const Adjacency adjacency(picture);
    std::vector<int> ranks(order.size());
    const auto earliest = [&](int card) {
        int rank = 0;
        for (const int link : adjacency.incoming[card]) rank = std::max(rank, ranks[picture.links[link].from] + 1);
        return rank;
    };
    const auto latest = [&](int card) {
        int rank = std::numeric_limits<int>::max();
        for (const int link : adjacency.outgoing[card]) rank = std::min(rank, ranks[picture.links[link].to] - 1);
        return adjacency.outgoing[card].empty() ? ranks[card] : rank;
    };
    for (const int card : order) ranks[card] = earliest(card);
    for (auto card = order.rbegin(); card != order.rend(); ++card) ranks[*card] = latest(*card);
    for (const int card : order) {
        if (adjacency.incoming[card].size() >= adjacency.outgoing[card].size()) ranks[card] = earliest(card);
    }

    // Bands are cut between ranks, so no rank may be huge. Once one is full, later cards go to the next.
    const Components components(picture);
    std::vector<int> sizes(components.count);
    for (const int component : components.of) ++sizes[component];
    const int total = separateComponents(components, ranks, sizes).back();
    std::set<int> withRoom;
    for (int rank = 0; rank <= total; ++rank) withRoom.insert(withRoom.end(), rank);
    std::vector<int> filled(total);
    for (const int card : order) {
        const int rank = ranks[card] = *withRoom.lower_bound(std::max(ranks[card], earliest(card)));
        if (++filled[rank] == maxCardsInRank) withRoom.erase(rank);
    }
    return ranks;
}

/// The towers of a data-parallel net are tied together at every gradient, and side by side their edges would all cross.
/// Detaching those joins gives each tower a component of its own. True if there were any.
bool detachBetweenTowers(Picture& picture, const std::vector<int>& ranks) {
    const Adjacency adjacency(picture);
    const Components components(picture);
    const Buckets cardsIn(components.count, int(ranks.size()), [&](int card) { return components.of[card]; });
    bool found = false;
    for (int component = 0; component < components.count; ++component) {
        if (cardsIn[component].size() < minCardsInTowers) continue;
        std::vector<int> joins;
        std::set<int> used;
        for (const int card : cardsIn[component]) {
            std::set<int> producers;
            for (const int link : adjacency.incoming[card]) producers.insert(picture.links[link].from);
            if (producers.size() >= minTowers) joins.push_back(card);
            used.insert(ranks[card]);
        }
        if (cardsIn[component].size() < 2 * minTowers * used.size() || 5 * joins.size() < used.size()) continue;
        found = true;
        for (const int card : joins) {
            for (const int link : adjacency.incoming[card]) picture.links[link].detached = true;
        }
    }
    return found;
}

/// Short links get lanes first. The links of one wire share a lane.
void detachLongLinks(Picture& picture, const std::vector<int>& ranks) {
    const auto spanOf = [&](int index) {
        const Link& link = picture.links[index];
        return link.detached ? none : std::min(ranks[link.to] - ranks[link.from], maxSpan + 1);
    };
    const Buckets bySpan(maxSpan + 2, int(picture.links.size()), spanOf);
    std::vector<int> lanes(*std::ranges::max_element(ranks) + 1);
    std::vector<int> reached(picture.wires.size());
    // A value that needs connectors anyway, such as a mask that every layer reads, gets no long lane as well.
    std::vector<bool> goesFar(picture.wires.size());
    for (const int index : bySpan[maxSpan + 1]) goesFar[picture.links[index].wire] = true;
    for (int span = 2; span <= maxSpan + 1; ++span) {
        const int most = span <= shortSpan ? maxShortLanes : maxLongLanes;
        for (const int index : bySpan[span]) {
            Link& link = picture.links[index];
            const std::span added(&lanes[std::max(ranks[link.from] + 1, reached[link.wire])], &lanes[ranks[link.to]]);
            link.detached = (span > shortSpan && goesFar[link.wire]) ||
                            std::ranges::any_of(added, [&](int count) { return count >= most; });
            if (link.detached) continue;
            for (int& count : added) ++count;
            reached[link.wire] = ranks[link.to];
        }
    }
}

class ConnectorMaker {
public:
    ConnectorMaker(Picture& picture, std::vector<int>& ranks) : m_picture(picture), m_ranks(ranks) {}

    void addAll() {
        const int cards = int(m_picture.cards.size());
        const int links = int(m_picture.links.size());
        const Buckets leaving(cards, links, [&](int i) { return link(i).detached ? link(i).from : none; });
        const Buckets arriving(cards, links, [&](int i) { return link(i).detached ? link(i).to : none; });
        for (int card = 0; card < cards; ++card) {
            addOutConnectors(card, leaving[card]);
            addInConnectors(card, arriving[card]);
        }
    }

private:
    Link& link(int index) { return m_picture.links[index]; }

    /// The connector stands for the values of these wires.
    int addConnector(Card::Role role, int host, std::span<const int> wires) {
        std::vector<ValueId> values;
        for (const int wire : wires) values.push_back(m_picture.wires[wire].value);
        m_picture.cards.push_back(connectorCard(*m_picture.net, role, host, std::move(values)));
        m_ranks.push_back(m_ranks[host] + (role == Card::Role::OutConnector ? 1 : -1));
        return int(m_picture.cards.size()) - 1;
    }

    /// The wires that each connector of a card is to stand for.
    std::vector<std::vector<int>> wiresByConnector(std::span<const int> links) {
        std::set<int> wires;
        for (const int index : links) wires.insert(link(index).wire);
        if (wires.size() > maxConnectorsAtCard) return {{wires.begin(), wires.end()}};
        std::vector<std::vector<int>> singles;
        for (const int wire : wires) singles.push_back({wire});
        return singles;
    }

    void attach(int connector, int Link::* end, std::span<const int> links, std::span<const int> wires) {
        for (const int index : links) {
            if (wires.size() > 1 || link(index).wire == wires[0]) link(index).*end = connector;
        }
    }

    int addWire(Wire wire) {
        m_picture.wires.push_back(std::move(wire));
        return int(m_picture.wires.size()) - 1;
    }

    void addOutConnectors(int card, std::span<const int> links) {
        for (const std::vector<int>& wires : wiresByConnector(links)) {
            const int connector = addConnector(Card::Role::OutConnector, card, wires);
            const int wire = wires.size() == 1 ? wires[0] : addWire({.card = card});
            m_picture.links.push_back({.wire = wire, .from = card, .to = connector});
            attach(connector, &Link::outConnector, links, wires);
        }
    }

    void addInConnectors(int card, std::span<const int> links) {
        for (const std::vector<int>& wires : wiresByConnector(links)) {
            const int connector = addConnector(Card::Role::InConnector, card, wires);
            Wire wire = wires.size() == 1 ? m_picture.wires[wires[0]] : Wire();
            wire.card = connector;
            m_picture.links.push_back({.wire = addWire(std::move(wire)), .from = connector, .to = card});
            attach(connector, &Link::inConnector, links, wires);
        }
    }

    Picture& m_picture;
    std::vector<int>& m_ranks;
};

Buckets linksBy(const Picture& picture, int Link::* end) {
    return {int(picture.cards.size()), int(picture.links.size()),
            [&](int i) { return picture.links[i].detached ? none : picture.links[i].*end; }};
}

}  // namespace

Adjacency::Adjacency(const Picture& picture)
    : incoming(linksBy(picture, &Link::to)), outgoing(linksBy(picture, &Link::from)) {}

std::vector<int> rankCards(Picture& picture) {
    if (picture.cards.empty()) return {};
    detachAtHubs(picture);
    const std::vector<int> order = flowOrder(picture);
    std::vector<int> ranks = assignRanks(picture, order);
    if (detachBetweenTowers(picture, ranks)) ranks = assignRanks(picture, order);
    detachLongLinks(picture, ranks);
    ConnectorMaker(picture, ranks).addAll();

    const std::vector<int> starts = separateComponents(Components(picture), ranks);
    picture.ranks.resize(starts.back());
    for (int component = 0; component + 1 < starts.size(); ++component)
        picture.ranks[starts[component]].startsComponent = true;
    return ranks;
}

}  // namespace kerf::layout
