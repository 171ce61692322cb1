#include "engine/partition/placement/edits.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/rewritten.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

constexpr const char* diamond =
    "input x float32[4,8]; weight w float32[8,8]; a = MatMul(x, w); b = Erf(a); y = Add(a, b); output y";
constexpr const char* chain =
    "input x float32[4,8]; a = Relu(x); b = Erf(a); c = Tanh(b); d = Neg(c); e = Erf(d); f = Sin(e); y = Abs(f); "
    "output y";

Partitioner partitionerOf(std::string_view text) { return Partitioner(inferShapes(parseNet(text).graph)); }

Plan planWithRules(const std::string& rules) { return {.target = parseTarget("name: 'npu' " + rules)}; }

std::string reasonOf(const Cut& cut, int op) { return cut.fallbacks[op] ? cut.fallbacks[op]->reason : "on the target"; }

}  // namespace

class CutTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void seesBlockedTypesInNestedNets() {
        Model net = parseNet("input c bool[]; input x float32[4]; a = Relu(x); y = If(c); output y");
        net = withNestedNet(net, "y", "then_branch", "input a; t = Erf(a); output t");
        net = withNestedNet(net, "y", "else_branch", "input a; e = Neg(a); output e");
        const Partitioner partitioner(inferShapes(net.graph));
        const Cut cut = partitioner.cut(planFor("any", "erf"));
        COMPARE_TEXT(groupsText(cut), "any:0 cpu:1");
        COMPARE_TEXT(reasonOf(cut, 1), "Erf, which a nested net holds, is a blocked type");
        COMPARE_TEXT(groupsText(partitioner.cut(rankBlockers(partitioner, planFor("any", "erf")).at(0).edit.plan)),
                     "any:0-1");
    }

    void followsTheConfig_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("blocked");
        QTest::addColumn<QString>("positions");
        QTest::addColumn<int>("minOps");
        QTest::addColumn<QString>("groups");
        QTest::newRow("nothing blocked") << diamond << "" << "" << 0 << "any:0-2";
        QTest::newRow("neighbours that would wait on each other") << diamond << "Erf" << "" << 0 << "any:0 cpu:1 any:2";
        QTest::newRow("any case, stray spaces") << diamond << " erf , Other" << "" << 0 << "any:0 cpu:1 any:2";
        QTest::newRow("the CPU comes first") << "input x float32[2]; a = Relu(x); b = Erf(x); y = Add(a, b); output y"
                                             << "Erf" << "" << 0 << "cpu:1 any:0,2";
        QTest::newRow("positions") << chain << "" << "0-1,5" << 0 << "cpu:0-1 any:2-4 cpu:5 any:6";
        QTest::newRow("min ops joins the CPU's groups") << chain << "Erf" << "" << 2 << "cpu:0-1 any:2-3 cpu:4 any:5-6";
        QTest::newRow("min ops leaves nothing") << chain << "Erf" << "" << 3 << "cpu:0-6";
    }
    void followsTheConfig() {
        QFETCH(QString, net);
        QFETCH(QString, blocked);
        QFETCH(QString, positions);
        QFETCH(int, minOps);
        QFETCH(QString, groups);
        Plan plan = planFor("any", blocked.toStdString());
        plan.blockedPositions = parsePositions(positions.toStdString());
        plan.config.minOps = minOps;
        COMPARE_TEXT(groupsText(partitionerOf(net.toStdString()).cut(plan)), groups.toStdString());
    }

    void describesGroupsAndTheBoundary() {
        const Partitioner net = partitionerOf(diamond);
        const Plan plan = planFor("generic", "Erf");
        const Cut cut = net.cut(plan);
        COMPARE_TEXT(describe(cut.groups[2], net.graph()),
                     "Group 2 on generic, needed\n  in   a\n  in   b\n  op   2 Add \"y\"\n  out  y\n");
        QCOMPARE(cut.groups[0].input_nodes.size(), 2);
        QCOMPARE(cut.groups[0].external_input_refs.size(), 1);
        QCOMPARE(cut.boundaryBytes.value, 2 * 4 * 8 * 4);
        const CutSummary summary = net.summarize(plan, cut);
        QCOMPARE(summary.offloadedOps, 2);
        QCOMPARE(summary.groups[0].weightBytes.value, 256);
        QCOMPARE(summary.groups[0].memoryBytes.value, 256 + 128 + 128);
        QCOMPARE(summary.offloadedFlopsShare.value, (512.0 + 32) / (512 + 32 + 32));
    }

    void givesReasons_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("rules");
        QTest::addColumn<QString>("reason");
        const auto row = [](const char* name, const char* net, const char* rules, const char* reason) {
            QTest::newRow(name) << net << rules << reason;
        };
        const char* relu = "input x float32[4,8]; y = LeakyRelu<alpha=0.1>(x); output y";
        row("type", relu, "op { types: 'Add' }", "npu does not support LeakyRelu");
        row("wildcard", relu, "op { types: 'Add' } op { types: '*' }", "on the target");
        row("element type", relu, "op { types: 'leakyrelu' element_types: 'int8' }", "on float32 elements");
        row("target's element types", relu, "element_types: 'float16'",
            "does not support float32 elements, which \"x\" has");
        row("rank", relu, "op { types: 'LeakyRelu' min_rank: 4 }", "on a tensor of rank 2");
        row("attribute", relu, "op { types: 'LeakyRelu' attribute { name: 'alpha' max: 0.05 } }", "with alpha = 0.1");
        row("attribute at its limit", relu, "op { types: 'LeakyRelu' attribute { name: 'alpha' max: 0.1 } }",
            "on the target");
        row("either rule", relu, "op { types: 'LeakyRelu' min_rank: 4 } op { types: 'LeakyRelu' max_rank: 2 }",
            "on the target");
        row("constant input", "input x float32[4,4]; y = MatMul(x, x); output y",
            "op { types: 'MatMul' constant_inputs: 1 }", "unless \"x\" is constant");
        row("memory", "input x float32[1,64]; weight w float32[64,64]; y = MatMul(x, w); output y",
            "memory_bytes: 9000", "of memory");
        row("unbounded input", "input x float32[batch,8]; a = Relu(x); y = Neg(a); output y", "",
            "[batch,8] of \"a\" has no bound; that began at input \"x\"");
        row("unknown op", "input x float32[8]; a = Mystery(x); y = Neg(a); output y", "", "Mystery \"a\"");
        row("not fixed", "input x float32[8]; a = NonZero(x); y = Neg(a); output y", "shapes: 'fixed'",
            "is not fixed; that began at NonZero \"a\"");
    }
    void givesReasons() {
        QFETCH(QString, net);
        QFETCH(QString, rules);
        QFETCH(QString, reason);
        const Cut cut = partitionerOf(net.toStdString()).cut(planWithRules(rules.toStdString()));
        VERIFY_CONTAINS(reasonOf(cut, int(cut.groupOf.size()) - 1), reason.toStdString());
    }

    void takesEveryDeviceType() {
        const Partitioner net = partitionerOf(diamond);
        for (int number = 0; number <= int(DeviceTypeProto::MLC); ++number) {
            const auto type = DeviceTypeProto(number);
            const Cut cut = net.cut(planFor(toString(type)));
            QVERIFY(cut.groups[0].device_type == type);
            QCOMPARE(cut.groups[0].needed, type != DeviceTypeProto::CPU);
        }
        VERIFY_ERROR(findTarget("COMPILE_TIME_MAX_DEVICE_TYPES"), "neither a target nor a file");
        VERIFY_ERROR(findTarget("tensorr"), "Did you mean tensorrt?");
    }

    void keepsReadersBeforeAnOverwrite() {
        Graph graph = *parseNet("input x float32[8]; a = Relu(x); b = Erf(a); c = Neg(a); output b, c").graph;
        graph.values[graph.findValue("c")].overwrites = graph.findValue("a");
        COMPARE_TEXT(groupsText(Partitioner(inferShapes(std::make_shared<Graph>(graph))).cut(planFor("any", "Erf"))),
                     "any:0 cpu:1 any:2");
    }

    void putsConstantsWithTheirReader() {
        const Partitioner net = partitionerOf(
            "input x float32[4,4]; weight w float32[4,4]; t = Transpose(w); a = Relu(x); b = Erf(a); y = MatMul(b, t); "
            "output y");
        COMPARE_TEXT(groupsText(net.cut(planFor("generic", "Erf"))), "generic:1 cpu:2 generic:0,3");
        COMPARE_TEXT(groupsText(net.cut(planFor("any", "Erf"))), "any:0-1 cpu:2 any:3");
        VERIFY_CONTAINS(reasonOf(net.cut(planFor("generic", "MatMul")), 0), "with its first reader");
    }

    void broadcastMovesATileIntoItsGroup() {
        const Partitioner net = partitionerOf(
            "input user float32[1,8]; input item float32[16,8]; weight n int64[2] 16 1; u = Erf(user); t = Tile(u, n); "
            "y = Add(t, item); output y");
        Plan plan = planFor("generic", "Erf,Tile");
        QCOMPARE(net.cut(plan).boundaryBytes.value, 16 * 8 * 4);
        plan.config.inBatchBroadcast = true;
        COMPARE_TEXT(groupsText(net.cut(plan)), "cpu:0 generic:1-2");
        QCOMPARE(net.cut(plan).boundaryBytes.value, 8 * 4);
    }

    void pinsOutrankBlocksAndMinOps() {
        const Partitioner net = partitionerOf(chain);
        Plan plan = planFor("generic", "Erf,Tanh,Relu");
        plan.config.minOps = 2;
        const Edit edit = pinOps(net, plan, std::vector{NodeId(1)}, plan.target);
        COMPARE_TEXT(edit.title, "Pin Erf \"b\" to generic");
        COMPARE_TEXT(groupsText(net.cut(edit.plan)), "cpu:0 generic:1 cpu:2-4 generic:5-6");
        QCOMPARE(movedOps(net.cut(plan), net.cut(edit.plan)), std::vector{NodeId(1)});
        QVERIFY(unpinOps(net, edit.plan, std::vector{NodeId(1)}).plan == plan);
    }

    void pinsToAThirdDevice() {
        const Partitioner net = partitionerOf("input x float32[8]; a = Relu(x); b = Erf(x); y = Add(a, b); output y");
        const Target npu = parseTarget("name: 'npu' op { types: 'Erf' }");
        const Edit edit = pinOps(net, Plan(), std::vector{NodeId(1), NodeId(2)}, npu);
        VERIFY_CONTAINS(edit.note, "npu does not support Add");
        COMPARE_TEXT(groupsText(net.cut(edit.plan)), "npu:1 generic:0,2");
        VERIFY_ERROR(pinOps(net, Plan(), std::vector{NodeId(0)}, npu), "npu does not support Relu");
    }

    void cutsAtAnEdgeAndMergesAgain() {
        const Partitioner net = partitionerOf(chain);
        const Plan plan = cutAtEdge(net, Plan(), net.graph().findValue("c")).plan;
        COMPARE_TEXT(groupsText(net.cut(plan)), "generic:0-2 generic:3-6");
        QVERIFY(mergeGroups(net, plan, net.cut(plan), std::vector{0, 1}).plan == Plan());
        VERIFY_ERROR(cutAtEdge(net, plan, net.graph().findValue("x")), "nothing to cut");
    }

    void mergesThroughWhatLiesBetween() {
        const Partitioner net = partitionerOf(chain);
        const Plan plan = planFor("generic", "Erf");
        const Edit edit = mergeGroups(net, plan, net.cut(plan), std::vector{0, 2});
        COMPARE_TEXT(groupsText(net.cut(edit.plan)), "generic:0-3 cpu:4 generic:5-6");
        VERIFY_CONTAINS(edit.note, "1 op between them");
    }

    void refusesAMergeWithThePath() {
        const Partitioner net = partitionerOf(diamond);
        const Plan plan = planWithRules("op { types: 'MatMul, Add' }");
        try {
            mergeGroups(net, plan, net.cut(plan), std::vector{0, 2});
            QFAIL("the merge was made");
        } catch (const EditRefused& refusal) {
            QCOMPARE(refusal.path, (std::vector{NodeId(0), NodeId(1), NodeId(2)}));
            VERIFY_CONTAINS(refusal.what(), "MatMul \"a\" -> Erf \"b\" -> Add \"y\"");
        }
    }

    void ranksBlockersByRecutting() {
        const Partitioner net = partitionerOf(chain);
        Plan plan = planWithRules("op { types: 'Relu, Tanh, Neg, Sin, Abs' }");
        plan = blockType(plan, "Abs").plan;
        const std::vector<Blocker> blockers = rankBlockers(net, plan);
        QCOMPARE(blockers.size(), 2);
        COMPARE_TEXT(blockers[0].text, "Allowing Erf would take 6 groups to 2 and save 512 B of copies");
        COMPARE_TEXT(groupsText(net.cut(blockers[0].edit.plan)), "npu:0-5 cpu:6");
        COMPARE_TEXT(blockers[1].edit.plan.config.blockedOps, "");
    }

    void suggestsBounds() {
        const std::vector<Blocker> blockers =
            rankBlockers(partitionerOf("input x float32[batch,8]; y = Relu(x); output y"), Plan());
        QCOMPARE(blockers.size(), 1);
        VERIFY_CONTAINS(blockers[0].text, "max batch to 1");
        QCOMPARE(blockers[0].after.offloadedOps, 1);
    }

    void selectsOps() {
        const GraphPtr graph =
            parseNet("input x; s/a = Relu(x); s/b = Erf(s/a); side = Neg(x); y = Add(s/b, side); output y").graph;
        QCOMPARE(opsBetween(*graph, graph->findValue("y"), graph->findValue("s/a")),
                 (std::vector{NodeId(1), NodeId(3)}));
        QCOMPARE(opsInScope(*graph, "s"), (std::vector{NodeId(0), NodeId(1)}));
    }

    void runsAbsentTargetsOnTheDefaultDevice() {
        const Plan plan = planFor("fpga", "Erf");
        std::vector<std::string> notes;
        const Schedule schedule = scheduleOf(plan, partitionerOf(diamond).cut(plan), &notes);
        QCOMPARE(schedule.size(), 3);
        COMPARE_TEXT(schedule[0].device->name(), defaultDevice()->name());
        QCOMPARE(notes.size(), 1);
    }

    void splitsEvenlyAtNarrowPlaces() {
        // Cuts at "a", "b" and "c" are all nearly balanced, but "b" is narrow.
        const Partitioner net = partitionerOf(
            "input x float32[64,256]; weight w float32[256,256]; weight in float32[256,4]; weight out float32[4,256]\n"
            "a = MatMul(x, w); b = MatMul(a, in); c = MatMul(b, out); y = MatMul(c, w); output y");
        Plan plan = planFor("cpu");
        plan.pipeline.stages = 2;
        COMPARE_TEXT(groupsText(net.cut(plan)), "cpu:0-1 cpu:2-3");
        plan.pipeline.stages = 5;
        VERIFY_ERROR(net.cut(plan), "cannot make 5 stages of a net with 4 ops");
    }

    void splitsUnderAMemoryLimit() {
        const Partitioner net = partitionerOf(
            "input x float32[1,64]; weight u float32[64,64]; weight v float32[64,64]; weight w float32[64,64]\n"
            "a = MatMul(x, u); b = MatMul(a, v); y = MatMul(b, w); output y");
        Plan plan{.pipeline = {.stages = 3, .memoryBytes = 17000}};
        for (const GroupSummary& stage : net.summarize(plan, net.cut(plan)).groups)
            QCOMPARE(stage.memoryBytes.value, 16384 + 512);
        plan.pipeline.stages = 2;
        VERIFY_ERROR(net.cut(plan), "it needs at least 3");
        plan.pipeline.memoryBytes = 16384;
        VERIFY_ERROR(net.cut(plan), "MatMul \"a\" alone needs");
    }
};

KERF_SUITE(CutTest);
#include "cut_test.moc"
