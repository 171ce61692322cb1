#include "widgets/canvas/scene.h"

#include <utility>

#include "engine/layout/geometry/layout.h"
#include "engine/partition/cut.h"
#include "widgets/canvas/picture_export.h"

namespace kerf {

using namespace layout;

namespace {

constexpr int previewedNet = 5000;
constexpr int opsInPreview = 300;

/// The ops near `anchor`, which take no time to lay out.
std::vector<NodeId> previewAround(const ShownNet& net, NodeId anchor) {
    const std::vector<NodeId>& nodes = net.drawnNodes();
    const ptrdiff_t middle = std::ranges::lower_bound(nodes, anchor) - nodes.begin();
    const auto first =
        nodes.begin() + std::clamp<ptrdiff_t>(middle - opsInPreview / 2, 0, std::ssize(nodes) - opsInPreview);
    return {first, first + opsInPreview};
}

bool hidesOps(const std::vector<bool>& open) { return std::ranges::find(open, false) != open.end(); }

}  // namespace

Scene::Scene(Canvas& canvas) : m_canvas(canvas) {
    connect(&m_jobs, &Jobs::statusChanged, this, [this] {
        if (const auto status = m_jobs.status(); status && status->fraction >= 0)
            Q_EMIT layoutProgress(status->fraction);
    });
    connect(&m_jobs, &Jobs::failed, this, [this](const QString& message) {
        abandonLayout(message);
        Q_EMIT layoutFailed(message);
    });
}

const Picture* Scene::picture() const {
    const PicturePtr& shown = m_canvas.picture();
    return shown && shown->net == net() ? shown.get() : nullptr;
}

void Scene::setNet(const GraphPtr& graph, const ShapesPtr& shapes) {
    const std::vector<Level> before = std::exchange(m_state.levels, {});
    const bool isSameGraph = !before.empty() && before.front().net->graphPtr() == graph;
    dropOutline();
    m_found.clear();
    if (!isSameGraph) {
        m_state = {};
        m_cut = nullptr;
        m_times.clear();
        m_highlight.clear();
        m_afterLayout = {};
    }
    if (!graph) {
        m_beforeEdit = {};
        abandonLayout({});
        restyle(nullptr);
        Q_EMIT changed();
        return;
    }
    m_state.levels.push_back({std::make_shared<const ShownNet>(graph, shapes)});
    for (size_t depth = 1; isSameGraph && depth < before.size(); ++depth) {
        Level level = before[depth];
        level.net = std::make_shared<const ShownNet>(*net(), level.owner, level.net->graphPtr());
        m_state.levels.push_back(level);
    }
    startLayout({});
}

void Scene::dropOutline() {
    if (m_state.outline) m_beforeEdit = {.outline = m_state.outline, .open = m_state.open};
    m_state.outline = nullptr;
    m_state.open.clear();
}

void Scene::setCut(std::shared_ptr<const Cut> cut) {
    const bool fits = cut && net() && cut->groupOf.size() == m_state.levels.front().net->graph().nodes.size();
    m_cut = fits ? std::move(cut) : nullptr;
    if (m_settings.collapse == Collapse::Groups && net() && !isNested()) {
        dropOutline();
        startLayout({});
    } else if (picture()) {
        restyle(m_canvas.picture());
    }
}

void Scene::setTimes(std::vector<double> milliseconds) {
    m_times = std::move(milliseconds);
    if (picture() && m_settings.colorBy == ColorBy::Time) restyle(m_canvas.picture());
}

void Scene::setSettings(const Settings& settings) {
    const Settings before = std::exchange(m_settings, settings);
    if (settings.collapse != before.collapse) {
        dropOutline();
        m_beforeEdit = {};
    }
    if (settings.theme != before.theme || settings.colorBy != before.colorBy) restyle(m_canvas.picture());
    if (net() && (settings.collapse != before.collapse || settings.direction != before.direction ||
                  settings.names != before.names)) {
        startLayout({});
    }
    Q_EMIT changed();
}

void Scene::setState(State state, const Arrival& arrival) {
    const State before = std::exchange(m_state, std::move(state));
    if (m_state.levels != before.levels) {
        m_afterLayout = {};
        m_found.clear();
        m_beforeEdit = {};
    }
    if (!picture() || isLayingOut() || m_state.outline != before.outline || m_state.open != before.open ||
        m_state.only != before.only) {
        return startLayout(arrival);
    }
    emphasize();
    if (arrival) arrival();
    Q_EMIT changed();
}

void Scene::setSelection(std::vector<NodeId> nodes, ValueId value) {
    std::ranges::sort(nodes);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    if (nodes == m_state.selection && value == m_state.value) return;
    m_state.selection = std::move(nodes);
    m_state.value = value;
    emphasize();
    Q_EMIT changed();
}

void Scene::setHighlight(std::vector<NodeId> nodes) {
    if (nodes == m_highlight) return;
    m_highlight = std::move(nodes);
    if (!m_highlight.empty()) m_found.clear();
    emphasize();
}

void Scene::setFound(std::vector<NodeId> nodes) {
    if (nodes == m_found) return;
    m_found = std::move(nodes);
    emphasize();
    Q_EMIT changed();
}

StyleOptions Scene::styleOptions() const {
    if (isNested()) return {m_settings.theme, m_settings.colorBy};
    return {m_settings.theme, m_settings.colorBy, m_cut.get(), m_times};
}

Emphasis Scene::emphasisIn(const Picture& picture) const {
    if (picture.net != net()) return {};
    Emphasis emphasis{cardsShowing(picture, m_state.selection),
                      cardsShowing(picture, hasFound() || isNested() ? m_found : m_highlight), m_state.value};
    // An input or an output is lit along with the op next to it.
    for (const Link& link : picture.links) {
        if (emphasis.lit.empty()) break;
        for (const auto& [end, other] : {std::pair(link.from, link.to), std::pair(link.to, link.from)}) {
            const bool isValue = !picture.cards[end].holdsOps() && !picture.cards[end].isConnector();
            if (isValue && picture.cards[other].holdsOps() && emphasis.lit[other]) emphasis.lit[end] = true;
        }
    }
    return emphasis;
}

void Scene::emphasize() {
    if (picture()) m_canvas.setEmphasis(emphasisIn(*picture()));
}

void Scene::restyle(const PicturePtr& picture) {
    if (!picture) return m_canvas.setPicture(nullptr, {m_settings.theme}, {});
    const StyleOptions options =
        picture->net == net() ? styleOptions() : StyleOptions{m_settings.theme, m_settings.colorBy};
    m_canvas.setPicture(picture, styleOf(*picture, options), emphasisIn(*picture));
}

void Scene::startLayout(const Arrival& arrival) {
    const bool wasIdle = !isLayingOut();
    m_canvas.setPlaceholder("Laying out…");
    // An earlier picture of the whole net is a better stand-in than a part of the new one.
    const PicturePtr& earlier = m_canvas.picture();
    startJob(!arrival && (!earlier || hidesOps(earlier->options.open)), arrival);
    if (wasIdle) Q_EMIT layoutStarted();
    Q_EMIT changed();
}

void Scene::startJob(bool mayPreview, const Arrival& arrival) {
    const PictureOptions wanted{m_settings.direction, m_settings.names, m_state.outline, m_state.open, m_state.only};
    const Collapse collapse =
        m_settings.collapse == Collapse::Groups && isNested() ? Collapse::Automatic : m_settings.collapse;
    const NodeId anchor = mayPreview ? Viewpoint(m_canvas).anchorIn(net()->graph()) : noNode;
    m_jobs.start("Laying out", [=, this, net = net(), cut = m_cut, before = m_beforeEdit,
                                graphviz = m_graphviz](const Progress& progress) {
        PictureOptions options = wanted;
        if (!options.outline) {
            options.outline = std::make_shared<const Outline>(outlineOf(*net, collapse, cut.get()));
            if (startsCollapsed(*net, collapse)) options.open = overviewOf(*options.outline);
            if (!before.open.empty()) {
                options.open.resize(options.outline->folds.size(), true);
                carryOver(*before.outline, before.open, *options.outline, options.open);
            }
        }
        const bool isPreview =
            mayPreview && options.only.empty() && !hidesOps(options.open) && net->drawnNodes().size() > previewedNet;
        if (isPreview) options.only = previewAround(*net, anchor);
        return [this, isPreview, arrival, picture = layOut(net, std::move(options), *graphviz, progress)] {
            m_state.outline = picture->options.outline;
            m_state.open = picture->options.open;
            if (isPreview) startJob(false, {});
            show(picture, arrival);
        };
    });
}

void Scene::show(const PicturePtr& picture, const Arrival& arrival) {
    const Viewpoint viewpoint(m_canvas);
    m_canvas.setPlaceholder("This net has no ops");
    restyle(picture);
    arrival ? arrival() : viewpoint.restore(m_canvas);
    if (!isLayingOut() && m_afterLayout) std::exchange(m_afterLayout, {})();
    Q_EMIT changed();
    if (!isLayingOut()) Q_EMIT layoutFinished();
}

void Scene::whenLaidOut(std::function<void()> work) {
    if (isLayingOut()) {
        m_afterLayout = std::move(work);
    } else if (picture()) {
        work();
    }
}

void Scene::cancelLayout() {
    if (isLayingOut()) abandonLayout("The layout was cancelled. File > Reload starts it again.");
}

/// The state goes back to what the canvas shows, if that is still of this net.
void Scene::abandonLayout(const QString& placeholder) {
    m_jobs.cancelAll();
    m_afterLayout = {};
    m_canvas.setPlaceholder(placeholder);
    if (const Picture* shown = picture()) {
        m_settings.direction = shown->options.direction;
        m_settings.names = shown->options.names;
        m_state.outline = shown->options.outline;
        m_state.open = shown->options.open;
        m_state.only = shown->options.only;
    }
    restyle(picture() ? m_canvas.picture() : nullptr);
    Q_EMIT changed();
}

std::function<void(const Progress&)> Scene::pictureWriter(const Path& path, bool selectionOnly) const {
    require(picture() != nullptr, "there is no picture to export yet");
    require(!selectionOnly || !m_state.selection.empty(), "no op is selected");
    PictureOptions options = picture()->options;
    options.only = selectionOnly ? m_state.selection : m_state.only;
    return [path, options, net = net(), style = styleOptions(), cut = m_cut, times = m_times,
            graphviz = m_graphviz](const Progress& progress) {
        const PicturePtr picture = layOut(net, options, *graphviz, progress);
        const std::span<const double> ownTimes(times.data(), style.milliseconds.size());
        savePicture(*picture,
                    styleOf(*picture, {style.theme, style.colorBy, style.cut ? cut.get() : nullptr, ownTimes}), path,
                    progress);
    };
}

}  // namespace kerf
