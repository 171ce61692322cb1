#include <sys/resource.h>

#include <QtWidgets>

#include <csignal>
#include <random>

#include "engine/api/model_io.h"
#include "tests/support/nets.h"
#include "tests/widgets/user.h"
#include "widgets/canvas/canvas.h"
#include "widgets/canvas/graph_view.h"
#include "widgets/charts/chart.h"
#include "widgets/common/strings.h"

using namespace kerf;
using namespace kerf::test;

namespace {

constexpr std::string_view branches = R"(
    input x float32[2,n]; a = Relu(x); b = Tanh(a); c = Neg(a); y = Add(b, c); output y)";

/// Its weight is large enough to be left on the disk until it is needed.
constexpr std::string_view oneProduct = "input x float32[2,256]; weight w float32[256,256]; y = MatMul(x, w); output y";

/// Text as Qt shows it in a tooltip, or in a label with no format set.
QString rendered(const QString& text) {
    return Qt::mightBeRichText(text) ? QTextDocumentFragment::fromHtml(text).toPlainText() : text;
}

QString toolTipAt(QWidget& widget, QPoint point) {
    QHelpEvent event(QEvent::ToolTip, point, widget.mapToGlobal(point));
    QApplication::sendEvent(&widget, &event);
    return rendered(QToolTip::text());
}

/// While this lives, no file can grow, as on a full disk.
auto fullDisk() {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit none{0, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &none);
    return qScopeGuard([before, handler] {
        setrlimit(RLIMIT_FSIZE, &before);
        std::signal(SIGXFSZ, handler);
    });
}

void runUntilCancelled(const Progress& progress) {
    for (;; QThread::msleep(1)) progress.checkCancelled();
}

bool areThreadsGone() {
    const auto* pool = qApp->findChild<QThreadPool*>("jobs");
    return !pool || pool->activeThreadCount() == 0;
}

}  // namespace

class TrustTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void namesStayText_data() {
        QTest::addColumn<QByteArray>("bytes");
        QTest::newRow("markup") << QByteArray("<b>\"a\"&amp;%1");
        QTest::newRow("formula") << QByteArray("=1+1&x");
        QTest::newRow("path and bad bytes") << QByteArray("../\xff");
    }
    void namesStayText() {
        QFETCH(QByteArray, bytes);
        const QString name = shown(bytes.toStdString());
        const ScratchFolder scratch;
        Model model = parseNet(branches);
        Graph graph = *model.graph;
        graph.nodes[1].name = graph.values[0].name = graph.values[0].source = bytes.toStdString();
        model.graph = std::make_shared<const Graph>(graph);
        const Path file = scratch / "<b>Größe & 模型.onnx";
        saveModel(model, file);

        User user;
        user.open(file);
        QCOMPARE(user.window().windowTitle(), "<b>Größe & 模型 – Kerf");
        VERIFY_CONTAINS(user.read("Unbounded input"), name.toStdString());
        user.press(QKeySequence("Ctrl+I"));
        user.type("Shape of " + name, "2,64");
        QVERIFY(rendered(user.find("Shape of " + name).toolTip()).startsWith(name));
        const auto& undo = user.find<QToolButton>("Undo");
        QVERIFY(undo.defaultAction()->text().endsWith(menuText(name)));
        QVERIFY(!Qt::mightBeRichText(undo.toolTip()));

        user.clickOp(bytes.toStdString());
        VERIFY_CONTAINS(user.read("Inspector"), name.toStdString());
        const GraphView& view = user.window().current()->view();
        QVERIFY(toolTipAt(*view.findChild<Canvas*>(), view.rectOf(NodeId(1)).center()).contains(name));

        user.click("Profile");
        QVERIFY(user.find<Chart>("Profile chart").figure().y.names.contains(name));
        user.clickRow("Op times", name);
        QCOMPARE(rendered(user.find<QTreeView>("Op times").currentIndex().data(Qt::ToolTipRole).toString()), name);
        user.press(QKeySequence::Copy);
        QCOMPARE(QApplication::clipboard()->text().section('\t', 0, 0), name.startsWith('=') ? '\'' + name : name);

        user.willChooseFile(scratch / "Größe.svg");
        user.command("picture of the net");
        QXmlStreamReader svg(QByteArray::fromStdString(readFile(scratch / "Größe.svg")));
        QStringList texts;
        while (!svg.atEnd()) {
            if (svg.readNext() == QXmlStreamReader::Characters) texts << svg.text().toString();
        }
        QVERIFY(!svg.hasError() && texts.contains(name));

        for (const QLabel* label : user.window().findChildren<QLabel*>())
            QVERIFY2(label->textFormat() == Qt::PlainText || !label->text().contains(name), qPrintable(label->text()));
    }

    void chartsKeepTheDecimalPoint() {
        const auto picture = [](QLocale::Language language) {
            QLocale::setDefault(language);
            Chart chart("Chart");
            chart.resize(300, 200);
            chart.setFigure({.x = {.high = 0.5}});
            return chart.grab().toImage();
        };
        const auto restore = qScopeGuard([before = QLocale()] { QLocale::setDefault(before); });
        QVERIFY(picture(QLocale::German) == picture(QLocale::C));
    }

    void aFullDiskLosesNoEdits() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx", branches));
        user.willChooseFile(scratch / "plan.kerf");
        user.press(QKeySequence::Save);
        const std::string plan = readFile(scratch / "plan.kerf");
        const std::string net = readFile(scratch / "net.onnx");
        user.type("Blocked ops", "Tanh");
        {
            const auto full = fullDisk();
            user.willAnswer("Save");
            user.press(QKeySequence("Ctrl+W"));
        }
        QVERIFY(user.window().current() && user.document().isModified());
        VERIFY_CONTAINS(user.message(), "File too large");

        user.clickOp("c");
        user.command("bypass op");
        {
            const auto full = fullDisk();
            user.willChooseFile(scratch / "edited.onnx");
            user.press(QKeySequence::Save);
        }
        QVERIFY(user.now().hasEditedNet && user.document().isModified() && !exists(scratch / "edited.onnx"));
        QVERIFY(readFile(scratch / "plan.kerf") == plan && readFile(scratch / "net.onnx") == net);

        user.willChooseFile(scratch / "edited.onnx");
        user.press(QKeySequence::Save);
        const Snapshot saved = openSnapshot(loadPlan(scratch / "plan.kerf"));
        QCOMPARE(saved.graph().nodes.size(), 3);
        COMPARE_TEXT(saved.plan.config.blockedOps, "Tanh");
    }

    void savesWhatWasTypedJustBefore() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx", branches));
        user.document().savePlanAs(scratch / "plan.kerf");
        user.press(QKeySequence("Ctrl+I"));
        user.type("Shape of x", "2,64", false);
        user.press(QKeySequence::Save);
        QVERIFY(loadPlan(scratch / "plan.kerf").shapes.contains("x"));
        QVERIFY(!user.document().isModified());
    }

    void cancelsASaveThatWaits() {
        User user;
        user.open(sampleNet());
        user.type("Blocked ops", "Relu");
        user.document().editInBackground("Endless", [](const Snapshot& base, const Progress& progress) {
            runUntilCancelled(progress);
            return base;
        });
        user.willAnswer("Cancel");
        user.press(QKeySequence::Save);
        QVERIFY(user.document().isModified() && user.document().planFile().empty());
        COMPARE_TEXT(user.now().plan.config.blockedOps, "Relu");
    }

    void outlivesATruncatedFile() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx", oneProduct));
        resize_file(scratch / "net.onnx", 1000);
        user.document().select({.value = user.now().graph().findValue("w")});
        user.settle();
        VERIFY_CONTAINS(user.read("Statistics"), "net.onnx");
        user.click("Profile");
        VERIFY_CONTAINS(user.message(), "net.onnx");
        user.willChooseFile(scratch / "copy.onnx");
        user.command("export net");
        QVERIFY(!exists(scratch / "copy.onnx"));

        savedNet(scratch / "net.onnx", oneProduct);
        user.press(Qt::Key_F5);
        user.click("Profile");
        QVERIFY2(user.document().profile(), user.message().c_str());
    }

    void cancelsWork_data() {
        QTest::addColumn<bool>("byKeys");
        QTest::newRow("keys") << true;
        QTest::newRow("button") << false;
    }
    void cancelsWork() {
        QFETCH(bool, byKeys);
        User user;
        user.open(sampleNet());
        QString told;
        const auto endless = [](const Progress& progress) -> Jobs::Delivery {
            runUntilCancelled(progress);
            return {};
        };
        user.document().jobs().start("Endless", endless, [&](const QString& message) { told = message; });
        QTRY_VERIFY(errorOf([&] { user.find("Cancel"); }).empty());
        byKeys ? user.press(QKeySequence("Ctrl+.")) : user.click("Cancel");
        QCOMPARE(told, "Cancelled.");
        QTRY_VERIFY(areThreadsGone());
    }

    void asksBeforeClosingOverAnyWrite() {
        User user;
        user.open(sampleNet());
        user.document().write("slow", runUntilCancelled);
        user.document().write("quick", [](const Progress&) {});
        QTRY_COMPARE(user.message(), std::string("Wrote quick"));
        user.willAnswer("Cancel");
        QVERIFY(!user.window().close());
        user.willAnswer("Close");
        QVERIFY(user.window().close());
        QTRY_VERIFY(areThreadsGone());
    }

    void survivesWorkThatOverlaps() {
        const ScratchFolder scratch;
        const char* const keys[] = {"Ctrl+P", "Ctrl+R", "Ctrl+L", "Ctrl+Z", "Ctrl+Y", "Ctrl+1", "Ctrl+3",
                                    "Ctrl+B", "Ctrl+K", "Ctrl+M", "Ctrl+G", "Ctrl+.", "Ctrl+J", "F5"};
        const QStringList panels = Workbench::panelNames();
        std::mt19937 random(5);
        User user;
        user.open(savedNet(scratch / "net.onnx", branches));
        for (int step = 0; step < 400; ++step) {
            const Graph& graph = user.now().graph();
            switch (random() % 10) {
            case 0: savedNet(scratch / "net.onnx", random() % 2 ? branches : oneProduct); break;
            case 1: user.document().selectOps({NodeId(random() % graph.nodes.size())}); break;
            case 2: user.document().select({.value = ValueId(random() % graph.values.size())}); break;
            case 3: user.window().current()->showPanel(panels[random() % panels.size()]); break;
            default: QTest::keySequence(&user.window(), QKeySequence(keys[random() % std::size(keys)]));
            }
            QTest::qWait(int(random() % 4));
            for (const NodeId node : user.document().selection().ops) QVERIFY(node < user.now().graph().nodes.size());
        }
        user.document().cancelWork();
        QTRY_VERIFY_WITH_TIMEOUT(areThreadsGone(), 60'000);
    }

    void closesDuringAJob_data() {
        QTest::addColumn<QKeySequence>("keys");
        for (const char* keys : {"Ctrl+P", "Ctrl+R", "Ctrl+L", "Ctrl+U", "Ctrl+F", "F5"})
            QTest::newRow(keys) << QKeySequence(keys);
    }
    void closesDuringAJob() {
        QFETCH(QKeySequence, keys);
        {
            User user;
            user.open(sampleNet());
            QTest::keySequence(&user.window(), keys);
        }
        QTRY_VERIFY_WITH_TIMEOUT(areThreadsGone(), 60'000);
    }
};

KERF_SUITE(TrustTest);
#include "trust_test.moc"
