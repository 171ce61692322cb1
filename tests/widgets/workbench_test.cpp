#include <QtWidgets>

#include "engine/api/model_io.h"
#include "engine/partition/tuning/tune.h"
#include "tests/widgets/user.h"
#include "widgets/common/strings.h"

using namespace kerf;
using namespace kerf::test;

class WorkbenchTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void doesTheWholeJobByMouseAndKeys() {
        const ScratchFolder scratch;
        User user;
        user.open(sampleNet());

        // Describe the hardware, and see why ops fall back.
        user.click("Edit the target");
        user.click("Add a Rule");
        QTRY_VERIFY(user.read("Verdict").find("groups") != std::string::npos &&
                    !user.read("Verdict").starts_with("1 "));
        user.type("Rules", "name: ", false);
        user.click("Apply");
        QVERIFY(!user.read("Dialog error").empty());
        user.type("Rules",
                  R"(name: "npu" peak_flops: 1e12 bandwidth: 1e11 link_speed: 1e11 launch_seconds: 1e-6 )"
                  R"(op { types: "Conv, SpatialBN, Relu, Sum, Mul, Concat, FC, MaxPool, AveragePool, Sigmoid" })",
                  false);
        QTRY_VERIFY(user.read("Verdict").find("groups") != std::string::npos);
        user.click("Apply");
        COMPARE_TEXT(user.read("Target"), "npu");
        user.clickTab("Reasons");
        user.clickRow("Reasons", "block/swish");
        VERIFY_CONTAINS(user.read("Inspector"), user.now().cut->fallbacks[user.ops({"block/swish"})[0]]->reason);

        // Try the best blocker, and take it back.
        const size_t groups = user.now().cut->groups.size();
        user.clickTab("Blockers");
        VERIFY_CONTAINS(user.read("Blockers"), "Allowing Swish");
        user.clickCardButton("Blockers", 0);
        QVERIFY(user.now().cut->groups.size() < groups);
        VERIFY_CONTAINS(user.read("Group count, change"), "−");
        user.press(QKeySequence::Undo);
        QCOMPARE(user.now().cut->groups.size(), groups);

        // Tune by hand.
        user.clickOp("words/fc", Qt::RightButton);
        user.clickMenuItem("Pin to CPU");
        COMPARE_TEXT(user.deviceOf("words/fc"), "cpu");
        user.command("select scope");
        user.type("Scope", "speech");
        user.press(QKeySequence("Ctrl+1"));
        COMPARE_TEXT(user.deviceOf("speech/pool"), "cpu");
        QCOMPARE(user.now().plan.pins.size(), 4);
        user.clickOp("stem/relu");
        user.press(QKeySequence("Ctrl+K"));
        const auto groupOf = [&](const char* op) { return user.now().cut->groupOf[user.ops({op})[0]]; };
        QVERIFY(groupOf("stem/relu") < groupOf("mix/concat"));
        user.clickOp("mix/concat", Qt::LeftButton, Qt::ControlModifier);
        user.press(QKeySequence("Ctrl+M"));
        QCOMPARE(groupOf("stem/relu"), groupOf("mix/concat"));

        // Let Kerf tune the rest.
        user.click("Tune");
        user.click("Tune");
        QVERIFY2(user.now().tuning, user.message().c_str());
        VERIFY_CONTAINS(user.read("Trials"), "greedy");
        COMPARE_TEXT(user.deviceOf("words/fc"), "cpu");

        // Export, save, and get the same cut back.
        user.willChooseFile(scratch / "placed.pb");
        user.command("net with placement");
        QVERIFY(loadModel(scratch / "placed.pb").graph->nodes.size() >= user.now().graph().nodes.size());
        user.willChooseFile(scratch / "aot.pbtxt");
        user.command("aotconfig and blocked");
        QVERIFY(
            parsePositions(readFile(blockedPositionsPath(scratch / "aot.pbtxt"))).contains(user.ops({"words/fc"})[0]));

        const SnapshotPtr saved = user.document().snapshot();
        user.willAnswer("Cancel");
        user.press(QKeySequence("Ctrl+W"));
        QCOMPARE(user.document().snapshot(), saved);
        user.willAnswer("Save");
        user.willChooseFile(scratch / "npu");
        user.press(QKeySequence("Ctrl+W"));
        QVERIFY(!user.window().current());
        user.click("npu");
        QCOMPARE(user.now().cut->groupOf, saved->cut->groupOf);
        QVERIFY(user.now().plan.pins == saved->plan.pins);
        QVERIFY(!user.document().isModified());
    }

    void splitsIntoStages() {
        User user;
        user.open(sampleNet());
        user.click("Split");
        user.type("Stages", "3", false);
        user.click("Split");
        COMPARE_TEXT(user.read("Group count"), "3");
        user.click("Clear the pipeline");
        COMPARE_TEXT(user.read("Group count"), "1");
    }

    void showsThePathThatRefusesAMerge() {
        User user;
        user.open(sampleNet());
        user.command("between tensors");
        user.type("From", "block/bn", false);
        user.type("To", "block/swish");
        QCOMPARE(user.document().selection().ops, user.ops({"block/swish"}));
        user.press(QKeySequence("Ctrl+1"));
        const SnapshotPtr before = user.document().snapshot();

        user.clickRow("Groups", "0  generic");
        user.clickRow("Groups", "2  generic", Qt::ControlModifier);
        user.press(QKeySequence("Ctrl+M"));
        VERIFY_CONTAINS(user.message(), "block/swish");
        QCOMPARE(user.document().snapshot(), before);
        QVERIFY(std::ranges::count(user.document().selection().ops, user.ops({"block/swish"})[0]));
        QVERIFY(user.document().selection().ops.size() < 10);
    }

    void recoversAPlanAfterACrash() {
        const Path folder = toPath(QStandardPaths::writableLocation(QStandardPaths::AppDataLocation)) / "recovery";
        const auto copies = [&] { return QDir(toQString(folder)).entryList({"*.kerf"}); };
        std::string copy;
        {
            User user;
            user.open(sampleNet());
            user.type("Blocked ops", "Sum");
            QTRY_COMPARE(copies().size(), 1);
            QVERIFY(RecoveryFile::leftBehind().empty());
            copy = readFile(folder / toPath(copies()[0]));
        }
        QVERIFY(copies().empty());

        writeFile(folder / "crashed.kerf", copy);
        User user;
        user.willAnswer("Recover");
        user.window().offerRecovery();
        user.settle();
        COMPARE_TEXT(user.read("Blocked ops"), "Sum");
        QVERIFY(user.document().isModified());
        QVERIFY(user.document().planFile().empty());
        QVERIFY(RecoveryFile::leftBehind().empty());
    }
};

KERF_SUITE(WorkbenchTest);
#include "workbench_test.moc"
