#include "app/gui/workbench.h"

#include <QBoxLayout>
#include <QDockWidget>
#include <QEvent>
#include <QLineEdit>
#include <QScopedValueRollback>

#include "app/gui/settings.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/canvas/outline_tree.h"
#include "widgets/common/banner.h"
#include "widgets/common/controls.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"
#include "widgets/document/runs.h"
#include "widgets/panels/panels.h"

namespace kerf {
namespace {

template <QWidget* (*make)(Document&)>
QWidget* ofDocument(Workbench& workbench) {
    return make(workbench.document());
}

QWidget* cutPanelOf(Workbench& workbench) {
    return makeCutPanel(workbench.document(), [&workbench] { workbench.showInputShapes(); });
}

QWidget* outlinePanelOf(Workbench& workbench) {
    auto* tree = new OutlineTree;
    tree->setAccessibleName("Outline");
    tree->setView(&workbench.view());
    auto* panel = new QWidget;
    setRole(panel, "panel");
    makeColumn(panel, 1)->addWidget(tree);
    return panel;
}

struct DockSpec {
    const char* name;
    Qt::DockWidgetArea area;
    const char* behind;  ///< The dock whose tabs it joins, if any.
    QWidget* (*make)(Workbench&);
};

constexpr DockSpec dockSpecs[] = {
    {"Cut", Qt::LeftDockWidgetArea, nullptr, cutPanelOf},
    {"Groups", Qt::LeftDockWidgetArea, nullptr, ofDocument<makeGroupsPanel>},
    {"Blockers", Qt::LeftDockWidgetArea, "Groups", ofDocument<makeBlockersPanel>},
    {"Reasons", Qt::LeftDockWidgetArea, "Groups", ofDocument<makeReasonsPanel>},
    {"Inspector", Qt::RightDockWidgetArea, nullptr, ofDocument<makeInspector>},
    {"Outline", Qt::RightDockWidgetArea, "Inspector", outlinePanelOf},
    {"Profile", Qt::BottomDockWidgetArea, nullptr, ofDocument<makeProfilePanel>},
    {"Tuning", Qt::BottomDockWidgetArea, "Profile", ofDocument<makeTuningPanel>},
    {"Optimizer", Qt::BottomDockWidgetArea, "Profile", ofDocument<makeOptimizePanel>},
    {"Values", Qt::BottomDockWidgetArea, "Profile", ofDocument<makeValuesPanel>},
    {"Problems", Qt::BottomDockWidgetArea, "Profile", ofDocument<makeProblemsPanel>},
};

/// The content of a dock. It gives the dock its first size, and makes its panel only when that is first seen, since
/// styling every panel would hold up the opening of a net.
class Holder final : public QWidget {
public:
    explicit Holder(std::function<QWidget*()> make) : m_make(std::move(make)) {
        makeColumn(this)->setSizeConstraint(QLayout::SetNoConstraint);
    }

