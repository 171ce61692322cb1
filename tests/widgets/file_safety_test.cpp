#include <QtWidgets>

#include "tests/widgets/user.h"

using namespace kerf;
using namespace kerf::test;

namespace {

constexpr std::string_view chain =
    "input x float32[2,4]; weight v float32[4,3]; weight w float32[3,2]\n"
    "a = MatMul(x, v); b = Relu(a); y = MatMul(b, w); output y";

}  // namespace

class FileSafetyTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void reloadAsksBeforeItDropsEdits() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx", chain));
        user.clickOp("b");
        user.command("bypass op");
        user.willAnswer("Cancel");
        user.press(Qt::Key_F5);
        QCOMPARE(user.now().graph().nodes.size(), 2);
        user.willAnswer("Discard");
        user.press(Qt::Key_F5);
        QCOMPARE(user.now().graph().nodes.size(), 3);

        const SnapshotPtr before = user.document().snapshot();
        user.press(Qt::Key_F5);
        QVERIFY(user.document().snapshot() != before);
    }

    void exportsStartInTheFolderOfTheirOwnNet() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "first/net.onnx", chain));
        user.willChooseFile(savedNet(scratch / "second/net.onnx", chain));
        user.press(QKeySequence::Open);
        user.open(scratch / "first/net.onnx");

        user.press(QKeySequence("Ctrl+E"));
        COMPARE_TEXT(user.read("Folder"), (scratch / "first/net_parts").string());
        user.type("Folder", "typed");
        QVERIFY(exists(scratch / "first/typed/manifest.json"));

        user.open(scratch / "second/net.onnx");
        user.willChooseFile("copy.onnx");
        user.command("export net");
        VERIFY_CONTAINS(user.message(), "Wrote " + (scratch / "second/copy.onnx").string());
    }

    void aNetThatNoLongerRunsIsNotExported() {
        const ScratchFolder scratch;
        User user;
        user.open(savedNet(scratch / "net.onnx", chain));
        user.clickOp("a");
        user.command("bypass op");
        user.willChooseFile(scratch / "broken.onnx");
        user.command("export edited net");
        VERIFY_CONTAINS(user.message(), "would no longer run");
        QVERIFY(!exists(scratch / "broken.onnx"));
    }
};

KERF_SUITE(FileSafetyTest);
#include "file_safety_test.moc"
