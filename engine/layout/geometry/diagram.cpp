#include "engine/layout/geometry/diagram.h"

#include <algorithm>
#include <map>
#include <utility>

#include "engine/base/text.h"
#include "engine/layout/geometry/buckets.h"
#include "engine/layout/geometry/cards.h"

namespace kerf::layout {
namespace {

constexpr int maxEndsAtFold = 4;
constexpr int maxEndsAtOp = 2;
constexpr int manyEnds = 200;

class DiagramBuilder {
public:
    explicit DiagramBuilder(Picture& picture)
        : m_picture(picture),
          m_net(*picture.net),
          m_graph(m_net.graph()),
          m_wireOf(m_graph.values.size(), none),
          m_lastReader(m_graph.values.size(), none),
          m_bundleOf(m_graph.values.size(), none),
          m_isInput(m_graph.values.size()) {
        for (const ValueId input : m_graph.inputs) m_isInput[input] = true;
    }

    void build() {
        const std::vector<bool> shown = shownNodes();
        addOpsAndFolds(shown);
        if (m_picture.options.only.empty()) bundleInputs();
        for (const NodeId node : m_net.drawnNodes()) {
            if (!shown[node]) continue;
            for (const ValueId value : m_graph.nodes[node].reads()) {
                if (!m_net.isParameter(value)) link(value, m_picture.cardOf[node]);
            }
        }
        if (m_picture.options.only.empty()) {
            for (const ValueId input : m_graph.inputs) {
                if (!m_net.isParameter(input) && m_bundleOf[input] == none) wireOf(input);
            }
            addOutputs();
        } else {
            addLooseEnds(shown);
        }
        // One value's shape would misname a link that carries several.
        for (Link& merged : m_picture.links) {
            if (merged.values == 1) continue;
            m_picture.wires.push_back(
                {m_picture.wires[merged.wire].value, merged.from, counted(merged.values, "value")});
            merged.wire = int(m_picture.wires.size()) - 1;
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

    bool isFold(int card) const { return card != none && m_picture.cards[card].role == Card::Role::Fold; }

    /// One card stands for the many inputs or outputs of a fold, and for those of an op in a net that has hundreds, as
    /// training nets do. Gives that card for each of `values`, or `none`.
    template <class CardOf>
    std::vector<int> bundle(const std::vector<ValueId>& values, Card::Role role, std::string_view noun,
                            const CardOf& cardOf) {
        const int cards = int(m_picture.cards.size());
        const Buckets atCard(cards, int(values.size()), [&](int i) { return cardOf(values[i]); });
        std::vector<int> bundles(values.size(), none);
        for (int card = 0; card < cards; ++card) {
            const bool isCrowded = (isFold(card) && atCard[card].size() > maxEndsAtFold) ||
                                   (values.size() > manyEnds && atCard[card].size() > maxEndsAtOp);
            if (!isCrowded) continue;
            const int added = addCard(valueCard(role, noValue, counted(int64_t(atCard[card].size()), noun)));
            for (const int i : atCard[card]) {
                bundles[i] = added;
                m_picture.cards[added].bundled.push_back(values[i]);
            }
        }
        return bundles;
    }

    void bundleInputs() {
        const std::vector<int> bundles = bundle(m_graph.inputs, Card::Role::Input, "input", [&](ValueId value) {
            const auto readers = m_net.readers().of(value);
            return readers.empty() || m_net.isParameter(value) ? none : m_picture.cardOf[readers.front()];
        });
        for (int i = 0; i < bundles.size(); ++i) m_bundleOf[m_graph.inputs[i]] = bundles[i];
    }

    void addOutputs() {
        const std::vector<int> bundles =
            bundle(m_graph.outputs, Card::Role::Output, "output", [&](ValueId value) { return makerOf(value); });
        for (int i = 0; i < bundles.size(); ++i) {
            bundles[i] == none ? addEnd(Card::Role::Output, m_graph.outputs[i]) : link(m_graph.outputs[i], bundles[i]);
        }
    }

    int addValueCard(Card::Role role, ValueId value) {
        return addCard(valueCard(role, value, m_graph.values[value].source));
    }

    /// `none` for a value that will get a card of its own.
    int makerOf(ValueId value) const {
        const NodeId producer = m_graph.values[value].producer;
        return producer == noNode ? m_bundleOf[value] : m_picture.cardOf[producer];
    }

    int wireOf(ValueId value) {
        if (m_wireOf[value] != none) return m_wireOf[value];
        int card = makerOf(value);
        if (card == none) card = addValueCard(m_isInput[value] ? Card::Role::Input : Card::Role::Outside, value);
        m_picture.wires.push_back({value, card, wireLabel(m_net, value)});
        return m_wireOf[value] = int(m_picture.wires.size()) - 1;
    }

    void link(ValueId value, int to) {
        const int maker = makerOf(value);
        if (maker == to || std::exchange(m_lastReader[value], to) == to) return;

        const auto standsForMany = [&](int card) { return isFold(card) || !m_picture.cards[card].bundled.empty(); };
        if (maker != none && (standsForMany(maker) || standsForMany(to))) {
            const auto [entry, isNew] = m_sharedLinks.try_emplace({maker, to}, int(m_picture.links.size()));
            if (!isNew) {
                ++m_picture.links[entry->second].values;
                return;
            }
        }
        const int wire = wireOf(value);
        m_picture.links.push_back({.wire = wire, .from = m_picture.wires[wire].card, .to = to});
    }

    void addEnd(Card::Role role, ValueId value) { link(value, addValueCard(role, value)); }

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
    std::vector<int> m_bundleOf;
    std::vector<bool> m_isInput;
    std::map<std::pair<int, int>, int> m_sharedLinks;
};

}  // namespace

Picture diagramOf(ShownNetPtr net, PictureOptions options) {
    Picture picture{std::move(net), std::move(options)};
    DiagramBuilder(picture).build();
    return picture;
}

}  // namespace kerf::layout
