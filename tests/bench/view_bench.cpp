// Times the window's features on Qt's offscreen platform, which paints as a desktop does. bench.py runs it.

#include <QApplication>
#include <QDialog>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QMenuBar>
#include <QPushButton>
#include <QSpinBox>
#include <QTemporaryDir>
#include <QTest>

#include <ctime>

#include "app/gui/main_window.h"
#include "app/options/cut_options.h"
#include "engine/api/model_io.h"
#include "engine/base/stopwatch.h"
#include "tests/support/large_nets.h"
#include "widgets/canvas/canvas.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/canvas/search_bar.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

namespace kerf {
namespace {

constexpr QSize screenSize(1920, 1080);

/// The first enabled item, at any depth, whose text starts so.
QAction* findItem(const QWidget& menu, const QString& text) {
    for (QAction* action : menu.actions()) {
        if (!action->isEnabled()) continue;
        if (QMenu* submenu = action->menu()) {
            Q_EMIT submenu->aboutToShow();  // Some menus fill themselves then.
            if (QAction* found = findItem(*submenu, text)) return found;
        } else if (action->text().remove('&').startsWith(text)) {
            return action;
        }
    }
    return nullptr;
}

/// A window with one net, and a clock that also finds the longest time for which the event loop did not come round.
class Session {
public:
    explicit Session(const Arguments& arguments) : m_arguments(arguments) {
        m_window.resize(screenSize);
        m_window.show();
        require(QTest::qWaitForWindowExposed(&m_window), "the window does not show");
        QObject::connect(&m_ticker, &QTimer::timeout, [this] { tick(); });
        m_ticker.start(1);
    }

    const Arguments& arguments() const { return m_arguments; }
    MainWindow& window() { return m_window; }
    Workbench& workbench() const { return *m_window.current(); }
    Document& document() const { return workbench().document(); }

    void open(Plan plan, bool isExpanded) {
        const auto onError = [this](const QString& message) { m_failure = message; };
        const auto onOpened = [this, onError, isExpanded](Workbench& workbench) {
            if (isExpanded) workbench.view().setCollapse(Collapse::None);
            QObject::connect(&workbench.document(), &Document::failed, &m_ticker, onError);
            QObject::connect(&workbench.view(), &GraphView::layoutFailed, &m_ticker, onError);
        };
        m_window.open({.plan = std::move(plan), .onOpened = onOpened, .onError = onError});
        settle();
    }

    /// Triggers a menu item. If that asks for a file, it gets --file, and the clock starts once it has.
    void choose(const QString& item) {
        QTimer::singleShot(0, &m_ticker, [this] {
            auto* dialog = qobject_cast<QFileDialog*>(QApplication::activeModalWidget());
            if (!dialog) return;
            dialog->findChild<QLineEdit*>("fileNameEdit")->setText(shown(m_arguments.text("file")));
            static_cast<QDialog*>(dialog)->accept();
            restartClock();
        });
        QAction* action = findItem(*m_window.menuBar(), item);
        require(action, "the menus do not offer {}", item.toStdString());
        action->trigger();
    }

    /// In the dialog that is open.
    template <class Widget>
    Widget& find(const QString& name) const {
        const QWidget* dialog = QApplication::activeModalWidget();
        for (Widget* widget : dialog ? dialog->findChildren<Widget*>() : QList<Widget*>()) {
            if (widget->accessibleName() == name) return *widget;
        }
        fail("no dialog has \"{}\"", name.toStdString());
    }

    /// Presses the button of a dialog, and starts the clock.
    void confirm(const QString& button) {
        settle();
        restartClock();
        find<QPushButton>(button).click();
        require(!QApplication::activeModalWidget(), "the dialog refuses to {}", button.toStdString());
    }

