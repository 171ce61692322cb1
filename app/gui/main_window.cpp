#include "app/gui/main_window.h"

#include <QBoxLayout>
#include <QCloseEvent>
#include <QFileInfo>
#include <QMessageBox>
#include <QMimeData>
#include <QPushButton>
#include <QScreen>
#include <QStackedWidget>
#include <QTabBar>

#include "app/gui/settings.h"
#include "app/gui/status_bar.h"
#include "app/gui/welcome_page.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/banner.h"
#include "widgets/common/controls.h"
#include "widgets/common/file_dialogs.h"
#include "widgets/common/strings.h"
#include "widgets/dialogs/dialogs.h"

namespace kerf {
namespace {

std::vector<Path> localFilesIn(const QMimeData& data) {
    std::vector<Path> paths;
    for (const QUrl& url : data.urls()) {
        if (url.isLocalFile()) paths.push_back(toPath(url.toLocalFile()));
    }
    return paths;
}

bool isSameFile(const Path& a, const Path& b) {
    std::error_code missing;
    return equivalent(a, b, missing);
}

}  // namespace

MainWindow::MainWindow()
    : m_dockLayout(settings::dockLayout()),
      m_banner(new Banner),
      m_tabs(new QTabWidget),
      m_pages(new QStackedWidget),
      m_status(new StatusBar(m_opening)) {
    const auto openSample = [this](const char* file, const char* target) {
        attempt([&] { open(Opening{.plan = {.net = unpackSamples() / file, .target = findTarget(target)}}); });
    };
    m_welcome = new WelcomePage([this] { browse(); }, [this](const Path& path) { open(path); }, openSample);
    m_tabs->setDocumentMode(true);
    m_tabs->setTabsClosable(true);
    m_tabs->setMovable(true);
    m_tabs->setTabBarAutoHide(true);
    m_tabs->tabBar()->setAccessibleName("Open nets");
    m_tabs->tabBar()->setExpanding(false);
    m_pages->addWidget(m_welcome);
    m_pages->addWidget(m_tabs);

    setCentralWidget(new QWidget);
    QBoxLayout* column = makeColumn(centralWidget());
    column->addWidget(m_banner);
    column->addWidget(m_pages, 1);
    setStatusBar(m_status);
    setAcceptDrops(true);
    setContextMenuPolicy(Qt::NoContextMenu);
    setWindowIcon(QIcon(":/icons/kerf.svg"));
    addMenus();

    connect(m_tabs, &QTabWidget::currentChanged, this, &MainWindow::followCurrentTab);
    connect(m_tabs, &QTabWidget::tabCloseRequested, this, &MainWindow::closeTab);
    connect(&m_opening, &Jobs::failed, m_banner, &Banner::showError);
    if (!restoreGeometry(settings::windowGeometry()))
        resize(QSize(1600, 1000).boundedTo(screen()->availableSize() * 0.92));
    followCurrentTab();
}

MainWindow::~MainWindow() {
    // The tabs call back into members, which would go before them.
    m_tabs->disconnect(this);
    m_status->setWorkbench(nullptr);
    m_commands.setWorkbench(nullptr);
    while (m_tabs->count() > 0) delete m_tabs->widget(0);
}

Workbench* MainWindow::workbenchAt(int index) const { return static_cast<Workbench*>(m_tabs->widget(index)); }

void MainWindow::browse() {
    const Path path = askFileToOpen(this, "Open", "Nets and plans (" + netFilePatterns() + " *.kerf)");
    if (!path.empty()) open(path);
}

void MainWindow::open(const Path& path) {
    for (int i = 0; i < m_tabs->count(); ++i) {
        const Document& document = workbenchAt(i)->document();
        const Path& net = document.now().plan.net;
        if (document.planFile().empty() ? isSameFile(path, net) || isSameFile(path, net.parent_path())
                                        : isSameFile(path, document.planFile())) {
            return m_tabs->setCurrentIndex(i);
        }
    }
    attempt([&] {
        open(isPlanFile(path) ? Opening{.plan = loadPlan(path), .planFile = absolute(path)}
                              : Opening{.plan = {.net = path}});
    });
}

void MainWindow::attempt(const std::function<void()>& work) {
    if (const QString error = failureOf(work); !error.isEmpty()) m_banner->showError(error);
}

void MainWindow::open(Opening opening) {
    m_banner->hide();
    const QString title = "Opening " + toQString(opening.planFile.empty() ? opening.plan.net : opening.planFile);
    const Jobs::OnError onError = opening.onError;
    const auto work = [this, opening = std::move(opening)](const Progress& progress) -> Jobs::Delivery {
        return [this, opening, snapshot = openSnapshot(opening.plan, opening.options, progress)] {
            addTab(snapshot, opening);
        };
    };
    m_opening.start(title, work, onError);
}

void MainWindow::addTab(Snapshot snapshot, const Opening& opening) {
    auto* workbench = new Workbench(std::make_unique<Document>(std::move(snapshot), opening.planFile));
    Document& document = workbench->document();
    m_undoGroup.addStack(&document.undoStack());
    connect(&document, &Document::changed, this, [this](Document::Changes changes) {
        m_commands.update();
        if (changes & Document::StatusChange) updateTitles();
    });
    connect(&workbench->view(), &GraphView::contextMenuRequested, this, &MainWindow::showContextMenu);
    m_tabs->setCurrentIndex(m_tabs->addTab(workbench, {}));
    workbench->greet();
    if (opening.onOpened) opening.onOpened(*workbench);
    const Path& file = document.planFile().empty() ? document.now().plan.net : document.planFile();
    settings::addRecentFile(QFileInfo(toQString(file)).absoluteFilePath());
}

void MainWindow::closeTab(int index) {
    Workbench* workbench = workbenchAt(index);
    if (workbench->document().isModified()) m_tabs->setCurrentIndex(index);
    if (!mayClose(*workbench)) return;
    m_tabs->removeTab(m_tabs->indexOf(workbench));
    workbench->deleteLater();
}

void MainWindow::followCurrentTab() {
    Workbench* workbench = workbenchAt(m_tabs->currentIndex());
    if (current()) m_dockLayout = current()->saveState();
    m_pages->setCurrentIndex(workbench ? 1 : 0);
    if (workbench) {
        workbench->restoreDocks(m_dockLayout);
        workbench->setFocus();
    }
    m_commands.setWorkbench(workbench);
    m_status->setWorkbench(workbench);
    m_undoGroup.setActiveStack(workbench ? &workbench->document().undoStack() : nullptr);
    updateTitles();
}

void MainWindow::updateTitles() {
    setWindowTitle("Kerf");
    for (int i = 0; i < m_tabs->count(); ++i) {
        const Document& document = workbenchAt(i)->document();
        QString title = document.name();
        if (!document.planFile().empty()) title += " · " + toQString(document.planFile().filename());
        if (document.isModified()) title += " •";
        m_tabs->setTabText(i, menuText(title));
        m_tabs->setTabToolTip(i, toolTipOf(toQString(document.now().plan.net)));
        if (i == m_tabs->currentIndex()) setWindowTitle(title + " – Kerf");
    }
}

void MainWindow::showContextMenu(const QPoint& position) {
    auto* menu = new QMenu(current());
    menu->setAttribute(Qt::WA_DeleteOnClose);
    menu->setAccessibleName("Selection");
    for (QAction* action : m_contextActions + current()->view().actionSet(GraphView::ActionSet::Trace)) {
        if (action->isEnabled()) menu->addAction(action);
    }
    menu->popup(position);
}

void MainWindow::offerRecovery() {
    for (const Path& copy : RecoveryFile::leftBehind()) {
        Plan plan;
        const QString error = failureOf([&] { plan = loadPlan(copy); });
        const QString text =
            error.isEmpty() ? "Kerf stopped before the changes to the plan of " + nameOfNet(plan.net) + " were saved."
                            : "Kerf stopped before a plan was saved, and its copy cannot be read.\n" + error;
        QMessageBox box(QMessageBox::NoIcon, "Kerf", text, QMessageBox::Discard, this);
        box.setTextFormat(Qt::PlainText);
        QPushButton* recover = box.addButton("Recover", QMessageBox::AcceptRole);
        recover->setEnabled(error.isEmpty());
        box.setDefaultButton(recover);
        box.setEscapeButton(box.addButton("Later", QMessageBox::RejectRole));
        box.exec();
        if (box.clickedButton() == box.button(QMessageBox::Discard)) QFile::remove(toQString(copy));
        if (box.clickedButton() != recover) continue;
        // Each copy is opened as a job of its own, and becomes a plan that is in no file.
        open({.plan = std::move(plan), .planFile = copy, .onOpened = [copy](Workbench& workbench) {
                  workbench.document().forgetPlanFile();
                  QFile::remove(toQString(copy));
              }});
    }
}

bool MainWindow::isIdle() const {
    return m_opening.isIdle() && (!current() || (current()->document().isIdle() && !current()->view().isLayingOut()));
}

void MainWindow::closeEvent(QCloseEvent* event) {
    for (int i = 0; i < m_tabs->count(); ++i) {
        if (workbenchAt(i)->document().isModified()) m_tabs->setCurrentIndex(i);
        if (!mayClose(*workbenchAt(i))) return event->ignore();
    }
    settings::setLayout(saveGeometry(), current() ? current()->saveState() : m_dockLayout);
}

void MainWindow::dragEnterEvent(QDragEnterEvent* event) {
    if (localFilesIn(*event->mimeData()).empty()) return;
    event->setDropAction(Qt::CopyAction);  // After a move, the file manager would delete the file.
    event->accept();
}

void MainWindow::dropEvent(QDropEvent* event) {
    for (const Path& path : localFilesIn(*event->mimeData())) open(path);
    event->setDropAction(Qt::CopyAction);
    event->accept();
}

}  // namespace kerf
