#include "widgets/document/document.h"

#include <QFutureWatcher>
#include <QSignalSpy>

#include <latch>

#include "tests/widgets/user.h"
#include "widgets/document/edits.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// An edit that waits in the background until the test lets it go on.
Document::Step heldEdit(const std::shared_ptr<std::latch>& gate) {
    return [gate](const Snapshot& base, const Progress&) {
        gate->wait();
        Plan plan = base.plan;
        plan.config.minOps = 5;
        return replanned(base, plan);
    };
}

void blockRelu(Plan& plan) { plan.config.blockedOps = "Relu"; }

}  // namespace

class DocumentTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void dropsTheResultOfAReplacedJob() {
        Jobs jobs;
        const auto gate = std::make_shared<std::latch>(1);
        const auto sawStop = std::make_shared<std::atomic<bool>>(false);
        QStringList delivered;
        jobs.start("Work", [&delivered, gate, sawStop](const Progress& progress) -> Jobs::Delivery {
            gate->wait();
            *sawStop = progress.stop.stop_requested();
            return [&] { delivered << "old"; };
        });
        jobs.start("Work", [&](const Progress&) -> Jobs::Delivery { return [&] { delivered << "new"; }; });
        gate->count_down();
        QTRY_VERIFY(jobs.findChildren<QFutureWatcherBase*>().empty());
        QVERIFY(*sawStop);
        QCOMPARE(delivered, QStringList{"new"});
    }

    void appliesEditsInOrder() {
        Document document(openSnapshot({.net = sampleNet()}));
        const auto gate = std::make_shared<std::latch>(1);
        document.editInBackground("Slow", heldEdit(gate));
        document.editPlan("Fails", [](Plan&) { fail("no good"); });
        document.editPlan("Quick", blockRelu);
        const QSignalSpy failures(&document, &Document::failed);
        gate->count_down();
        QTRY_VERIFY(!document.isEditing());
        QCOMPARE(failures.size(), 1);
        QCOMPARE(document.now().plan.config.minOps, 5);
        COMPARE_TEXT(document.now().plan.config.blockedOps, "Relu");
        QCOMPARE(document.undoStack().count(), 2);
    }

    void stopsEditsThatWait_data() {
        QTest::addColumn<bool>("byUndo");
        QTest::newRow("undo") << true;
        QTest::newRow("cancel") << false;
    }
    void stopsEditsThatWait() {
        QFETCH(bool, byUndo);
        Document document(openSnapshot({.net = sampleNet()}));
        document.editPlan("Quick", blockRelu);
        const auto gate = std::make_shared<std::latch>(1);
        document.editInBackground("Slow", heldEdit(gate));
        byUndo ? document.undoStack().undo() : document.cancelWork();
        gate->count_down();
        QTRY_VERIFY(document.jobs().findChildren<QFutureWatcherBase*>().empty());
        QCOMPARE(document.now().plan.config.minOps, 0);
        QCOMPARE(document.isModified(), !byUndo);
    }

    void recutsAtOnceWithTheSameShapes() {
        Document document(openSnapshot({.net = sampleNet()}));
        const SnapshotPtr before = document.snapshot();
        document.editPlan("Quick", blockRelu);
        QVERIFY(document.now().cut->groups.size() > before->cut->groups.size());
        QCOMPARE(&document.now().shapes(), &before->shapes());
        document.editPlan("Again", blockRelu);
        QCOMPARE(document.undoStack().count(), 1);
    }

    void keepsAnEditedTargetOnOffer() {
        Plan plan;
        plan.target.name = "npu";
        plan.allowedTypes = {"Relu"};
        retarget(plan, *builtInTarget("any"));
        QVERIFY(plan.allowedTypes.empty());
        retarget(plan, plan.targetNamed("npu"));
        COMPARE_TEXT(plan.target.name, "npu");
        QVERIFY(plan.otherTargets.empty());
    }
};

KERF_SUITE(DocumentTest);
#include "document_test.moc"
