#include "widgets/canvas/navigator.h"

#include <iterator>

#include "engine/base/text.h"
#include "engine/layout/structure/search.h"
#include "widgets/common/strings.h"

namespace kerf {

using namespace layout;
using Motion = Canvas::Motion;

namespace {

constexpr size_t maxPlaces = 100;
constexpr int neighbourhoodSteps = 2;

/// Nothing if the picture shows none of them.
std::optional<Rect> boundsOf(const Picture& picture, const std::vector<NodeId>& nodes) {
    std::optional<Rect> bounds;
    for (const NodeId node : nodes) {
        if (const int card = picture.cardOf[node]; card != none) {
            bounds = picture.cards[card].rect.united(bounds.value_or(picture.cards[card].rect));
        }
    }
    return bounds;
}

}  // namespace

Navigator::Navigator(Scene& scene, Canvas& canvas) : m_scene(scene), m_canvas(canvas) {
    connect(&canvas, &Canvas::clicked, this, &Navigator::click);
    connect(&canvas, &Canvas::doubleClicked, this, [this](const Hit& hit) {
        if (hit.card != none && m_scene.picture() && !m_scene.isLayingOut()) openCard(hit.card);
    });
    connect(&canvas, &Canvas::banded, this, [this](const std::vector<int>& cards, Qt::KeyboardModifiers modifiers) {
        if (m_scene.picture()) selectCards(cards, modifiers.testFlag(Qt::ControlModifier));
    });
    connect(&canvas, &Canvas::menuRequested, this, [this](const std::optional<Hit>& hit, QPoint position) {
        const Picture* picture = m_scene.picture();
        if (!picture) return;
        if (!hit) {
            if (const int card = selectedCard(); card != none) {
                position = m_canvas.mapToGlobal(m_canvas.toWidget(picture->cards[card].rect.center()).toPoint());
            }
        } else if (hit->card != none && picture->cards[hit->card].holdsOps()) {
            if (!std::ranges::binary_search(m_scene.state().selection, picture->cards[hit->card].node))
                selectCards({hit->card}, false);
        } else if (hit->value != noValue) {
            select({}, hit->value);
        }
        Q_EMIT menuRequested(position);
    });
}

void Navigator::select(std::vector<NodeId> nodes, ValueId value) {
    m_scene.setSelection(std::move(nodes), value);
    if (value == noValue) {
        Q_EMIT selectionChanged();
    } else {
        Q_EMIT valueClicked(value);
    }
}

void Navigator::selectCards(const std::vector<int>& cards, bool toggles) {
    std::vector<NodeId> nodes;
    const std::vector<NodeId> kept = toggles ? m_scene.state().selection : std::vector<NodeId>();
    std::ranges::set_symmetric_difference(kept, nodesOn(*m_scene.picture(), cards), std::back_inserter(nodes));
    select(std::move(nodes));
}

void Navigator::selectAll() {
    if (!m_scene.picture()) return;
    std::vector<int> cards(m_scene.picture()->cards.size());
    std::iota(cards.begin(), cards.end(), 0);
    selectCards(cards, false);
}

int Navigator::selectedCard() const {
    const Picture* picture = m_scene.picture();
    const std::vector<NodeId>& selection = m_scene.state().selection;
    if (!picture || selection.empty()) return none;
    return picture->cardOf[std::ranges::binary_search(selection, m_lead) ? m_lead : selection.front()];
}

void Navigator::click(const Hit& hit, Qt::KeyboardModifiers modifiers) {
    if (!m_scene.picture()) return;
    const Card* card = hit.card == none ? nullptr : &m_scene.picture()->cards[hit.card];
    const bool toggles = modifiers & (Qt::ControlModifier | Qt::ShiftModifier);
    if (hit.frame != noFold) return setFoldOpen(hit.frame, false);
    if (card && card->isConnector()) return followConnector(hit.card);
    if (card && hit.row != none && card->rows[hit.row].nested != none)
        return enter(card->node, card->rows[hit.row].nested);
    if (card && card->holdsOps() && (toggles || hit.value == noValue)) return selectCards({hit.card}, toggles);
    if (toggles) return;
    if (hit.value == noValue) m_scene.setFound({});
    select({}, hit.value);
}

void Navigator::followConnector(int connector) {
    const Picture& picture = *m_scene.picture();
    const Card& other = picture.cards[partnerOf(picture, connector)];
    remember();
    m_canvas.moveTo({other.rect.center(), m_canvas.camera().zoom}, Motion::Glide);
    if (const ValueId value = std::max(picture.cards[connector].value, other.value); value != noValue) {
        select({}, value);
    } else {
        selectCards({other.host}, false);
    }
}

void Navigator::moveSelection(Step step, bool extends) {
    const Picture* picture = m_scene.picture();
    if (!picture) return;
    int card = selectedCard();
    if (card != none) {
        card = neighbourOf(*picture, card, step);
    } else if (const NodeId node = Viewpoint(m_canvas).anchorIn(picture->net->graph()); node != noNode) {
        card = picture->cardOf[node];
    } else if (!picture->cards.empty() && picture->cards.front().holdsOps()) {
        card = 0;
    }
    if (card == none) return;
    m_canvas.bringIntoView(picture->cards[card].rect.grown(24), Motion::Glide);
    m_lead = picture->cards[card].node;
    if (!extends || !std::ranges::binary_search(m_scene.state().selection, m_lead)) selectCards({card}, extends);
}

void Navigator::escape() {
    const Scene::State& state = m_scene.state();
    if (m_scene.hasFound()) return m_scene.setFound({});
    if (!state.selection.empty() || state.value != noValue) return select({});
    showWholeNet();
}

void Navigator::show(const std::vector<NodeId>& nodes, bool centered) {
    m_scene.whenLaidOut([=, this] {
        const auto arrive = [=, this] {
            const std::optional<Rect> bounds = boundsOf(*m_scene.picture(), nodes);
            const double zoom = m_canvas.camera().zoom;
            if (!bounds) return m_canvas.showStart();
            if (centered || (nodes.size() == 1 && zoom < readableZoom / 2))
                return m_canvas.moveTo(m_canvas.lookingAt(bounds->center(), zoom < readableZoom ? 1 : zoom));
            m_canvas.bringIntoView(bounds->grown(24), Motion::Jump);
        };
        Scene::State state = m_scene.state();
        if (std::ranges::any_of(nodes, [&](NodeId node) { return m_scene.picture()->cardOf[node] == none; }))
            state.only.clear();
        if (nodes.size() == 1 && !state.open.empty()) {
            for (int fold = state.outline->foldOf[nodes[0]]; fold != noFold; fold = state.outline->folds[fold].parent)
                state.open[fold] = true;
        }
        m_scene.setState(std::move(state), arrive);
    });
}

void Navigator::jumpTo(const std::vector<NodeId>& nodes) {
    remember();
    select(nodes);
    show(nodes, nodes.size() == 1);
}

void Navigator::glimpse(const std::vector<NodeId>& nodes) {
    const Picture* picture = m_scene.picture();
    if (!picture || nodes.empty()) return;
    const Rect visible = m_canvas.visibleArea();
    const auto isInView = [&](NodeId node) {
        return picture->cardOf[node] != none && visible.contains(picture->cards[picture->cardOf[node]].rect.center());
    };
    const std::optional<Rect> first = boundsOf(*picture, {nodes.front()});
    if (first && std::ranges::none_of(nodes, isInView))
        m_canvas.moveTo(m_canvas.lookingAt(first->center(), m_canvas.camera().zoom), Motion::Glide);
}

void Navigator::fit() {
    if (!m_canvas.picture()) return;
    const Rect& bounds = m_canvas.picture()->bounds;
    m_canvas.moveTo({bounds.center(), std::min(m_canvas.zoomToFit(bounds), 1.0)}, Motion::Glide);
}

void Navigator::openCard(int index) {
    const Card& card = m_scene.picture()->cards[index];
    if (card.role == Card::Role::Fold) return setFoldOpen(card.fold, true);
    const auto row = std::ranges::find_if(card.rows, [](const Row& each) { return each.nested != none; });
    if (row != card.rows.end()) enter(card.node, row->nested);
}

void Navigator::openSelection() {
    if (const int card = selectedCard(); card != none) openCard(card);
}

void Navigator::setFoldOpen(int fold, bool open) {
    Scene::State state = m_scene.state();
    if (state.outline != m_scene.picture()->options.outline) return;
    if (state.open.empty()) state.open.assign(state.outline->folds.size(), true);
    state.open[fold] = open;
    // The selection goes on from the fold's first op, so that the keyboard can go deeper or back out.
    const NodeId first = m_scene.net()->host(state.outline->folds[fold].first);
    remember();
    m_scene.setState(std::move(state), [this, first, viewpoint = Viewpoint(m_canvas, first)] {
        viewpoint.restore(m_canvas);
        const int card = m_scene.picture()->cardOf[first];
        if (card == none) return;
        m_canvas.bringIntoView(m_scene.picture()->cards[card].rect.grown(24), Motion::Jump);
        selectCards({card}, false);
    });
}

void Navigator::collapseSelection() {
    const int index = selectedCard();
    if (index == none) return;
    const Card& card = m_scene.picture()->cards[index];
    const Outline& outline = *m_scene.picture()->options.outline;
    const int fold = card.role == Card::Role::Fold ? outline.folds[card.fold].parent : outline.foldOf[card.node];
    if (fold != noFold) return setFoldOpen(fold, false);
    Q_EMIT message("The selection lies in no scope, group or block");
}

void Navigator::setAllOpen(bool open) {
    Scene::State state = m_scene.state();
    if (!state.outline || (open && state.open.empty())) return;
    state.open.assign(state.outline->folds.size(), open);
    remember();
    m_scene.setState(std::move(state));
}

void Navigator::enter(NodeId owner, int attribute) {
    const ShownNetPtr outer = m_scene.net();
    const GraphPtr nested = *outer->graph().nodes[owner].attributes[attribute].as<GraphPtr>();
    Scene::State state{m_scene.state().levels};
    state.levels.push_back({std::make_shared<const ShownNet>(*outer, owner, nested), owner, attribute});
    remember();
    goTo(std::move(state), [this] { m_canvas.showStart(); });
}

void Navigator::leaveTo(int level) {
    const std::vector<Scene::Level> levels = m_scene.state().levels;
    if (level < 0 || level + 1 >= levels.size()) return showWholeNet();
    const NodeId owner = levels[level + 1].owner;
    // The last visit to that net has its open folds, and the user's place in it.
    Place place{{{levels.begin(), levels.begin() + level + 1}}};
    for (const Place& past : m_past) {
        if (past.state.levels == place.state.levels) place = past;
    }
    place.state.selection = {owner};
    place.state.value = noValue;
    remember();
    goTo(place.state, [this, viewpoint = place.viewpoint, owner] {
        viewpoint.restore(m_canvas);
        show({owner}, false);
    });
}

void Navigator::trace(std::vector<NodeId> nodes, std::string_view what) {
    Q_EMIT message(shown(fmt::format("{} {}. Esc clears the highlight", counted(int64_t(nodes.size()), "op"), what)));
    m_scene.setFound(std::move(nodes));
}

void Navigator::traceUpstream() {
    trace(upstreamOf(*m_scene.net(), m_scene.state().selection), "up to and with the selection");
}

void Navigator::traceDownstream() {
    trace(downstreamOf(*m_scene.net(), m_scene.state().selection), "from the selection on");
}

void Navigator::tracePaths() {
    std::vector<NodeId> nodes = pathsBetween(*m_scene.net(), m_scene.state().selection);
    if (!nodes.empty()) return trace(std::move(nodes), "on the paths");
    Q_EMIT message("No path joins these ops");
}

void Navigator::showNeighbourhood() {
    Scene::State state = m_scene.state();
    state.only = neighbourhoodOf(*m_scene.net(), state.only.empty() ? state.selection : state.only, neighbourhoodSteps);
    remember();
    m_scene.setState(std::move(state), [this] {
        m_canvas.showStart();
        if (const auto bounds = boundsOf(*m_scene.picture(), m_scene.state().selection))
            m_canvas.bringIntoView(*bounds, Motion::Jump);
    });
}

void Navigator::showWholeNet() {
    Scene::State state = m_scene.state();
    if (state.only.empty()) return;
    const NodeId anchor = state.selection.empty() ? state.only.front() : state.selection.front();
    const Viewpoint viewpoint = m_scene.picture() ? Viewpoint(m_canvas, anchor) : Viewpoint();
    state.only.clear();
    remember();
    m_scene.setState(std::move(state), [this, viewpoint] { viewpoint.restore(m_canvas); });
}

void Navigator::remember() {
    if (m_past.size() == maxPlaces) m_past.erase(m_past.begin());
    m_past.push_back({m_scene.state(), Viewpoint(m_canvas)});
    m_future.clear();
}

void Navigator::forgetHistory() {
    m_past.clear();
    m_future.clear();
}

void Navigator::goTo(Scene::State state, const Scene::Arrival& arrival) {
    const bool changesNet = state.levels != m_scene.state().levels;
    m_scene.setState(std::move(state), arrival);
    if (changesNet) Q_EMIT netChanged();
    select(m_scene.state().selection, m_scene.state().value);
}

void Navigator::travel(std::vector<Place>& from, std::vector<Place>& to) {
    if (from.empty()) return;
    Place place = std::move(from.back());
    from.pop_back();
    to.push_back({m_scene.state(), Viewpoint(m_canvas)});
    goTo(std::move(place.state), [this, viewpoint = place.viewpoint] { viewpoint.restore(m_canvas); });
}

}  // namespace kerf
