#include <QApplication>
#include <QMenuBar>
#include <QMessageBox>
#include <QTabWidget>
#include <QToolBar>
#include <QToolButton>

#include "app/gui/main_window.h"
#include "app/gui/settings.h"
#include "app/gui/status_bar.h"
#include "app/gui/welcome_page.h"
#include "engine/ir/dialect.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"
#include "widgets/dialogs/command_palette.h"
#include "widgets/dialogs/dialogs.h"
#include "widgets/document/edits.h"
#include "widgets/document/runs.h"

namespace kerf {
namespace {

using ActionSet = GraphView::ActionSet;

/// Fills a menu with actions of the current view.
auto withViewActions(std::vector<ActionSet> sets) {
    return [sets = std::move(sets)](QMenu& menu, Workbench& workbench) {
        for (const ActionSet set : sets) {
            menu.addActions(workbench.view().actionSet(set));
            menu.addSeparator();
        }
    };
}

auto opening(void (*dialog)(Document&, QWidget*)) {
    return [dialog](Workbench& workbench) { dialog(workbench.document(), &workbench); };
}

void addTool(QToolBar* tools, QAction* action, const QString& text = {}) {
    tools->addAction(action);
    auto* button = static_cast<QToolButton*>(tools->widgetForAction(action));
    button->setAccessibleName(text.isEmpty() ? action->iconText() : text);
    button->setPopupMode(QToolButton::InstantPopup);
    if (!text.isEmpty()) {
        action->setIconText(text);
        button->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    }
}

void addMenuTool(QToolBar* tools, QMenu* menu, const QString& icon, const QString& text) {
    menu->setIcon(themedIcon(icon));
    addTool(tools, menu->menuAction(), text);
}

}  // namespace

void MainWindow::addMenus() {
    QToolBar* tools = addToolBar("Tools");
    tools->setAccessibleName("Tools");
    tools->setMovable(false);
    tools->setIconSize({18, 18});
    addFileMenu(tools);
    addEditMenu(tools);
    addCutAndRunMenus(tools);
    auto* gap = new QWidget;
    gap->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Preferred);
    tools->addWidget(gap);
    addViewMenu(tools);
    addWindowMenu(tools);
}

void MainWindow::addFileMenu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&File");
    addTool(tools, menu->addAction(themedIcon("open"), "&Open…", QKeySequence::Open, this, [this] { browse(); }));
    menu->addAction("Open &Folder…", QKeySequence("Ctrl+Shift+O"), this, [this] {
        if (const Path folder = askFolder(this, "Open the Net in a Folder"); !folder.empty()) open(folder);
    });
    QMenu* recent = menu->addMenu("Open &Recent");
    connect(recent, &QMenu::aboutToShow, this, [this, recent] {
        recent->clear();
        for (const QString& file : settings::recentFiles())
            recent->addAction(menuText(file), this, [this, file] { open(toPath(file)); });
        recent->addSeparator();
        QAction* clear = recent->addAction("Clear the List", this, [this] {
            settings::clearRecentFiles();
            m_welcome->listRecentFiles();
        });
        clear->setEnabled(!settings::recentFiles().empty());
    });
    m_commands.add(menu, {"Load &Init Net…",
                          {},
                          [](Workbench& workbench) {
                              if (mayDropNetEdits(workbench)) loadInitNetInto(workbench.document(), &workbench);
                          },
                          [](const Document& document) { return document.now().model.dialect->traits().hasInitNet; }});
    m_commands.add(menu, {"Re&load", Qt::Key_F5, [](Workbench& workbench) {
                              if (mayDropNetEdits(workbench)) workbench.reload();
                          }});
    menu->addSeparator();
    addTool(tools, m_commands.add(menu, {.text = "&Save Plan",
                                         .keys = QKeySequence::Save,
                                         .run = [](Workbench& workbench) { savePlanOf(workbench); },
                                         .icon = "save"}));
    m_commands.add(menu, {"Save Plan &As…", QKeySequence("Ctrl+Shift+S"),
                          [](Workbench& workbench) { savePlanOf(workbench, true); }});
    m_exportMenu = m_commands.addMenu(menu, "&Export");
    addExportCommands(m_commands, m_exportMenu);
    menu->addSeparator();
    m_commands.add(menu, {"&Close", QKeySequence("Ctrl+W"), [this](Workbench&) { closeTab(m_tabs->currentIndex()); }});
    menu->addAction("&Quit", QKeySequence("Ctrl+Q"), this, [this] { close(); });
    tools->addSeparator();
}

