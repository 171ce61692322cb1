#include <QApplication>
#include <QLoggingCategory>
#include <QRegularExpression>
#include <QScopeGuard>
#include <QSettings>
#include <QTemporaryDir>

#include <clocale>

#include "app/gui/main_window.h"
#include "app/gui/settings.h"
#include "app/options/cut_options.h"
#include "engine/api/profile_io.h"
#include "engine/base/text.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"
#include "widgets/document/runs.h"

namespace kerf {
namespace {

Options windowOptions() {
    return {{"model", "MODEL", "A net's file, a folder that holds one net, or a plan"},
            {"--screenshot", "FILE", "Draw the window, save it as a picture and exit; needs no display"},
            {"--profile", "FILE", "A profile of " + profileSources() + " to lay on the net"},
            {"--measure", "", "Profile the net once it is open"},
            {"--select", "NAME", "Select an op or a tensor, and go there"},
            {"--theme", "NAME", "light or dark"},
            {"--size", "WxH", "The window's size, as in 1600x1000"}};
}

Theme themeFrom(const Arguments& arguments) {
    if (!arguments.has("theme")) return settings::theme();
    return arguments.choice("theme", {"light", "dark"}) == 0 ? Theme::Light : Theme::Dark;
}

QSize sizeFrom(const Arguments& arguments) {
    const std::string text = arguments.text("size", "1600x1000");
    const auto match = QRegularExpression(R"(^(\d{3,4})[xX](\d{3,4})$)").match(shown(trimmed(text)));
    if (!match.hasMatch()) throw UsageError(fmt::format("--size is as in 1600x1000, not \"{}\"", text));
    return {match.captured(1).toInt(), match.captured(2).toInt()};
}

void selectByName(Workbench& workbench, const std::string& name) {
    const Graph& graph = workbench.document().now().graph();
    for (int node = 0; node < std::ssize(graph.nodes); ++node) {
        if (graph.label(NodeId(node)) != name) continue;
        workbench.document().selectOps({NodeId(node)});
        return workbench.view().centerOn(NodeId(node));
    }
    const ValueId value = graph.findValue(name);
    require(value != noValue, "--select: the net has no op or tensor \"{}\"", name);
    workbench.document().select({.value = value});
}

/// Runs the event loop until the window has done all that it was asked to.
void settle(const MainWindow& window) {
    QEventLoop loop;
    QTimer check;
    int idleChecks = 0;  // One piece of work may start the next from the event queue.
    QObject::connect(&check, &QTimer::timeout, &loop, [&] {
        idleChecks = window.isIdle() ? idleChecks + 1 : 0;
        if (idleChecks == 3) loop.quit();
    });
    check.start(20);
    loop.exec();
}

MainWindow::Opening openingFrom(const Arguments& arguments) {
    const OpenOptions options = openOptionsFrom(arguments);
    const RunSettings run{.options = runOptionsFrom(arguments), .inputs = options.inputs};
    const Path file = arguments.text("plan", arguments.text("model"));
    if (arguments.has("target") || isPlanFile(file))
        arguments.refuse({"device"}, "beside a target or a plan; choose where to run in the Profile panel");
    return {.plan = planFrom(arguments),
            .options = options,
            .planFile = isPlanFile(file) ? absolute(file) : Path(),
            .onOpened = [run](Workbench& workbench) { workbench.document().setRunSettings(run); }};
}

/// What the options ask for once the net is drawn.
void prepare(Workbench& workbench, const Arguments& arguments) {
    if (arguments.has("profile")) startImport(workbench.document(), arguments.text("profile"));
    if (arguments.has("measure")) {
        workbench.showPanel("Profile");
        startProfile(workbench.document());
    }
    if (arguments.has("select")) selectByName(workbench, arguments.text("select"));
}

int runWindow(const Arguments& arguments, int argc, char** argv) {
    const bool takesPicture = arguments.has("screenshot");
    if (arguments.has("profile") && arguments.has("measure")) throw UsageError("give --profile or --measure, not both");
    const bool hasNet = arguments.has("model") || arguments.has("plan");
    if (!hasNet) {
        arguments.refuse({"profile", "measure", "select"}, "without a net");
        arguments.refuseAll(netOptions() + cutOptions() + runOptions(), "without a net");
    }
    std::optional<MainWindow::Opening> opening;
    if (hasNet) opening = openingFrom(arguments);

    std::optional<QTemporaryDir> noSettings;
    if (takesPicture) {
        // The picture depends on the options alone, and leaves no trace in the user's settings.
        QSettings::setPath(QSettings::NativeFormat, QSettings::UserScope, noSettings.emplace().path());
        qputenv("QT_QPA_PLATFORM", "offscreen");
        QLoggingCategory::setFilterRules("default.warning=false");  // That platform lists what it cannot do.
    }
    const QApplication application(argc, argv);
    const auto jobsEnd = qScopeGuard(&Jobs::waitForThreads);
    std::setlocale(LC_NUMERIC, "C");  // Qt has just set the user's, and the libraries of devices parse numbers.
    QApplication::setOrganizationName("Kerf");
    QApplication::setApplicationName("Kerf");
    QApplication::setApplicationVersion(KERF_VERSION);
    applyTheme(themeFrom(arguments));
    MainWindow window;
    if (takesPicture || arguments.has("size")) window.resize(sizeFrom(arguments));
    window.show();

    QString failure;
    const auto noteFailure = [&failure](const QString& message) { failure = message; };
    if (opening) {
        if (takesPicture) opening->onError = noteFailure;
        opening->onOpened = [&, setUp = opening->onOpened](Workbench& workbench) {
            setUp(workbench);
            QObject::connect(&workbench.document(), &Document::failed, &window, noteFailure);
            QObject::connect(&workbench.view(), &GraphView::layoutFailed, &window, noteFailure);
            const auto ready = [&] { workbench.document().attempt([&] { prepare(workbench, arguments); }); };
            QObject::connect(&workbench.view(), &GraphView::layoutFinished, &workbench, ready,
                             Qt::SingleShotConnection);
        };
        window.open(std::move(*opening));
    }
    if (!takesPicture) {
        QTimer::singleShot(0, &window, [&window] { window.offerRecovery(); });
        return QApplication::exec();
    }
    settle(window);
    require(failure.isEmpty(), "{}", failure.toStdString());
    const Path picture = arguments.text("screenshot");
    require(window.grab().save(toQString(picture)), "cannot write {}: its folder must exist, and its name end in .png",
            picture.string());
    return 0;
}

}  // namespace
}  // namespace kerf

int main(int argc, char** argv) {
    using namespace kerf;
    const auto run = [&](const Arguments& arguments) { return runWindow(arguments, 1, argv); };
    return runCommandLine({"kerf-gui", "View, cut, profile and export Caffe2 and ONNX nets",
                           windowOptions() + netOptions() + cutOptions() + runOptions(), run},
                          {}, argc, argv);
}
