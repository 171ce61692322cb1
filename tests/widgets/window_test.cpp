#include <QtWidgets>

#include "app/gui/settings.h"
#include "engine/api/model_io.h"
#include "engine/api/profile_rows.h"
#include "tests/support/programs.h"
#include "tests/widgets/user.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/charts/chart.h"
#include "widgets/common/strings.h"
#include "widgets/common/theme.h"

using namespace kerf;
using namespace kerf::test;

namespace {

constexpr std::string_view twoOps = "input x float32[2,4]; a = Relu(x); y = Tanh(a); output y";

ToolResult runWindow(const std::vector<std::string>& arguments) {
    return runProgram(binaryFolder() / "kerf-gui", arguments);
}

}  // namespace

class WindowTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void opensBlocksUndoesProfilesAndExports() {
        const ScratchFolder scratch;
        User user;
        user.willChooseFile(sampleNet() / "predict_net.pbtxt");
        user.press(QKeySequence::Open);
        COMPARE_TEXT(user.read("Group count"), "1");

        user.type("Blocked ops", "Swish");
        COMPARE_TEXT(user.read("Group count"), "3");
        COMPARE_TEXT(user.read("Group count, change"), "+2");
        VERIFY_CONTAINS(user.read("Groups"), "1  cpu | 1 |");
        user.clickRow("Groups", "cpu");
        QCOMPARE(user.window().current()->view().selection(), user.ops({"block/swish"}));

        user.find("Blocked ops").setFocus();
        user.press(QKeySequence::Undo);
        COMPARE_TEXT(user.read("Blocked ops"), "");
        COMPARE_TEXT(user.read("Group count"), "1");
        user.press(QKeySequence("Ctrl+Shift+Z"));
        COMPARE_TEXT(user.read("Blocked ops"), "Swish");

        user.click("Profile");
        VERIFY_CONTAINS(user.read("Op times"), "stem/conv | Conv | " + defaultDevice()->name());
        QVERIFY(user.document().profile()->profile.total.median.count() > 0);

