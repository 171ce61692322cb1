#include "widgets/canvas/graph_view.h"

#include <utility>

#include "engine/base/text.h"
#include "widgets/canvas/navigator.h"
#include "widgets/canvas/overlays.h"
#include "widgets/canvas/search_bar.h"
#include "widgets/canvas/view_actions.h"
#include "widgets/common/strings.h"

namespace kerf {
namespace {

constexpr int overlayMargin = 10;
constexpr int searchWidth = 420;

std::vector<std::string> stepsTo(const Scene::State& state) {
    std::vector<std::string> steps;
    for (const Scene::Level& level : state.levels) {
        if (steps.empty()) {
            steps.push_back(level.net->graph().name.empty() ? "Net" : level.net->graph().name);
        } else {
            const Node& owner = state.levels[steps.size() - 1].net->graph().nodes[level.owner];
            steps.push_back(owner.type + " · " + owner.attributes[level.attribute].name);
        }
    }
    if (!state.only.empty()) steps.push_back("Only " + counted(int64_t(state.only.size()), "op"));
    return steps;
}

}  // namespace

class GraphView::Private {
public:
    explicit Private(GraphView& view)
        : canvas(&view),
          scene(canvas),
          navigator(scene, canvas),
          minimap(canvas, &view),
          legend(canvas, &view),
          breadcrumbs(&view),
          search(&view),
          actions(view, canvas, scene, navigator, search) {}

    template <class T>
    bool change(T Scene::Settings::* setting, T value) {
        Scene::Settings settings = scene.settings();
        if (std::exchange(settings.*setting, value) == value) return false;
        scene.setSettings(settings);
        return true;
    }

    /// Leaves any nested net for the top-level one, whose ids the window uses.
    void returnToTop() {
        if (scene.isNested()) scene.setState({{scene.state().levels.front()}}, [this] { canvas.showStart(); });
    }

    void placeOverlays() {
        const QRect room = canvas.rect().adjusted(overlayMargin, overlayMargin, -overlayMargin, -overlayMargin);
        const bool isTopDown = !canvas.picture() || canvas.picture()->isTopDown();
        const QSize legendSize = legend.sizeHint();
        legend.setVisible(actions.showsLegend() && canvas.picture() && !canvas.picture()->cards.empty());
        legend.setGeometry(room.left(), room.bottom() + 1 - legendSize.height(), legendSize.width(),
                           legendSize.height());

        const int besideLegend = isTopDown || legend.isHidden() ? 0 : legendSize.width() + overlayMargin;
        QRect map({}, actions.showsMinimap() ? minimap.sizeWithin(room.size() - QSize(besideLegend, 0)) : QSize());
        isTopDown ? map.moveTopRight(room.topRight()) : map.moveBottomRight(room.bottomRight());
        minimap.setVisible(!map.isEmpty());
        if (!map.isEmpty()) minimap.setGeometry(map);

        const int right = isTopDown && !map.isEmpty() ? map.left() - overlayMargin : room.right();
        const int width = std::min(searchWidth, right - room.left());
        search.setGeometry(right - width, room.top(), width, search.sizeHint().height());
        breadcrumbs.setGeometry({room.topLeft(), breadcrumbs.sizeHint().boundedTo(room.size())});
    }

