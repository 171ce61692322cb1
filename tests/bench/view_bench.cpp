// Times the picture of a net on Qt's offscreen platform, which paints as a desktop does. view_bench.py runs it.

#include <sys/resource.h>

#include <QApplication>
#include <QTest>

#include "app/gui/main_window.h"
#include "app/options/net_options.h"
#include "engine/base/stopwatch.h"
#include "tests/support/large_nets.h"
#include "tests/support/suite.h"
#include "widgets/canvas/canvas.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"
#include "widgets/document/document.h"

namespace kerf {
namespace {

constexpr QSize screenSize(1920, 1080);
constexpr int framesAtZoom = 120;

/// The longest time for which the event loop has not come round.
class StallWatch {
public:
    StallWatch() {
        QObject::connect(&m_timer, &QTimer::timeout,
                         [this] { m_longest = std::max(m_longest, m_stopwatch.lap().count()); });
        m_timer.start(1);
    }
    double longest() const { return std::max(m_longest, m_stopwatch.elapsed().count()); }

private:
    QTimer m_timer;
    Stopwatch m_stopwatch;
    double m_longest = 0;
};

/// Opens a net in the window, and returns once its picture is whole and painted. Prints JSON members.
Workbench& openIn(MainWindow& window, const Arguments& arguments) {
    window.resize(screenSize);
    window.show();
    require(QTest::qWaitForWindowExposed(&window), "the window does not show");
    QEventLoop loop;
    QString failure;
    double firstScreen = 0;
    const auto onError = [&](const QString& message) {
        failure = message;
        loop.quit();
    };
    const Stopwatch stopwatch;
    const StallWatch stalls;
    const auto onOpened = [&](Workbench& workbench) {
        if (arguments.has("expanded")) workbench.view().setCollapse(Collapse::None);
        auto* canvas = workbench.findChild<Canvas*>();
        const auto noteFirstScreen = [&, canvas] {
            if (firstScreen > 0 || !canvas->picture()) return;
            canvas->repaint();
            firstScreen = stopwatch.elapsed().count();
        };
        QObject::connect(canvas, &Canvas::contentChanged, &loop, noteFirstScreen, Qt::QueuedConnection);
        QObject::connect(&workbench.view(), &GraphView::layoutFailed, &loop, onError);
        QObject::connect(&workbench.view(), &GraphView::layoutFinished, &loop, &QEventLoop::quit, Qt::QueuedConnection);
    };
    window.open({.plan = {.net = arguments.text("model")}, .onOpened = onOpened, .onError = onError});
    loop.exec();
    require(failure.isEmpty(), "{}", failure.toStdString());
    window.repaint();
    fmt::print(R"("first_screen_ms": {}, "whole_ms": {}, "opening_stall_ms": {})", firstScreen,
               stopwatch.elapsed().count(), stalls.longest());
    return *window.current();
}

int timeOpening(const Arguments& arguments) {
    MainWindow window;
    fmt::print("{{");
    openIn(window, arguments);
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print(", \"peak_mb\": {}}}\n", usage.ru_maxrss / 1024);
    return 0;
}

/// Pans from the card with the most others around it, by 40 pixels down and 15 across a frame, there and back.
int timePanning(const Arguments& arguments) {
    MainWindow window;
    fmt::print("{{");
    Workbench& workbench = openIn(window, arguments);
    Canvas& canvas = *workbench.findChild<Canvas*>();
    for (const auto area : {Qt::LeftDockWidgetArea, Qt::RightDockWidgetArea, Qt::BottomDockWidgetArea})
        workbench.showArea(area, false);
    QTest::qWait(50);
    window.resize(window.size() + screenSize - canvas.size());
    QTest::qWait(50);

    const layout::Picture& picture = *canvas.picture();
    const auto crowdAround = [&](const layout::Card& card) {
        return picture.cardIndex.find(card.rect.grown(1000)).size();
    };
    const layout::Point center = std::ranges::max_element(picture.cards, {}, crowdAround)->rect.center();
    fmt::print(R"(, "canvas": "{}x{}", "zooms": [)", canvas.width(), canvas.height());
    for (const double zoom : {2.0, 1.0, 0.7, 0.5, 0.3, 0.22, 0.1, 0.05, 0.0}) {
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
        fmt::print(R"({{"zoom": {}, "redraw_ms": {}, "median_ms": {}, "p95_ms": {}, "worst_ms": {}}}{})",
                   canvas.camera().zoom, redraw, frames[framesAtZoom / 2], frames[framesAtZoom * 95 / 100],
                   frames.back(), zoom > 0 ? ", " : "]}\n");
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
    const test::ScratchFolder home;
    qputenv("XDG_CONFIG_HOME", (home / "config").c_str());
    qputenv("XDG_DATA_HOME", (home / "data").c_str());
    qputenv("QT_QPA_PLATFORM", "offscreen");
    const QApplication application(argc, argv);
    applyTheme(Theme::Light);
    const Options net = modelOption() + Options{{"--expanded", "", "Draw every op, and no overview"}};
    const Options recipe = {{"kind", "KIND", "chain, fan, transformer, random or tangle", true},
                            {"ops", "N", "How many", true},
                            {"file", "FILE", "F.onnx", true}};
    return runCommandLine({"view_bench", "Time the picture of a net"},
                          {{"open", "From the file to the picture", net, timeOpening},
                           {"pan", "Frames at each zoom", net, timePanning},
                           {"generate", "Write a large net", recipe, generate}},
                          argc, argv);
}