    /// Runs the event loop until `isDone` holds, the window has nothing left to do, and the result is painted.
    void settle(const std::function<bool()>& isDone = [] { return true; }) {
        // One piece of work may start the next from the event queue.
        for (int idleRounds = 0; idleRounds < 2;) {
            QApplication::processEvents(idleRounds == 0 ? QEventLoop::WaitForMoreEvents : QEventLoop::AllEvents);
            require(m_failure.isEmpty(), "{}", m_failure.toStdString());
            idleRounds = m_window.isIdle() && isDone() ? idleRounds + 1 : 0;
        }
    }

    void restartClock() {
        m_clock = m_sinceTick = {};
        m_cpuStart = std::clock();
        m_longestStall = 0;
    }

    void printCost() {
        tick();
        fmt::print("{{\"ms\": {}, \"cpu_ms\": {}, \"stall_ms\": {}}}\n", m_clock.elapsed().count(),
                   double(std::clock() - m_cpuStart) * 1000 / CLOCKS_PER_SEC, m_longestStall);
    }

private:
    void tick() { m_longestStall = std::max(m_longestStall, m_sinceTick.lap().count()); }

    const Arguments& m_arguments;
    QString m_failure;
    Stopwatch m_clock;
    Stopwatch m_sinceTick;
    std::clock_t m_cpuStart = 0;
    double m_longestStall = 0;
    MainWindow m_window;
    QTimer m_ticker;
};

void render(Session& session) {
    session.workbench().view().setCollapse(Collapse::None);
    session.settle();
    session.choose("Picture of the Net");
}

/// The first search, which builds the index, for the type of the op in the middle.
void search(Session& session) {
    const std::vector<Node>& nodes = session.document().now().graph().nodes;
    auto* bar = session.workbench().findChild<SearchBar*>();
    bool isFound = false;
    const QObject receiver;
    QObject::connect(bar, &SearchBar::found, &receiver,
                     [&](const std::vector<NodeId>& ops) { isFound = !ops.empty(); });
    bar->open();
    bar->findChild<QLineEdit*>()->setText(shown(nodes[nodes.size() / 2].type));
    session.settle([&] { return isFound; });
}

Plan wantedPlan(const Arguments& arguments) {
    Plan plan = planFrom(arguments);
    openOptionsFrom(arguments).applyTo(plan);
    return plan;
}

/// From the default cut to that of the options.
void partition(Session& session) {
    session.document().editPlan("Cut", [wanted = wantedPlan(session.arguments())](Plan& plan) {
        plan.setTarget(wanted.target);
        plan.config = wanted.config;
    });
}

void selectAndChoose(Session& session, int first, int count, const QString& item) {
    std::vector<NodeId> ops;
    for (int node = first; node < first + count; ++node) ops.push_back(NodeId(node));
    session.document().selectOps(ops);
    session.settle();
    session.restartClock();
    session.choose(item);
}

void pin(Session& session) { selectAndChoose(session, 1, 1, "Pin to CPU"); }

void extract(Session& session) {
    selectAndChoose(session, 0, int(session.document().now().graph().nodes.size() / 2 + 1), "Save Selection");
}

void exportCut(Session& session) {
    session.choose("Cut Net, Parts");
    session.find<QLineEdit>("Folder").setText(shown(session.arguments().text("file")));
    session.confirm("Export");
}

void tune(Session& session) {
    session.choose("Tune…");
    session.confirm("Tune");
}

void split(Session& session) {
    session.choose("Split into Stages");
    session.find<QSpinBox>("Stages").setValue(4);
    session.confirm("Split");
}

void diff(Session& session) {
    session.choose("Compare with Another Net");
    const QLabel& status = session.find<QLabel>("Comparison");
    const QList<GraphView*> views = status.window()->findChildren<GraphView*>();
    session.settle(
        [&] { return !status.text().endsWith("…") && std::ranges::none_of(views, &GraphView::isLayingOut); });
}

Options benchOptions() {
    return modelOption() + netOptions() + cutOptions() +
           Options{{"--file", "FILE", "What the feature reads or writes"}, {"--expanded", "", "Draw every op"}};
}

/// Opens the net, and times `feature` until the window has settled. With none, it times the opening.
Command timing(const std::string& name, const std::function<void(Session&)>& feature) {
    return {name, "Time this feature", benchOptions(), [=](const Arguments& arguments) {
                Session session(arguments);
                Plan plan = wantedPlan(arguments);
                if (name == "partition") plan = {.net = plan.net, .shapes = plan.shapes};
                session.restartClock();
                session.open(std::move(plan), arguments.has("expanded"));
                if (feature) {
                    session.restartClock();
                    feature(session);
                    session.settle();
                }
                session.printCost();
                return 0;
            }};
}

Command timingItem(const std::string& name, const QString& item) {
    return timing(name, [item](Session& session) { session.choose(item); });
}

/// Pans from the card with the most others around it, by 40 pixels down and 15 across a frame, there and back.
/// Prints a JSON list for each zoom: itself, the median frame, the 95th percentile, the worst, and a full redraw.
int timePanning(const Arguments& arguments) {
    constexpr int framesAtZoom = 120;
    Session session(arguments);
    session.open(wantedPlan(arguments), true);
    Canvas& canvas = *session.workbench().findChild<Canvas*>();
    for (const auto area : {Qt::LeftDockWidgetArea, Qt::RightDockWidgetArea, Qt::BottomDockWidgetArea})
        session.workbench().showArea(area, false);
    QTest::qWait(50);
    session.window().resize(session.window().size() + screenSize - canvas.size());
    QTest::qWait(50);

    const layout::Picture& picture = *canvas.picture();
    const auto crowdAround = [&](const layout::Card& card) {
        return picture.cardIndex.find(card.rect.grown(1000)).size();
    };
    const layout::Point center = std::ranges::max_element(picture.cards, {}, crowdAround)->rect.center();
    for (const double zoom : {2.0, 1.0, 0.5, 0.25, 0.1, 0.0}) {
        Stopwatch stopwatch;
        canvas.moveTo({center, zoom});
        QApplication::processEvents();
        const double redraw = stopwatch.lap().count();
        std::vector<double> frames;
        for (int frame = 0; frame < framesAtZoom; ++frame) {
            canvas.panBy(QPointF(15, 40) * (frame / 10 % 2 == 0 ? 1 : -1), Canvas::Motion::Jump);
            QApplication::processEvents();
            frames.push_back(stopwatch.lap().count());
        }
        std::ranges::sort(frames);
        fmt::print("[{}, {}, {}, {}, {}]\n", canvas.camera().zoom, frames[framesAtZoom / 2],
                   frames[framesAtZoom * 95 / 100], frames.back(), redraw);
    }
    return 0;
}

int generate(const Arguments& arguments) {
    saveModel(test::largeNet(arguments.text("kind"), int(arguments.number("ops"))), arguments.text("file"));
    return 0;
}

}  // namespace
}  // namespace kerf