    void setPanelVisible(bool visible) {
        if (visible && !m_panel) layout()->addWidget(m_panel = m_make());
        if (m_panel) m_panel->setVisible(visible);
    }
    QSize sizeHint() const override {
        return {std::clamp(window()->width() * 21 / 100, 290, 345), std::clamp(window()->height() / 3, 240, 380)};
    }
    QSize minimumSizeHint() const override { return {240, 90}; }

private:
    std::function<QWidget*()> m_make;
    QWidget* m_panel = nullptr;
};

}  // namespace

Workbench::Workbench(std::unique_ptr<Document> document)
    : m_document(std::move(document)),
      m_recovery(*m_document),
      m_watch([this] { followFiles(); }),
      m_banner(new Banner),
      m_view(new GraphView) {
    setWindowFlags(Qt::Widget);
    auto* middle = new QWidget;
    QBoxLayout* column = makeColumn(middle);
    column->addWidget(m_banner);
    column->addWidget(m_view, 1);
    setCentralWidget(middle);
    setFocusProxy(m_view);
    m_view->setTheme(currentTheme());
    m_view->setDirection(settings::direction());
    addDocks();

    connect(m_document.get(), &Document::changed, this, &Workbench::follow);
    connect(m_document.get(), &Document::failed, m_banner, &Banner::showError);
    connect(m_document.get(), &Document::noticed, m_banner, &Banner::showNotice);
    connect(m_view, &GraphView::layoutFailed, m_banner, &Banner::showError);
    connect(m_view, &GraphView::selectionChanged, this, [this] { takeSelection(noValue); });
    connect(m_view, &GraphView::shownGraphChanged, this, [this] { takeSelection(noValue); });
    connect(m_view, &GraphView::valueClicked, this, &Workbench::takeSelection);
    connect(m_view, &GraphView::optionsChanged, this, [this] { settings::setDirection(m_view->direction()); });
    follow(Document::EveryChange);
}

Workbench::~Workbench() {
    // The panels refer to the document, which as a member would go before them.
    m_document->disconnect();
    m_view->disconnect(this);
    for (QDockWidget* each : m_docks) each->disconnect(this);
    qDeleteAll(std::exchange(m_docks, {}));
}

QStringList Workbench::panelNames() {
    QStringList names;
    for (const DockSpec& spec : dockSpecs) names << spec.name;
    return names;
}

QDockWidget* Workbench::dock(const QString& name) const { return m_docks[panelNames().indexOf(name)]; }

void Workbench::addDocks() {
    setDockOptions(AllowTabbedDocks | GroupedDragging);
    setTabPosition(Qt::AllDockWidgetAreas, QTabWidget::North);
    setCorner(Qt::BottomLeftCorner, Qt::LeftDockWidgetArea);
    setCorner(Qt::BottomRightCorner, Qt::RightDockWidgetArea);
    for (const DockSpec& spec : dockSpecs) {
        auto* added = m_docks.emplace_back(new QDockWidget(spec.name, this));
        added->setObjectName(spec.name);
        added->setFeatures(QDockWidget::DockWidgetMovable);
        auto* holder = new Holder([this, &spec] { return spec.make(*this); });
        added->setWidget(holder);
        // Qt only moves a dock behind another tab off the window. Hiding its panel lets that rest.
        connect(added, &QDockWidget::visibilityChanged, this,
                [holder](bool visible) { holder->setPanelVisible(visible); });
        connect(added, &QDockWidget::dockLocationChanged, this, &Workbench::updateTitleBars, Qt::QueuedConnection);
    }
    resetDocks();
}

void Workbench::resetDocks() {
    for (QDockWidget* each : m_docks) removeDockWidget(each);
    for (const DockSpec& spec : dockSpecs) {
        if (!spec.behind) addDockWidget(spec.area, dock(spec.name));
    }
    for (const DockSpec& spec : dockSpecs) {
        if (spec.behind) tabifyDockWidget(dock(spec.behind), dock(spec.name));
        dock(spec.name)->setVisible(spec.area != Qt::BottomDockWidgetArea);
    }
    for (const DockSpec& spec : dockSpecs) {
        if (!spec.behind) dock(spec.name)->raise();
    }
    m_needsSizes = true;
    if (isVisible()) sizeDocks();
    updateTitleBars();
}

void Workbench::sizeDocks() {
    if (!std::exchange(m_needsSizes, false)) return;
    for (QDockWidget* each : m_docks) {
        const QSize size = each->widget()->sizeHint();
        if (dockWidgetArea(each) != Qt::BottomDockWidgetArea) resizeDocks({each}, {size.width()}, Qt::Horizontal);
    }
    resizeDocks({dock("Cut"), dock("Groups")}, {height() * 11 / 20, height() * 9 / 20}, Qt::Vertical);
}

void Workbench::showEvent(QShowEvent*) {
    // Only after it is shown does a tab get its size. Before that, the docks would be squeezed for good.
    QTimer::singleShot(0, this, &Workbench::sizeDocks);
}

void Workbench::restoreDocks(const QByteArray& state) {
    if (!restoreState(state)) return;
    m_needsSizes = false;
    updateTitleBars();
}

void Workbench::updateTitleBars() {
    // A dock among tabs is named by its tab, and dragged by it.
    for (QDockWidget* each : m_docks) {
        QWidget* blank = each->titleBarWidget();
        if (tabifiedDockWidgets(each).empty() == !blank) continue;
        each->setTitleBarWidget(blank ? nullptr : new QWidget);
        delete blank;
    }
}

bool Workbench::isAreaShown(Qt::DockWidgetArea area) const {
    return std::ranges::any_of(m_docks,
                               [&](QDockWidget* each) { return dockWidgetArea(each) == area && !each->isHidden(); });
}

void Workbench::showArea(Qt::DockWidgetArea area, bool shown) {
    if (shown == isAreaShown(area)) return;
    for (QDockWidget* each : m_docks) {
        if (dockWidgetArea(each) == area) each->setVisible(shown);
    }
    layout()->activate();
    updateTitleBars();
}

void Workbench::showPanel(const QString& name, bool focus) {
    QDockWidget* wanted = dock(name);
    showArea(dockWidgetArea(wanted), true);
    wanted->show();
    wanted->raise();
    static_cast<Holder*>(wanted->widget())->setPanelVisible(true);
    if (!focus) return;
    for (QWidget* child : wanted->widget()->findChildren<QWidget*>()) {
        const bool takesKeys = (child->focusPolicy() & Qt::StrongFocus) == Qt::StrongFocus;
        if (takesKeys && child->isVisible() && child->isEnabled()) return child->setFocus(Qt::ShortcutFocusReason);
    }
}

void Workbench::showInputShapes() {
    showPanel("Problems");
    if (auto* field = dock("Problems")->findChild<QLineEdit*>()) field->setFocus(Qt::ShortcutFocusReason);
}

void Workbench::reload() {
    m_watch.catchUp();  // Or it would reload once more, and drop what was measured meanwhile.
    m_document->reload();
}

void Workbench::greet() {
    const Snapshot& now = m_document->now();
    if (!now.notes.empty()) m_banner->showNotice(noticeOf(now));
    if (!now.shapes().problems.empty()) showPanel("Problems");
}

void Workbench::changeEvent(QEvent* event) {
    if (event->type() == QEvent::PaletteChange) m_view->setTheme(currentTheme());
    QMainWindow::changeEvent(event);
}

void Workbench::follow(Document::Changes changes) {
    const Snapshot& now = m_document->now();
    if (changes & Document::GraphChange) m_watch.watch(now.model.files);
    if (changes & Document::ShapesChange) m_view->setNet(now.model.graph, now.partitioner.shapes());
    if (changes & Document::CutChange) {
        m_banner->hide();
        if (now.tuning) showPanel("Tuning");
    }
    if (changes & (Document::CutChange | Document::ProfileChange)) {
        const bool byProfile = m_document->showsProfileDevices();
        m_view->setCut(byProfile ? std::make_shared<const Cut>(cutByDevice(m_document->profile()->profile)) : now.cut);
    }
    if (changes == Document::ProfileChange) showPanel("Profile");
    if (changes & Document::ProfileChange) {
        std::vector<double> times;
        if (const ProfileRunPtr run = m_document->profile()) {
            for (const OpTime& op : run->profile.ops) times.push_back(op.time.count());
        }
        m_view->setTimes(std::move(times));
    }
    if (changes & Document::SelectionChange) followSelection();
}

void Workbench::followFiles() {
    // An edit that is under way may be the first to the net.
    m_document->afterEdits([this] {
        if (!m_document->now().hasEditedNet) return m_document->reload();
        m_banner->showNotice(
            "The net's file has changed. File > Reload reads it again, and drops your edits to the net.");
    });
}

void Workbench::followSelection() {
    const Selection& selection = m_document->selection();
    m_view->setHighlight(selection.groups.empty() ? std::vector<NodeId>() : selection.ops);
    if (m_viewIsSelecting || selection.nested) return;

    m_view->setSelection(selection.ops);
    m_view->setSelectedValue(selection.value);
    std::vector<NodeId> sights = selection.ops;
    if (selection.value != noValue) {
        const Graph& graph = m_document->now().graph();
        const auto reads = [&](const Node& node) { return std::ranges::count(node.reads(), selection.value) > 0; };
        if (const NodeId producer = graph.values[selection.value].producer; producer != noNode) {
            sights = {producer};
        } else if (const auto reader = std::ranges::find_if(graph.nodes, reads); reader != graph.nodes.end()) {
            sights = {NodeId(reader - graph.nodes.begin())};
        }
    }
    if (!sights.empty()) m_view->reveal(sights);
}

void Workbench::takeSelection(ValueId value) {
    Selection selection{.ops = m_view->selection(), .value = value};
    if (const GraphPtr shown = m_view->shownGraph(); shown != m_document->now().model.graph) {
        const std::vector<NodeId> ops = m_view->shownSelection();
        selection.nested = shown;
        selection.nestedOp = ops.size() == 1 ? ops[0] : noNode;
    }
    const QScopedValueRollback selecting(m_viewIsSelecting, true);
    m_document->select(std::move(selection));
}

}  // namespace kerf