        user.press(QKeySequence("Ctrl+E"));
        QVERIFY(user.read("Folder").ends_with("/keyword_spotter_parts"));
        user.type("Folder", toQString(scratch / "new"));
        VERIFY_CONTAINS(user.message(), "Wrote");
        const QJsonArray parts =
            QJsonDocument::fromJson(readFile(scratch / "new/manifest.json").c_str())["parts"].toArray();
        QCOMPARE(parts.size(), 3);
        COMPARE_TEXT(loadModel(scratch / "new" / toPath(parts[1]["path"].toString())).graph->nodes.at(0).type, "Swish");
    }

    void linksTheProfileAndThePicture() {
        User user;
        user.open(sampleNet());
        user.press(QKeySequence("Ctrl+P"));
        const GraphView& view = user.window().current()->view();
        user.clickRow("Op times", "mix/time/conv");
        QCOMPARE(view.selection(), user.ops({"mix/time/conv"}));

        user.clickOp("stem/conv");
        COMPARE_TEXT(user.find<QTreeView>("Op times").currentIndex().data().toString().toStdString(), "stem/conv");

        auto& chart = user.find<Chart>("Profile chart");
        const QPoint bar = chart.rectOf(chart.figure().marks[0]).center().toPoint();
        QTest::mouseClick(chart.childAt(bar), Qt::LeftButton, {}, bar);
        QCOMPARE(view.selection(), user.ops({chart.figure().y.names[0].toStdString()}));

        for (const char* name : {"Timeline", "Memory", "Threads"}) {
            user.pick("Chart", name);
            QVERIFY2(!user.find<Chart>("Profile chart").figure().marks.empty(), name);
        }
        user.pick("Chart", "Slowest");
        user.pick("Rows", "By type");
        VERIFY_CONTAINS(user.read("Op times"), "Conv | 7 ops");
        user.click("Profile");
        user.pick("Compare with", QString::fromStdString("Against 1: " + defaultDevice()->name()));
        VERIFY_CONTAINS(user.read("Profile details"), "was ");
    }

    void savesAndImportsProfiles() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx", twoOps));
        user.click("Profile");
        const std::string measured = user.read("Total time");
        user.willChooseFile(scratch / "run");
        user.command("save profile");

        writeFile(scratch / "ort.json", R"([
            {"cat": "Node", "name": "Relu_0_kernel_time", "ts": 1, "dur": 300, "args": {"op_name": "Relu", "node_index": "0", "provider": "CUDAExecutionProvider"}},
            {"cat": "Node", "name": "stray_kernel_time", "ts": 400, "dur": 100, "args": {"op_name": "Stray", "provider": "CPUExecutionProvider"}}])");
        user.willChooseFile(scratch / "ort.json");
        user.command("import profile");
        VERIFY_CONTAINS(user.read("Op times"), "300 µs | 75%");
        VERIFY_CONTAINS(user.read("Op times"), "unplaced");
        user.click("Show its devices");
        QVERIFY(user.document().showsProfileDevices());
        QVERIFY(cutByDevice(user.document().profile()->profile).groups.at(0).needed);

        user.willChooseFile(scratch / "run.kprofile");
        user.command("import profile");
        COMPARE_TEXT(user.read("Total time"), measured);
    }

    void loadsAnInitNetFromElsewhere() {
        const ScratchFolder scratch;
        copy_file(sampleNet() / "predict_net.pbtxt", scratch / "net.pbtxt");
        User user;
        user.open(scratch / "net.pbtxt");
        VERIFY_CONTAINS(user.read("Problems"), "is missing");
        user.willChooseFile(sampleNet() / "init_net.pbtxt");
        user.command("load init net");
        QCOMPARE(user.now().graph().inputs.size(), 1);
    }

    void aBadFileLeavesTheOpenNet_data() {
        QTest::addColumn<QByteArray>("content");
        const ScratchFolder scratch;
        const QByteArray whole = QByteArray::fromStdString(readFile(savedNet(scratch / "net.onnx", twoOps)));
        QTest::newRow("empty") << QByteArray();
        QTest::newRow("truncated") << whole.left(whole.size() / 2);
        QTest::newRow("foreign") << QByteArray("<html><b>Not found</b></html>");
    }
    void aBadFileLeavesTheOpenNet() {
        QFETCH(QByteArray, content);
        const ScratchFolder scratch;
        writeFile(scratch / "bad.onnx", content.toStdString());
        User user;
        user.drop(sampleNet());
        const SnapshotPtr before = user.document().snapshot();
        user.drop(scratch / "bad.onnx");
        VERIFY_CONTAINS(user.message(), "bad.onnx");
        QCOMPARE(user.document().snapshot(), before);
        QCOMPARE(settings::recentFiles().size(), 1);
    }

    void aBadFieldChangesNothing() {
        User user;
        user.open(sampleNet());
        user.type("Blocked positions", "3-x");
        VERIFY_CONTAINS(user.message(), "3-x");
        QVERIFY(!user.document().isModified());
        user.type("Blocked ops", "Rleu");
        VERIFY_CONTAINS(user.read("Blocked ops warning"), "the nearest that it has is Relu");
    }

    void typedShapesSolveProblems() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx", "input x; y = Relu(x); output y"));
        VERIFY_CONTAINS(user.read("Problems"), "\"x\"");
        user.clickCardButton("Problems", 0);
        QVERIFY(user.find("Shape of x").hasFocus());
        user.type("Shape of x", "float32[batch, 8]");
        COMPARE_TEXT(user.read("Problems"), "");
        user.type("Max batch", "16");
        user.document().select({.value = user.now().graph().findValue("y")});
        VERIFY_CONTAINS(user.read("Inspector"), "float32[batch,8]");
        VERIFY_CONTAINS(user.read("Inspector"), "[16,8]");
    }

    void aRunThatFailsPointsToTheShapes() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx",
                           "input x float32[1,1,n]; weight w float32[1,1,4000]; y = Conv(x, w); output y"));
        user.click("Profile");
        VERIFY_CONTAINS(user.message(), "Edit > Input Shapes");
        user.click("Optimize");
        VERIFY_CONTAINS(user.read("Verification"), "Edit > Input Shapes");

        // With no Enter, so the profile has to wait for the new shapes.
        user.press(QKeySequence("Ctrl+I"));
        user.type("Shape of x", "1,1,4096", false);
        user.press(QKeySequence("Ctrl+P"));
        QVERIFY2(user.document().profile(), user.message().c_str());
    }

    void leadsFromAnOpenSizeToACut() {
        const ScratchFolder scratch;
        User user;
        user.open(
            savedNet(scratch / "net.onnx", "input x float32[2,n]; a = Relu(x); b = Tanh(a); y = Relu(b); output y"));
        VERIFY_CONTAINS(user.read("Unbounded input"), "\"x\"");
        user.clickTab("Reasons");
        QCOMPARE(user.find<QListWidget>("Reasons").count(), 1);
        VERIFY_CONTAINS(user.read("Reasons"), "3 ops with open shapes");

        user.click("Set Shapes");
        QVERIFY(user.find("Shape of x").hasFocus());
        user.type("Shape of x", "2,1000");
        COMPARE_TEXT(user.read("FLOPs offloaded"), "100%");
        COMPARE_TEXT(user.read("Estimated time, change"), "");
        VERIFY_ERROR(user.find("Unbounded input"), "is showing");
    }

    void showsEveryFigureAndPassWhole() {
        User user;
        user.window().resize(1200, 800);
        user.open(sampleNet());
        user.type("Blocked ops", "Conv");
        user.click("Optimize");
        for (const char* name : {"Estimated time, change", "Bytes crossing, change", "freeze-initializers"}) {
            const QWidget& widget = user.find(name);
            QVERIFY2(widget.visibleRegion().boundingRect().width() >= widget.sizeHint().width(), name);
        }
    }

    void tabsKeepTheirOwnEdits() {
        const ScratchFolder scratch;
        User user;
        user.click("Keyword spotter");
        user.type("Blocked ops", "Relu");
        user.open(savedNet(scratch / "other.onnx", twoOps));
        COMPARE_TEXT(user.read("Blocked ops"), "");
        user.press(QKeySequence::Undo);
        user.press(QKeySequence("Ctrl+W"));
        COMPARE_TEXT(user.read("Blocked ops"), "Relu");
        user.command("recent other.onnx");
        QCOMPARE(user.document().name(), "other");
    }

    void reloadsAChangedFileAndKeepsThePlan() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx", twoOps));
        user.type("Blocked ops", "Tanh");
        savedNet(scratch / "net.onnx", "input x float32[2,4]; a = Relu(x); b = Tanh(a); y = Abs(b); output y");
        QTRY_COMPARE_WITH_TIMEOUT(user.read("Group count"), std::string("3"), 10'000);

        writeFile(scratch / "net.onnx", "");
        QTRY_VERIFY_WITH_TIMEOUT(user.message().find("net.onnx") != std::string::npos, 10'000);
        QCOMPARE(user.now().graph().nodes.size(), 3);
    }

    void remembersThemeAndLayout() {
        {
            User user;
            user.open(sampleNet());
            user.command("dark theme");
            QCOMPARE(currentTheme(), Theme::Dark);
            user.press(QKeySequence("Ctrl+]"));
            QVERIFY(user.window().close());
        }
        QCOMPARE(settings::theme(), Theme::Dark);
        User user(true);
        user.open(sampleNet());
        QVERIFY(!user.window().current()->isAreaShown(Qt::RightDockWidgetArea));
        QVERIFY(user.window().current()->isAreaShown(Qt::LeftDockWidgetArea));
    }

    void everyControlHasAName() {
        User user;
        user.open(sampleNet());
        for (const QString& panel : Workbench::panelNames()) {
            user.window().current()->showPanel(panel);
            user.settle();
            for (const QWidget* widget : user.window().findChildren<QWidget*>()) {
                const bool isPart = qobject_cast<QAbstractSpinBox*>(widget->parent()) || widget->inherits("QTabBar");
                if (!widget->isVisible() || !(widget->focusPolicy() & Qt::TabFocus) || widget->focusProxy() || isPart)
                    continue;
                QVERIFY2(!widget->accessibleName().isEmpty(),
                         qPrintable(panel + ": " + widget->metaObject()->className()));
            }
        }
    }

    void takesAScreenshot() {
        const ScratchFolder scratch;
        const Path picture = scratch / "window.png";
        const ToolResult result = runWindow({sampleNet(), "--screenshot", picture, "--block", "Swish", "--threads", "1",
                                             "--measure", "--theme", "dark", "--size", "1200x800"});
        QVERIFY2(result.exitCode == 0, result.errors.c_str());
        QCOMPARE(QImage(toQString(picture)).size(), QSize(1200, 800));
        QVERIFY(QImage(toQString(picture)).pixelColor(600, 5).lightness() < 64);

        const ToolResult missing = runWindow({scratch / "none.onnx", "--screenshot", picture});
        QCOMPARE(missing.exitCode, 1);
        VERIFY_CONTAINS(missing.errors, "none.onnx");
    }
};

KERF_SUITE(WindowTest);
#include "window_test.moc"