int main(int argc, char** argv) {
    using namespace kerf;
    const QTemporaryDir home;
    qputenv("XDG_CONFIG_HOME", home.filePath("config").toLocal8Bit());
    qputenv("XDG_DATA_HOME", home.filePath("data").toLocal8Bit());
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    applyTheme(Theme::Light);
    const Options recipe = {{"kind", "KIND", "chain, fan, transformer, random or tangle", true},
                            {"ops", "N", "How many", true},
                            {"file", "FILE", "F.onnx", true}};
    return runCommandLine({"view_bench", "Time the window"},
                          {timing("open", {}),
                           timing("render", render),
                           timing("search", search),
                           timing("partition", partition),
                           timing("pin", pin),
                           timing("export", exportCut),
                           timing("tune", tune),
                           timing("split", split),
                           timingItem("optimize", "Optimize"),
                           timingItem("convert", "Convert to ONNX"),
                           timingItem("save", "Net…"),
                           timing("extract", extract),
                           timing("diff", diff),
                           timingItem("run", "Run and Keep Values"),
                           timingItem("profile", "Profile"),
                           timingItem("import", "Import Profile"),
                           {"pan", "Frames at each zoom", benchOptions(), timePanning},
                           {"generate", "Write a large net", recipe, generate}},
                          argc, argv);
}
