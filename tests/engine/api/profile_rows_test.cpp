#include "engine/api/profile_rows.h"

#include "engine/api/run.h"
#include "engine/api/sweeps.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

/// A diamond whose four ops take these times, and a copy of 10 ms.
ProfileRun diamondRun(const std::vector<double>& times) {
    const Model model =
        parseNet("input x float32[2,50]; a = Relu(x); b = Tanh(a); c = Relu(a); y = Add(b, c); output y");
    const Partitioner partitioner(inferShapes(model.graph));
    const auto cut = std::make_shared<const Cut>(partitioner.cut({}));
    ProfileRun run{.snapshot = std::make_shared<const Snapshot>(Snapshot{model, {}, partitioner, cut}),
                   .shapes = partitioner.shapes()};
    for (const double time : times) {
        run.profile.ops.push_back(
            {.node = NodeId(run.profile.ops.size()), .device = "cpu", .time = Milliseconds(time)});
    }
    run.profile.steps.push_back({.kind = Step::Kind::Copy, .time = Milliseconds(10)});
    return run;
}

}  // namespace

class ProfileRowsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void sumsAndComparesByType() {
        std::vector<ProfileRow> rows = rowsOf(diamondRun({1, 2, 4, 3}), Breakdown::Type);
        compareRows(rows, rowsOf(diamondRun({2, 2, 6, 3}), Breakdown::Type));
        QStringList lines;
        for (const ProfileRow& row : rows)
            lines << QString("%1 %2 %3").arg(row.name.c_str()).arg(row.time.count()).arg(row.before->count());
        QCOMPARE(lines.join(", "), "Copies 10 10, Relu 5 8, Add 3 3, Tanh 2 2");
    }

    void theCriticalPathTakesTheSlowerBranch() {
        QCOMPARE(criticalPathOf(diamondRun({1, 2, 4, 3})), std::vector({NodeId(0), NodeId(2), NodeId(3)}));
        QCOMPARE(criticalPathOf(diamondRun({1, 5, 4, 3})), std::vector({NodeId(0), NodeId(1), NodeId(3)}));
    }

    void memoryPeaksWhereBothBranchesAreAlive() {
        const LiveMemory memory = liveMemoryOf(diamondRun({1, 1, 1, 1}));
        QCOMPARE(memory.bytes, std::vector<double>({800, 800, 1200, 1200}));
        QCOMPARE(memory.peak, 2);
        QCOMPARE(memory.aliveAtPeak.size(), 3);
    }

    void comparesOpsOfOneNameByTheirPositions() {
        const auto row = [](int op, double time) {
            return ProfileRow{.name = "x", .detail = "Relu", .ops = {NodeId(op)}, .time = Milliseconds(time)};
        };
        std::vector<ProfileRow> rows{row(1, 9), row(0, 2)};
        compareRows(rows, {row(0, 5), row(1, 3)});
        QCOMPARE(rows.at(0).before->count(), 3.);
        QCOMPARE(rows.at(1).before->count(), 5.);
    }

    void aGivenInputReplacesTheWeightOfItsName() {
        const Snapshot snapshot =
            snapshotOf(parseNet("input x float32[2]; weight w float32[2] 1 1; y = Mul(x, w); output y"), {});
        const NamedTensors inputs{{"x", parseTensor("float32[2] 1 2")}, {"w", parseTensor("float32[2] 3 4")}};
        VERIFY_CLOSE(runOnce(snapshot, {{.inputs = inputs}}).outputs.at("y"), parseTensor("float32[2] 3 8"));
    }

    void sweepsFromTheNetsOwnBatch() {
        const std::vector<SweepPoint> points = sweepBatch(diamondRun({}), {});
        QCOMPARE(points.at(0).at, 2);
        QCOMPARE(points.at(1).at, 4);
    }
};

KERF_SUITE(ProfileRowsTest);
#include "profile_rows_test.moc"