void MainWindow::addEditMenu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&Edit");
    QAction* undo = m_undoGroup.createUndoAction(this);
    undo->setShortcut(QKeySequence::Undo);
    undo->setIcon(themedIcon("undo"));
    QAction* redo = m_undoGroup.createRedoAction(this);
    redo->setShortcuts({QKeySequence("Ctrl+Shift+Z"), QKeySequence("Ctrl+Y")});
    redo->setIcon(themedIcon("redo"));
    for (QAction* action : {undo, redo}) {
        // The tooltip would follow the text, which names ops, and be taken for rich text.
        action->setToolTip(action->iconText() + "  (" + action->shortcut().toString(QKeySequence::NativeText) + ')');
        menu->addAction(action);
        addTool(tools, action);
    }
    menu->addSeparator();
    m_commands.addMenu(menu, "&Find", withViewActions({ActionSet::Find}));
    QMenu* select = m_commands.addMenu(menu, "&Select");
    addSelectCommands(m_commands, select);
    m_contextActions << menu->addSeparator() << select->menuAction();
    m_commands.add(
        menu, {"&Input Shapes…", QKeySequence("Ctrl+I"), [](Workbench& workbench) { workbench.showInputShapes(); }});
    tools->addSeparator();
}

void MainWindow::addCutAndRunMenus(QToolBar* tools) {
    QMenu* net = menuBar()->addMenu("&Net");
    const auto optimize = [](Workbench& workbench) {
        workbench.showPanel("Optimizer");
        if (!workbench.document().now().optimized) applyPasses(workbench.document(), "Optimize", {});
    };
    QAction* optimizing =
        m_commands.add(net, {.text = "&Optimize", .keys = QKeySequence("Ctrl+L"), .run = optimize, .icon = "optimize"});
    m_commands.add(net, {"&Compare with Another Net…", QKeySequence("Ctrl+D"), opening(openDiffView)});
    net->addSeparator();
    QMenu* surgery = m_commands.addMenu(net, "&Edit the Net");
    addSurgeryCommands(m_commands, surgery);
    m_contextActions << surgery->menuAction();
    addWholeNetCommands(m_commands, net);

    QMenu* cut = menuBar()->addMenu("&Cut");
    addHandEdits(m_commands, cut);
    m_contextActions = cut->actions() + m_contextActions;
    cut->addSeparator();
    m_commands.add(cut, {.text = "&Edit Target…", .run = opening(openTargetEditor), .icon = "edit"});
    m_commands.add(cut, {.text = "&Load Rule File…", .run = opening(loadTargetInto)});
    cut->addSeparator();
    QAction* tune = m_commands.add(
        cut, {.text = "&Tune…", .keys = QKeySequence("Ctrl+T"), .run = opening(openTuneDialog), .icon = "tune"});
    QAction* split = m_commands.add(cut, {.text = "&Split into Stages…",
                                          .keys = QKeySequence("Ctrl+Shift+T"),
                                          .run = opening(openSplitDialog),
                                          .icon = "split"});

    QMenu* run = menuBar()->addMenu("&Run");
    const auto starting = [](void (*start)(Document&), const char* panel) {
        return [start, panel](Workbench& workbench) {
            workbench.showPanel(panel);
            start(workbench.document());
        };
    };
    QAction* profile = m_commands.add(run, {.text = "&Profile",
                                            .keys = QKeySequence("Ctrl+P"),
                                            .run = starting(startProfile, "Profile"),
                                            .icon = "profile"});
    QAction* capture = m_commands.add(run, {.text = "&Run and Keep Values",
                                            .keys = QKeySequence("Ctrl+R"),
                                            .run = starting(startCapture, "Values"),
                                            .icon = "run"});
    m_commands.add(run, {"&Load Input…", {}, [](Workbench& workbench) {
                             workbench.showPanel("Values");
                             openInputDialog(workbench.document(), &workbench);
                         }});
    m_commands.add(run, {"Find the First &Difference from the CPU", {}, [](Workbench& workbench) {
                             findDifferenceFromCpu(workbench.document());
                         }});
    run->addSeparator();
    m_commands.add(run, {"&Import Profile…", {}, opening(importProfileInto)});
    m_commands.add(run, {"&Save Profile As…", {}, opening(saveProfileOf), [](const Document& document) {
                             return bool(document.profile());
                         }});
    run->addSeparator();
    run->addAction("&Cancel", QKeySequence("Ctrl+."), m_status, &StatusBar::cancel);

    addTool(tools, capture, "Run");
    addTool(tools, profile, "Profile");
    addTool(tools, optimizing, "Optimize");
    addTool(tools, tune, "Tune");
    addTool(tools, split, "Split");
    addMenuTool(tools, m_exportMenu, "export", "Export");
}