    Canvas canvas;
    Scene scene;
    Navigator navigator;
    Minimap minimap;
    LegendView legend;
    Breadcrumbs breadcrumbs;
    SearchBar search;
    ViewActions actions;
};

GraphView::GraphView(QWidget* parent) : QWidget(parent), m_private(std::make_unique<Private>(*this)) {
    Private& p = *m_private;
    setFocusProxy(&p.canvas);
    setMinimumSize(240, 160);
    p.canvas.setToolTips([&p](const layout::Hit& hit) {
        const std::string text = p.scene.picture() ? describe(*p.scene.picture(), hit, p.scene.styleOptions()) : "";
        return text.empty() ? QString()
                            : "<p style='white-space:pre'>" + QString::fromStdString(text).toHtmlEscaped() + "</p>";
    });

    connect(&p.scene, &Scene::layoutStarted, this, &GraphView::layoutStarted);
    connect(&p.scene, &Scene::layoutProgress, this, &GraphView::layoutProgress);
    connect(&p.scene, &Scene::layoutFinished, this, &GraphView::layoutFinished);
    connect(&p.scene, &Scene::layoutFailed, this, &GraphView::layoutFailed);
    connect(&p.navigator, &Navigator::selectionChanged, this, &GraphView::selectionChanged);
    connect(&p.navigator, &Navigator::valueClicked, this, &GraphView::valueClicked);
    connect(&p.navigator, &Navigator::netChanged, this, &GraphView::shownGraphChanged);
    connect(&p.navigator, &Navigator::menuRequested, this, &GraphView::contextMenuRequested);
    connect(&p.navigator, &Navigator::message, this, &GraphView::message);

    const auto place = [&p] { p.placeOverlays(); };
    connect(&p.canvas, &Canvas::cameraMoved, &p.actions, place);
    connect(&p.canvas, &Canvas::contentChanged, &p.actions, place);
    connect(&p.actions, &ViewActions::overlaysChanged, &p.actions, place);
    connect(&p.scene, &Scene::changed, &p.actions, [&p] {
        const std::vector<NodeId>& selection = p.scene.state().selection;
        p.canvas.setAccessibleDescription(shown(selection.size() == 1
                                                    ? p.scene.net()->graph().describe(selection.front())
                                                    : counted(int64_t(selection.size()), "op") + " selected"));
        p.search.setNet(p.scene.net());
        p.breadcrumbs.setSteps(stepsTo(p.scene.state()));
        p.placeOverlays();
    });
    connect(&p.breadcrumbs, &Breadcrumbs::stepChosen, &p.navigator, [&p](int level) {
        p.canvas.setFocus();
        p.navigator.leaveTo(level);
    });
    connect(&p.search, &SearchBar::found, &p.navigator, [&p](const std::vector<NodeId>& nodes) {
        p.scene.setFound(nodes);
        p.navigator.glimpse(nodes);
    });
    connect(&p.search, &SearchBar::chosen, &p.navigator, [&p](NodeId node) { p.navigator.jumpTo({node}); });
    connect(&p.search, &SearchBar::dismissed, &p.canvas, qOverload<>(&QWidget::setFocus));
    p.placeOverlays();
}

GraphView::~GraphView() = default;

Scene& GraphView::scene() const { return m_private->scene; }

Navigator& GraphView::navigator() const { return m_private->navigator; }

void GraphView::resizeEvent(QResizeEvent*) { m_private->canvas.resize(size()); }

void GraphView::setNet(const GraphPtr& graph, const std::shared_ptr<const Shapes>& shapes) {
    navigator().forgetHistory();
    scene().setNet(graph, shapes);
}

void GraphView::setCut(std::shared_ptr<const Cut> cut) {
    if (collapse() == Collapse::Groups) navigator().forgetHistory();
    scene().setCut(std::move(cut));
}

void GraphView::setTimes(std::vector<double> milliseconds) { scene().setTimes(std::move(milliseconds)); }

void GraphView::setTheme(Theme theme) { m_private->change(&Scene::Settings::theme, theme); }

void GraphView::setDirection(Direction direction) {
    if (m_private->change(&Scene::Settings::direction, direction)) Q_EMIT optionsChanged();
}

void GraphView::setColorBy(ColorBy colorBy) {
    if (m_private->change(&Scene::Settings::colorBy, colorBy)) Q_EMIT optionsChanged();
}

void GraphView::setCollapse(Collapse mode) {
    if (mode != collapse()) navigator().forgetHistory();
    if (m_private->change(&Scene::Settings::collapse, mode)) Q_EMIT optionsChanged();
}

Direction GraphView::direction() const { return scene().settings().direction; }

Collapse GraphView::collapse() const { return scene().settings().collapse; }

GraphPtr GraphView::shownGraph() const { return scene().net() ? scene().net()->graphPtr() : nullptr; }

std::vector<NodeId> GraphView::selection() const {
    return scene().isNested() ? std::vector{scene().state().levels[1].owner} : shownSelection();
}

std::vector<NodeId> GraphView::shownSelection() const { return scene().state().selection; }

void GraphView::setSelection(const std::vector<NodeId>& nodes) {
    if (!scene().net() || (scene().isNested() && (nodes.empty() || nodes == selection()))) return;
    m_private->returnToTop();
    scene().setSelection(nodes, scene().state().value);
}

void GraphView::setSelectedValue(ValueId value) {
    if (value != noValue) m_private->returnToTop();
    scene().setSelection(shownSelection(), value);
}

void GraphView::setHighlight(const std::vector<NodeId>& nodes) { scene().setHighlight(nodes); }

void GraphView::centerOn(NodeId node) {
    m_private->returnToTop();
    navigator().show({node}, true);
}

void GraphView::reveal(const std::vector<NodeId>& nodes) {
    if (nodes.empty() || (scene().isNested() && nodes == selection())) return;
    m_private->returnToTop();
    navigator().show(nodes, false);
}

bool GraphView::isLayingOut() const { return scene().isLayingOut(); }

void GraphView::cancelLayout() { scene().cancelLayout(); }

std::function<void(const Progress&)> GraphView::pictureWriter(const Path& path, bool selectionOnly) const {
    return scene().pictureWriter(path, selectionOnly);
}

QList<QAction*> GraphView::actionSet(ActionSet set) const { return m_private->actions.of(set); }

QRect GraphView::rectOf(NodeId node) const {
    const layout::Picture* picture = scene().picture();
    if (!picture || picture->cardOf[node] == layout::none) return {};
    return m_private->canvas.toWidget(picture->cards[picture->cardOf[node]].rect).toAlignedRect();
}

QColor GraphView::colorOf(OpKind kind, Theme theme) { return toQColor(layout::kindColor(kind, theme)); }

QColor GraphView::colorOfGroup(const Cut& cut, int group, Theme theme) {
    return toQColor(layout::groupColor(cut, group, theme));
}

}  // namespace kerf
