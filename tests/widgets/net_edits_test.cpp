#include <QtWidgets>

#include "engine/api/model_io.h"
#include "tests/support/nets.h"
#include "tests/widgets/user.h"
#include "widgets/document/edits.h"

using namespace kerf;
using namespace kerf::test;

namespace {

int countOf(const Graph& graph, std::string_view type) {
    return int(std::ranges::count(graph.nodes, type, &Node::type));
}

}  // namespace

class NetEditsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void optimizesAndKeepsThePins() {
        const ScratchFolder scratch;
        User user;
        user.open(sampleNet());
        user.clickOp("words/fc");
        user.press(QKeySequence("Ctrl+1"));
        user.click("Optimize");
        QCOMPARE(countOf(user.now().graph(), "SpatialBN"), 0);
        VERIFY_CONTAINS(user.read("Totals"), "Ops\u00a032\u00a0→\u00a030");
        QVERIFY(user.now().optimized->verification->outcome == Verification::Outcome::Passed);
        COMPARE_TEXT(user.deviceOf("words/fc"), "cpu");
        user.clickRow("Rewrites", "stem/bn");
        VERIFY_CONTAINS(user.read("Inspector"), "SpatialBN \"stem/bn\"");

        user.click("Step Through");
        QTRY_VERIFY(user.read("Comparison").starts_with("32 → 31 ops"));
        user.press(Qt::Key_Down);
        QTRY_VERIFY(user.read("Comparison").starts_with("31 → 30 ops"));
        user.press(Qt::Key_Escape);

        user.clickCardButton("Rewrites", 0);
        QCOMPARE(countOf(user.now().graph(), "SpatialBN"), 1);
        user.willChooseFile(scratch / "plan.kerf");
        user.press(QKeySequence::Save);
        const Snapshot replayed = openSnapshot(loadPlan(scratch / "plan.kerf"));
        QCOMPARE(countOf(replayed.graph(), "SpatialBN"), 1);
        QCOMPARE(replayed.cut->groupOf, user.now().cut->groupOf);

        user.willChooseFile(scratch / "optimized.pb");
        user.click("Save Net");
        QCOMPARE(loadModel(scratch / "optimized.pb").graph->nodes.size(), 31);

        user.willChooseFile(scratch / "exported.pb");
        user.command("export optimized net");
        VERIFY_CONTAINS(user.message(), "Verified");
        QVERIFY(readFile(scratch / "exported.pb") == readFile(scratch / "optimized.pb"));

        user.click("Restore");
        QCOMPARE(user.now().graph().nodes.size(), 32);
        COMPARE_TEXT(user.deviceOf("words/fc"), "cpu");
    }

    void anUnverifiedNetDoesNotReplaceItsSource() {
        const ScratchFolder scratch;
        const Path path = savedNet(scratch / "net.onnx",
                                   "input x float32[8]; i = Identity(x); e = Exp(i); n = Neg(e); y = Log(n); output y");
        const std::string source = readFile(path);
        User user;
        user.open(path);
        user.click("Optimize");
        VERIFY_CONTAINS(user.read("Verification"), "not verified: \"y\" is NaN");

        QTimer confirming;
        connect(&confirming, &QTimer::timeout, [] {
            if (auto* box = qobject_cast<QMessageBox*>(QApplication::activeModalWidget()))
                QTest::mouseClick(box->button(QMessageBox::Yes), Qt::LeftButton);
        });
        confirming.start(20);
        user.willChooseFile(path);
        user.click("Save Net");
        VERIFY_CONTAINS(user.message(), "is the source");

        user.clickOp("e");
        user.command("mark as output");
        QVERIFY(!user.now().optimized);
        user.willChooseFile(path);
        user.press(QKeySequence::Save);
        QVERIFY(user.now().hasEditedNet);
        QVERIFY(readFile(path) == source);
    }

    void surgeryCanBeUndoneAndIsSavedWithThePlan() {
        const ScratchFolder scratch;
        User user;
        user.open(sampleNet());
        user.type("Blocked positions", QString::number(user.ops({"words/fc"})[0]));
        user.clickOp("stem/relu");
        user.command("bypass op");
        QCOMPARE(user.now().graph().nodes.size(), 31);
        COMPARE_TEXT(user.deviceOf("words/fc"), "cpu");

        user.clickOp("stem/conv");
        user.command("change an attribute");
        user.pick("Attribute", "stride");
        user.type("Value", "1");
        const auto stemType = [&] {
            return toString(*user.now().shapes().type(user.now().graph().findValue("stem/conv")));
        };
        COMPARE_TEXT(stemType(), "float32[1,32,98,40]");
        user.press(QKeySequence::Undo);
        COMPARE_TEXT(stemType(), "float32[1,32,49,20]");

        user.willChooseFile(scratch / "edited.pb");
        user.willChooseFile(scratch / "plan.kerf");
        user.press(QKeySequence::Save);
        QVERIFY(!user.document().isModified());
        const Snapshot reopened = openSnapshot(loadPlan(scratch / "plan.kerf"));
        QCOMPARE(reopened.graph().nodes.size(), 31);
        QCOMPARE(reopened.cut->groupOf, user.now().cut->groupOf);
    }

    void savesASelectionAndConverts() {
        const ScratchFolder scratch;
        User user;
        user.open(sampleNet());
        user.command("select scope");
        user.type("Scope", "stem");
        user.willChooseFile(scratch / "stem.pb");
        user.command("save selection as a net");
        COMPARE_TEXT(toString(runNet(loadModel(scratch / "stem.pb")).at(0).type()), "float32[1,32,49,20]");

        user.willChooseFile(scratch / "net.onnx");
        user.command("convert to onnx");
        VERIFY_CONTAINS(user.message(), "Verified");
        QVERIFY(loadModel(scratch / "net.onnx").dialect->name() == "ONNX");
    }

    void renamesAndMarksATensor() {
        const ScratchFolder scratch;
        saveModel(parseNet("input x float32[8]; a = Abs(x); y = Neg(a); output y"), scratch / "net.onnx");
        User user;
        user.open(scratch / "net.onnx");
        user.clickOp("a");
        user.press(QKeySequence("Ctrl+1"));
        user.document().select({.value = user.now().graph().findValue("a")});
        user.press(Qt::Key_F2);
        user.type("Name", "x");
        QVERIFY(!user.read("Dialog error").empty());
        user.type("Name", "size");
        COMPARE_TEXT(user.deviceOf("size"), "cpu");
        user.clickOp("size");
        user.command("mark as output");
        QCOMPARE(user.now().graph().outputs.size(), 2);
    }

    void comparesTwoNets() {
        const ScratchFolder scratch;
        saveModel(parseNet("input x float32[8]; a = Abs(x); b = Elu<alpha=1.0>(x); y = Add(a, b); output y"),
                  scratch / "a.onnx");
        saveModel(parseNet("input x float32[8]; p = Abs(x); b = Elu<alpha=2.0>(x); y = Add(p, b); output y"),
                  scratch / "b.onnx");
        User user;
        user.open(scratch / "a.onnx");
        user.willChooseFile(scratch / "b.onnx");
        user.press(QKeySequence("Ctrl+D"));
        QTRY_COMPARE(user.read("Comparison"), std::string("0 added, 0 removed, 1 changed."));
        VERIFY_CONTAINS(user.read("Differences"), "alpha");
        user.click("First Tensor That Differs");
        QTRY_VERIFY(!user.read("Comparison").starts_with("Running"));
        VERIFY_CONTAINS(user.read("Comparison"), "Elu");
    }
};

KERF_SUITE(NetEditsTest);
#include "net_edits_test.moc"
