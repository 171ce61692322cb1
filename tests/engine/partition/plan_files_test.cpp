#include "engine/partition/plan/plan.h"
#include "tests/support/cuts.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;
using namespace std::string_literals;

class PlanFilesTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void configKeepsUnknownFieldsThroughAnEdit_data() {
        QTest::addColumn<QString>("name");
        QTest::newRow("binary") << "aot.pb";
        QTest::newRow("text") << "aot.pbtxt";
    }
    void configKeepsUnknownFieldsThroughAnEdit() {
        QFETCH(QString, name);
        const ScratchFolder folder;
        const std::string unknown = "\xf8\x06\x2a";  // Field 111 is 42.
        writeFile(folder / "in.txt",
                  "\x08\x80\x01\x10\x14\x18\x01\x22\x02"
                  "FC"
                  "\x28\x00"s +
                      unknown);
        AOTConfig config = loadAOTConfig(folder / "in.txt");
        QVERIFY((config == AOTConfig{128, 20, true, "FC", 0, config.loaded}));
        config.maxBatchSize = 4;
        saveAOTConfig(config, folder / name.toStdString());
        saveAOTConfig(loadAOTConfig(folder / name.toStdString()), folder / "out.pb");
        COMPARE_TEXT(readFile(folder / "out.pb"),
                     "\x08\x04\x10\x14\x18\x01\x22\x02"
                     "FC"
                     "\x28\x00"s +
                         unknown);
    }

    void refusesBadConfigs_data() {
        QTest::addColumn<QByteArray>("bytes");
        QTest::addColumn<QString>("message");
        QTest::newRow("empty") << QByteArray() << "needs max_batch_size, max_seq_size, in_batch_broadcast";
        QTest::newRow("cut short") << QByteArray(
                                          "\x08\x01\x10\x01\x18\x01\x22\x09"
                                          "FC")
                                   << "cut short";
        QTest::newRow("misspelt") << QByteArray("max_batch_size: 1\nmax_seq: 2") << "max_seq";
        QTest::newRow("negative") << QByteArray("max_batch_size: -1 max_seq_size: 1 in_batch_broadcast: false")
                                  << "negative";
    }
    void refusesBadConfigs() {
        QFETCH(QByteArray, bytes);
        QFETCH(QString, message);
        const ScratchFolder folder;
        writeFile(folder / "aot", bytes.toStdString());
        VERIFY_ERROR(loadAOTConfig(folder / "aot"), message.toStdString());
    }

    void readsPositions() {
        COMPARE_TEXT(positionsText(parsePositions(" 5, 0 - 3,2,4,9,")), "0-5,9");
        for (const char* text : {"3-1", "-1", "a", "1-", "1-2-3"})
            VERIFY_ERROR(parsePositions(text), "neither a position nor a range");
        VERIFY_ERROR(parsePositions("0-99999999999"), "past the end");
    }

    void builtInTargetsSurviveTheirText() {
        for (const std::string& name : targetNames()) {
            const Target target = findTarget(name);
            COMPARE_TEXT(target.name, name);
            QVERIFY2(parseTarget(targetText(target)) == target, name.c_str());
            QCOMPARE(target.sources.empty(), target.rules.empty());
        }
    }

    void refusesBadTargets() {
        VERIFY_ERROR(parseTarget(""), "needs a name");
        VERIFY_ERROR(parseTarget("name: 'a'\npeak: 1"), "line 2");
        VERIFY_ERROR(parseTarget("name: 'a' device_type: 'TPU'"), "\"TPU\" is none of Caffe2's");
        for (const char* figure : {"-1", "nan", "inf", "1e-320"})
            VERIFY_ERROR(parseTarget("name: 'a' bandwidth: "s + figure), "bandwidth must be");
        VERIFY_ERROR(parseTarget("name: 'a' op { types: 'A' attribute { name: 'k' max: nan } }"), "nan is no limit");
        VERIFY_ERROR(parseTarget("name: 'a' op { types: 'A' } op { types: 'B' element_types: 'real' }"),
                     "op rule 2: \"real\"");
    }

    void planSurvivesItsFileAndAMove() {
        const ScratchFolder folder;
        const Path root = std::filesystem::canonical(folder.path());
        const Plan plan{.net = root / "old/nets/a.onnx",
                        .fingerprint = "00ff",
                        .passes = {"fold"},
                        .shapes = parseShapeHints("x,batch,3#ids,4,int64"),
                        .config = {8, 20, true, "Erf, Relu", 2, "\xf8\x06\x2a"},
                        .broadcastInputs = {"x"},
                        .blockedPositions = {0, 1, 5},
                        .allowedTypes = {"Resize"},
                        .target = parseTarget("name: 'npu' peak_flops: 1.1e12 op { types: 'Add' max_rank: 4 }"),
                        .otherTargets = {parseTarget("name: 'dsp'")},
                        .pins = {{{"a \"b\"\n\xc3\xa9", "Conv"}, "dsp"}, {{"c", "Add"}, "cuda:1"}},
                        .tuned = {{{"d", "Add"}, "cpu"}},
                        .cutEdges = {"e"},
                        .pipeline = {2, 1000}};
        savePlan(plan, root / "old/a.plan");
        QVERIFY(isPlanFile(root / "old/a.plan"));
        QVERIFY(loadPlan(root / "old/a.plan") == plan);
        VERIFY_CONTAINS(readFile(root / "old/a.plan"), "\npin { op: \"c\" type: \"Add\" device: \"cuda:1\" }\n");
        std::filesystem::rename(root / "old", root / "new");
        QCOMPARE(loadPlan(root / "new/a.plan").net, root / "new/nets/a.onnx");
    }

    void refusesBadPlans_data() {
        QTest::addColumn<QString>("text");
        QTest::addColumn<QString>("message");
        QTest::newRow("no plan") << "name: 'net'" << "not a plan";
        QTest::newRow("newer") << "kerf_plan: 2\nnovelty: 1" << "version 2, and this Kerf reads up to version 1";
        QTest::newRow("one name twice") << "kerf_plan: 1 define_target { name: 'a' } define_target { name: 'A' }"
                                        << "defined twice";
        QTest::newRow("unknown device") << "kerf_plan: 1\npin { op: 'a' type: 'B' device: 'npu' }"
                                        << "no target named \"npu\"";
        QTest::newRow("half a pin") << "kerf_plan: 1\npin { op: 'a' }" << "needs an op, a type and a device";
    }
    void refusesBadPlans() {
        QFETCH(QString, text);
        QFETCH(QString, message);
        const ScratchFolder folder;
        writeFile(folder / "a.plan", text.toStdString());
        VERIFY_ERROR(loadPlan(folder / "a.plan"), message.toStdString());
    }

    void keepsWhatStillMatchesAChangedNet() {
        const Model before = parseNet("input x float32[2]; a = Relu(x); b = Erf(a); y = Neg(b); output y");
        const Model after = parseNet("input x float32[2]; s = Sin(x); a = Relu(s); y = Abs(a); output y");
        Plan plan{.blockedPositions = {7}, .cutEdges = {"b"}};
        for (const int op : {0, 1, 2}) plan.pins[refTo(*before.graph, NodeId(op))] = "cpu";
        QVERIFY(!bindPlan(plan, before) && !bindPlan(plan, before));
        QVERIFY(bindPlan(plan, after));
        const std::vector<std::string> dropped = dropUnmatched(plan, *after.graph);
        QCOMPARE(dropped.size(), 4);
        COMPARE_TEXT(dropped[0], "the pin of Erf \"b\" to cpu: the net has no such op");
        COMPARE_TEXT(groupsText(partitionOf(after, plan).cut), "generic:0 cpu:1 generic:2");
    }

    void fingerprintSeesAttributes() {
        const auto of = [](const char* alpha) {
            return fingerprintOf(*parseNet(fmt::format("input x; y = Elu<alpha={}>(x); output y", alpha)).graph);
        };
        QVERIFY(of("0.5") == of("0.5") && of("0.5") != of("0.25"));
    }
};

KERF_SUITE(PlanFilesTest);
#include "plan_files_test.moc"
