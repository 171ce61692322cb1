#include "widgets/canvas/view_actions.h"

#include <QAction>
#include <QActionGroup>

#include "widgets/canvas/search_bar.h"

namespace kerf {

using layout::Step;
using Motion = Canvas::Motion;

ViewActions::ViewActions(GraphView& view, Canvas& canvas, Scene& scene, Navigator& navigator, SearchBar& search)
    : m_view(view), m_canvas(canvas), m_scene(scene), m_navigator(navigator) {
    addZoom();
    addSettings();
    addStructure();
    addFinding(search);
    addKeyboardMoves();
}

bool ViewActions::showsMinimap() const { return m_minimap->isChecked(); }

bool ViewActions::showsLegend() const { return m_legend->isChecked(); }

QAction* ViewActions::add(std::optional<Set> set, const QString& text, const Keys& keys, std::function<void()> run,
                          Test isEnabled) {
    auto* action = new QAction(text, this);
    action->setShortcuts(keys);
    const bool isGlobal =
        set && std::ranges::any_of(keys, [](const QKeySequence& key) {
            return key[0].keyboardModifiers() & (Qt::ControlModifier | Qt::AltModifier) || key[0].key() == Qt::Key_F3;
        });
    action->setShortcutContext(isGlobal ? Qt::WindowShortcut : Qt::WidgetShortcut);
    m_canvas.addAction(action);
    connect(action, &QAction::triggered, this, std::move(run));
    if (isEnabled) {
        action->setEnabled(isEnabled());
        connect(&m_scene, &Scene::changed, action,
                [action, isEnabled = std::move(isEnabled)] { action->setEnabled(isEnabled()); });
    }
    if (set) m_sets[*set] << action;
    return action;
}

template <class T>
void ViewActions::addChoices(Set set, T Scene::Settings::* setting, void (GraphView::*apply)(T),
                             std::initializer_list<std::pair<const char*, T>> choices) {
    auto* group = new QActionGroup(this);
    for (const auto& choice : choices) {
        const T value = choice.second;
        QAction* action =
            group->addAction(add(set, choice.first, {}, [this, apply, value] { (m_view.*apply)(value); }));
        action->setCheckable(true);
        const auto follow = [this, action, setting, value] {
            action->setChecked(m_scene.settings().*setting == value);
        };
        connect(&m_scene, &Scene::changed, action, follow);
        follow();
    }
}

void ViewActions::addZoom() {
    const auto zooming = [this](double factor) {
        return [this, factor] { m_canvas.zoomBy(factor, QRectF(m_canvas.rect()).center(), Motion::Glide); };
    };
    add(Set::Zoom, "Zoom &In", {Qt::CTRL | Qt::Key_Plus, Qt::CTRL | Qt::Key_Equal}, zooming(1.4));
    add(Set::Zoom, "Zoom &Out", {Qt::CTRL | Qt::Key_Minus}, zooming(1 / 1.4));
    add(Set::Zoom, "&Actual Size", {Qt::CTRL | Qt::Key_0},
        [this] { m_canvas.moveTo({m_canvas.camera().center, 1}, Motion::Glide); });
    add(Set::Zoom, "&Fit the Net", {Qt::CTRL | Qt::Key_9}, [this] { m_navigator.fit(); });
}

void ViewActions::addSettings() {
    addChoices(Set::Color, &Scene::Settings::colorBy, &GraphView::setColorBy,
               {{"Op &Kind", ColorBy::Kind},
                {"&Group", ColorBy::Group},
                {"&Device", ColorBy::Device},
                {"&Time", ColorBy::Time},
                {"&FLOPs", ColorBy::Flops},
                {"&Memory", ColorBy::Memory},
                {"&Element Type", ColorBy::ElementType}});
    addChoices(Set::Direction, &Scene::Settings::direction, &GraphView::setDirection,
               {{"&Top to Bottom", Direction::TopDown}, {"Left to &Right", Direction::LeftToRight}});
    addChoices(Set::Collapse, &Scene::Settings::collapse, &GraphView::setCollapse,
               {{"&Large Nets Only", Collapse::Automatic},
                {"&Nothing", Collapse::None},
                {"Name &Scopes", Collapse::Scopes},
                {"Partition &Groups", Collapse::Groups},
                {"Repeated &Blocks", Collapse::Blocks}});

    m_minimap = add(Set::Overlays, "&Minimap", {Qt::Key_M}, [this] { Q_EMIT overlaysChanged(); });
    m_legend = add(Set::Overlays, "&Legend", {Qt::Key_L}, [this] { Q_EMIT overlaysChanged(); });
    QAction* names = add(Set::Overlays, "Op &Names", {Qt::CTRL | Qt::Key_U}, [this] {
        Scene::Settings settings = m_scene.settings();
        settings.names = !settings.names;
        m_scene.setSettings(settings);
    });
    connect(&m_scene, &Scene::changed, names, [this, names] { names->setChecked(m_scene.settings().names); });
    for (QAction* action : m_sets[Set::Overlays]) {
        action->setCheckable(true);
        action->setChecked(action != names);
    }
}

void ViewActions::addStructure() {
    const auto hasSelection = [this] { return !m_scene.state().selection.empty(); };
    const auto hasFolds = [this] { return m_scene.state().outline && !m_scene.state().outline->folds.empty(); };
    add(Set::Collapse, {}, {}, [] {})->setSeparator(true);
    add(
        Set::Collapse, "&Expand or Enter the Selection", {Qt::Key_Return, Qt::Key_Enter},
        [this] { m_navigator.openSelection(); }, hasSelection);
    add(
        Set::Collapse, "&Collapse Around the Selection", {Qt::Key_Backspace},
        [this] { m_navigator.collapseSelection(); }, hasSelection);
    add(Set::Collapse, "E&xpand All", {Qt::Key_E}, [this] { m_navigator.setAllOpen(true); }, hasFolds);
    add(Set::Collapse, "Collapse &All", {Qt::Key_C}, [this] { m_navigator.setAllOpen(false); }, hasFolds);

    add(
        Set::History, "&Back", {Qt::ALT | Qt::Key_Left}, [this] { m_navigator.goBack(); },
        [this] { return m_navigator.canGoBack(); });
    add(
        Set::History, "&Forward", {Qt::ALT | Qt::Key_Right}, [this] { m_navigator.goForward(); },
        [this] { return m_navigator.canGoForward(); });
    add(
        Set::History, "&Leave the Nested Net", {Qt::ALT | Qt::Key_Up},
        [this] { m_navigator.leaveTo(int(m_scene.state().levels.size()) - 2); }, [this] { return m_scene.isNested(); });
}

void ViewActions::addFinding(SearchBar& search) {
    add(Set::Find, "&Find…", {QKeySequence(Qt::CTRL | Qt::Key_F)}, [&search] { search.open(); });
    add(Set::Find, "Find &Next", {Qt::Key_F3}, [&search] { search.step(1); });
    add(Set::Find, "Find &Previous", {Qt::SHIFT | Qt::Key_F3}, [&search] { search.step(-1); });

    const auto selects = [this](size_t least) {
        return [this, least] { return m_scene.state().selection.size() >= least; };
    };
    const auto isPartial = [this] { return !m_scene.state().only.empty(); };
    add(Set::Trace, "Highlight What &Feeds It", {Qt::Key_U}, [this] { m_navigator.traceUpstream(); }, selects(1));
    add(Set::Trace, "Highlight What F&ollows It", {Qt::Key_D}, [this] { m_navigator.traceDownstream(); }, selects(1));
    add(Set::Trace, "Highlight the &Paths Between", {Qt::Key_P}, [this] { m_navigator.tracePaths(); }, selects(2));
    add(
        Set::Trace, "Show Only the &Neighbourhood", {Qt::Key_N}, [this] { m_navigator.showNeighbourhood(); },
        selects(1));
    add(Set::Trace, "Show the &Whole Net", {Qt::Key_W}, [this] { m_navigator.showWholeNet(); }, isPartial);
    add({}, {}, {Qt::Key_Escape}, [this, &search] { search.isHidden() ? m_navigator.escape() : search.dismiss(); });
}

void ViewActions::addKeyboardMoves() {
    struct Arrow {
        Qt::Key key;
        QPointF way;
        Step topDown;
        Step leftToRight;
    };
    constexpr Arrow arrows[] = {{Qt::Key_Up, {0, -1}, Step::Back, Step::Left},
                                {Qt::Key_Down, {0, 1}, Step::Ahead, Step::Right},
                                {Qt::Key_Left, {-1, 0}, Step::Left, Step::Back},
                                {Qt::Key_Right, {1, 0}, Step::Right, Step::Ahead}};
    const auto isTopDown = [this] { return m_scene.settings().direction == Direction::TopDown; };
    for (const Arrow& arrow : arrows) {
        const auto moving = [=, this](bool extends) {
            return [=, this] { m_navigator.moveSelection(isTopDown() ? arrow.topDown : arrow.leftToRight, extends); };
        };
        add({}, {}, {arrow.key}, moving(false));
        add({}, {}, {Qt::SHIFT | arrow.key}, moving(true));
        add({}, {}, {Qt::CTRL | arrow.key}, [=, this] { m_canvas.panBy(arrow.way * 120, Motion::Glide); });
    }
    const auto paging = [=, this](double pages) {
        return [=, this] {
            m_canvas.panBy(isTopDown() ? QPointF(0, pages * m_canvas.height()) : QPointF(pages * m_canvas.width(), 0),
                           Motion::Glide);
        };
    };
    add({}, {}, {Qt::Key_PageUp}, paging(-0.85));
    add({}, {}, {Qt::Key_PageDown}, paging(0.85));
    add({}, {}, {Qt::Key_Home}, [this] { m_canvas.showStart(); });
    add({}, {}, {Qt::Key_End}, [this] {
        if (m_scene.net() && !m_scene.net()->drawnNodes().empty())
            m_navigator.glimpse({m_scene.net()->drawnNodes().back()});
    });
    add({}, {}, {QKeySequence(Qt::CTRL | Qt::Key_A)}, [this] { m_navigator.selectAll(); });
}

}  // namespace kerf
