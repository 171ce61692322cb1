#include "widgets/canvas/viewpoint.h"

namespace kerf {

using namespace layout;

namespace {

constexpr size_t maxAnchors = 24;

/// The middle of the edge at which the flow enters a card. A fold opens away from there.
Point entryOf(const Picture& picture, int card) {
    const Rect rect = picture.flowDown(picture.cards[card].rect);
    return picture.flowDown(Point{rect.center().x, rect.top});
}

const std::string& outputNameOf(const Graph& graph, NodeId id) {
    const Node& node = graph.nodes[id];
    return node.outputs.empty() || node.outputs[0] == noValue ? node.name : graph.values[node.outputs[0]].name;
}

}  // namespace

Viewpoint::Viewpoint(const Canvas& canvas, NodeId preferred) : m_zoom(canvas.camera().zoom) {
    if (!canvas.picture() || (canvas.isAtStart() && preferred == noNode)) return;
    const Picture& picture = *canvas.picture();
    const Point middle = canvas.camera().center;
    const auto add = [&](NodeId node) {
        const Point entry = entryOf(picture, picture.cardOf[node]);
        m_anchors.push_back(
            {outputNameOf(picture.net->graph(), node), QPointF(entry.x - middle.x, entry.y - middle.y) * m_zoom});
    };
    if (preferred != noNode && picture.cardOf[preferred] != none) add(preferred);

    std::vector<int> cards = picture.cardIndex.find(canvas.visibleArea());
    std::erase_if(cards, [&](int card) { return !picture.cards[card].holdsOps(); });
    const auto last = cards.begin() + ptrdiff_t(std::min(cards.size(), maxAnchors));
    std::ranges::partial_sort(cards, last, {}, [&](int card) {
        const Point center = picture.cards[card].rect.center();
        return std::hypot(center.x - middle.x, center.y - middle.y);
    });
    for (auto card = cards.begin(); card != last; ++card) add(picture.cards[*card].node);
}

std::vector<NodeId> Viewpoint::nodesIn(const Graph& graph) const {
    std::vector<NodeId> nodes(m_anchors.size(), noNode);
    for (int node = 0; node < graph.nodes.size() && !m_anchors.empty(); ++node) {
        const auto anchor = std::ranges::find(m_anchors, outputNameOf(graph, NodeId(node)), &Anchor::output);
        if (anchor != m_anchors.end()) nodes[anchor - m_anchors.begin()] = NodeId(node);
    }
    return nodes;
}

NodeId Viewpoint::anchorIn(const Graph& graph) const {
    for (const NodeId node : nodesIn(graph)) {
        if (node != noNode) return node;
    }
    return noNode;
}

void Viewpoint::restore(Canvas& canvas) const {
    const Picture& picture = *canvas.picture();
    const std::vector<NodeId> nodes = nodesIn(picture.net->graph());
    for (int i = 0; i < nodes.size(); ++i) {
        if (nodes[i] == noNode || picture.cardOf[nodes[i]] == none) continue;
        const Point entry = entryOf(picture, picture.cardOf[nodes[i]]);
        const QPointF offset = m_anchors[i].offset / m_zoom;
        return canvas.moveTo({{entry.x - offset.x(), entry.y - offset.y()}, m_zoom});
    }
    canvas.showStart();
}

}  // namespace kerf
