#include "engine/layout/diagram.h"

#include <algorithm>
#include <map>
#include <utility>

#include "engine/layout/buckets.h"
#include "engine/layout/cards.h"

namespace kerf::layout {
namespace {

class DiagramBuilder {
public:
    explicit DiagramBuilder(Picture& picture)
        : m_picture(picture),
          m_net(*picture.net),
          m_graph(m_net.graph()),
          m_wireOf(m_graph.values.size(), none),
          m_lastReader(m_graph.values.size(), none),
          m_isInput(m_graph.values.size()) {
        for (const ValueId input : m_graph.inputs) m_isInput[input] = true;
    }

    void build() {
        const std::vector<bool> shown = shownNodes();
        addOpsAndFolds(shown);
        for (const NodeId node : m_net.drawnNodes()) {
            if (!shown[node]) continue;
            for (const ValueId value : m_graph.nodes[node].reads()) {
                if (!m_net.isParameter(value)) link(value, m_picture.cardOf[node]);
            }
        }
        if (m_picture.options.only.empty()) {
            for (const ValueId input : m_graph.inputs) {
                if (!m_net.isParameter(input)) wireOf(input);
            }
            for (const ValueId output : m_graph.outputs) addEnd(Card::Role::Output, output);
        } else {
            addLooseEnds(shown);
        }
    }

private:
    int addCard(Card card) {
        m_picture.cards.push_back(std::move(card));
        return int(m_picture.cards.size()) - 1;
    }

    std::vector<bool> shownNodes() const {
        std::vector<bool> shown(m_graph.nodes.size(), m_picture.options.only.empty());
        for (const NodeId node : m_picture.options.only) shown[m_net.host(node)] = true;
        return shown;
    }

    void addOpsAndFolds(const std::vector<bool>& shown) {
        const PictureOptions& options = m_picture.options;
        const std::vector<int> hiders =
            options.open.empty() ? std::vector<int>() : options.outline->hiders(options.open);
        const auto hiderOf = [&](int node) {
            const bool mayHide = !hiders.empty() && shown[node] && m_net.host(NodeId(node)) == node;
            return mayHide && options.outline->foldOf[node] != noFold ? hiders[options.outline->foldOf[node]] : noFold;
        };
        const Buckets hidden(int(hiders.size()), int(m_graph.nodes.size()), hiderOf);

        std::vector<int>& cardOf = m_picture.cardOf;
        cardOf.assign(m_graph.nodes.size(), none);
        for (const NodeId node : m_net.drawnNodes()) {
            if (!shown[node] || cardOf[node] != none) continue;
            if (const int fold = hiderOf(node); fold != noFold) {
                const int card = addCard(foldCard(m_net, *options.outline, fold, hidden[fold]));
                for (const int member : hidden[fold]) cardOf[member] = card;
            } else {
                cardOf[node] = addCard(opCard(m_net, node, options.names));
            }
        }
        for (int node = 0; node < cardOf.size(); ++node) cardOf[node] = cardOf[m_net.host(NodeId(node))];
    }

    /// `none` for a value that no op of the picture makes.
    int makerOf(ValueId value) const {
        const NodeId producer = m_graph.values[value].producer;
        return producer == noNode ? none : m_picture.cardOf[producer];
    }

    int wireOf(ValueId value) {
        if (m_wireOf[value] != none) return m_wireOf[value];
        int card = makerOf(value);
        if (card == none)
            card = addCard(valueCard(m_net, m_isInput[value] ? Card::Role::Input : Card::Role::Outside, value));
        m_picture.wires.push_back({value, card, wireLabel(m_net, value)});
        return m_wireOf[value] = int(m_picture.wires.size()) - 1;
    }

    void link(ValueId value, int to) {
        const int maker = makerOf(value);
        if (maker == to || std::exchange(m_lastReader[value], to) == to) return;
        const auto isFold = [&](int card) { return m_picture.cards[card].role == Card::Role::Fold; };
        if (maker != none && (isFold(maker) || isFold(to))) {
            const auto [entry, isNew] = m_foldLinks.try_emplace({maker, to}, int(m_picture.links.size()));
            if (!isNew) {
                ++m_picture.links[entry->second].values;
                return;
            }
        }
        const int wire = wireOf(value);
        m_picture.links.push_back({.wire = wire, .from = m_picture.wires[wire].card, .to = to});
    }

    void addEnd(Card::Role role, ValueId value) { link(value, addCard(valueCard(m_net, role, value))); }

    void addLooseEnds(const std::vector<bool>& shown) {
        for (const NodeId node : m_net.drawnNodes()) {
            if (!shown[node]) continue;
            for (const ValueId value : m_graph.nodes[node].outputs) {
                if (value == noValue) continue;
                if (m_net.readers().isOutput(value)) {
                    addEnd(Card::Role::Output, value);
                } else if (std::ranges::any_of(m_net.readers().of(value),
                                               [&](NodeId reader) { return !shown[reader]; })) {
                    addEnd(Card::Role::Outside, value);
                }
            }
        }
    }

    Picture& m_picture;
    const ShownNet& m_net;
    const Graph& m_graph;
    std::vector<int> m_wireOf;
    std::vector<int> m_lastReader;  ///< So that a value read twice by one card has one link.
    std::vector<bool> m_isInput;
    std::map<std::pair<int, int>, int> m_foldLinks;
};

}  // namespace

Picture diagramOf(ShownNetPtr net, PictureOptions options) {
    Picture picture{std::move(net), std::move(options)};
    DiagramBuilder(picture).build();
    return picture;
}

}  // namespace kerf::layout