void MainWindow::addViewMenu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&View");
    addMenuTool(tools, m_commands.addMenu(menu, "&Color by", withViewActions({ActionSet::Color})), "color", "Color");
    addMenuTool(tools, m_commands.addMenu(menu, "C&ollapse", withViewActions({ActionSet::Collapse})), "collapse",
                "Collapse");
    m_commands.addMenu(menu, "&Picture", withViewActions({ActionSet::Direction, ActionSet::Overlays}));
    m_commands.addMenu(menu, "&Zoom", withViewActions({ActionSet::Zoom}));
    m_commands.addMenu(menu, "&Trace", withViewActions({ActionSet::Trace}));
    m_commands.addMenu(menu, "&Go", withViewActions({ActionSet::History}));
    menu->addSeparator();
    QAction* dark = menu->addAction("&Dark Theme", this, [](bool isDark) {
        settings::setTheme(isDark ? Theme::Dark : Theme::Light);
        applyTheme(settings::theme());
    });
    dark->setCheckable(true);
    dark->setChecked(currentTheme() == Theme::Dark);

    tools->addSeparator();
    const auto addViewTool = [&](const QString& text, const QString& icon, ActionSet set, int index) {
        const auto trigger = [set, index](Workbench& workbench) { workbench.view().actionSet(set)[index]->trigger(); };
        addTool(tools, m_commands.add(nullptr, {.text = text, .run = trigger, .icon = icon}));
    };
    addViewTool("Zoom out", "zoom-out", ActionSet::Zoom, 1);
    addViewTool("Zoom in", "zoom-in", ActionSet::Zoom, 0);
    addViewTool("Fit the net", "fit", ActionSet::Zoom, 3);
    tools->addSeparator();
    addViewTool("Find ops and tensors", "search", ActionSet::Find, 0);
}

void MainWindow::addWindowMenu(QToolBar* tools) {
    QMenu* menu = menuBar()->addMenu("&Window");
    addTool(tools, menu->addAction(themedIcon("command"), "&Command Palette…", QKeySequence("Ctrl+Shift+P"), this,
                                   [this] { openCommandPalette(menuBar()); }));
    menu->addSeparator();
    m_commands.add(menu, {"Graph", Qt::Key_F6, [](Workbench& workbench) { workbench.setFocus(); }});
    int number = 0;
    for (const QString& name : Workbench::panelNames()) {
        const QKeySequence keys = ++number <= 10 ? QKeySequence(QString("Alt+%1").arg(number % 10)) : QKeySequence();
        m_commands.add(menu, {name, keys, [name](Workbench& workbench) { workbench.showPanel(name, true); }});
    }
    menu->addSeparator();
    tools->addSeparator();
    const auto addAreaToggle = [&](const QString& side, Qt::DockWidgetArea area, const QString& key) {
        const auto toggle = [area](Workbench& workbench) { workbench.showArea(area, !workbench.isAreaShown(area)); };
        addTool(tools, m_commands.add(menu, {.text = "Show or Hide the " + side + " Panels",
                                             .keys = QKeySequence("Ctrl+" + key),
                                             .run = toggle,
                                             .icon = "panel-" + side.toLower()}));
    };
    addAreaToggle("Left", Qt::LeftDockWidgetArea, "[");
    addAreaToggle("Bottom", Qt::BottomDockWidgetArea, "J");
    addAreaToggle("Right", Qt::RightDockWidgetArea, "]");
    m_commands.add(menu, {"&Reset the Layout", {}, [](Workbench& workbench) { workbench.resetDocks(); }});
    menu->addSeparator();
    const auto stepping = [this](int step) {
        return [this, step](Workbench&) {
            m_tabs->setCurrentIndex((m_tabs->currentIndex() + step + m_tabs->count()) % m_tabs->count());
        };
    };
    m_commands.add(menu, {"&Next Tab", QKeySequence("Ctrl+PgDown"), stepping(1)});
    m_commands.add(menu, {"&Previous Tab", QKeySequence("Ctrl+PgUp"), stepping(-1)});

    menuBar()->addMenu("&Help")->addAction("&About Kerf", this, [this] {
        QMessageBox::about(this, "About Kerf",
                           "<h3>Kerf " + QApplication::applicationVersion() +
                               "</h3><p>A workbench for deploying Caffe2 and ONNX nets.</p>"
                               "<p>This program uses Qt, Graphviz and QCustomPlot. The last is under the GNU GPL.</p>");
    });
}

}  // namespace kerf
