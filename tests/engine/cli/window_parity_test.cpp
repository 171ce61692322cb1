#include "engine/api/model_io.h"
#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/runtime/npy.h"
#include "tests/engine/cli/kerf_in_folder.h"
#include "tests/support/nets.h"
#include "tests/support/programs.h"

using namespace kerf;
using namespace kerf::test;

/// The options through which the command line computes what the window's panels and menus do.
class WindowParityTest : public QObject {
    Q_OBJECT

    ScratchFolder m_folder;

    ToolResult kerf(std::string_view line) const { return runKerfIn(m_folder, line); }
    Json json(const std::string& line) const { return parseJson(kerf(line + " --json").output); }

    /// One member of each object in a list, as JSON text.
    static std::string column(const Json& list, const char* key) {
        Json values = Json::array();
        for (const Json& entry : list) values.push_back(entry.at(key));
        return values.dump();
    }

private Q_SLOTS:
    void initTestCase() {
        saveModel(
            parseNet("input x float32[n,4]; weight w float32[4] 1 -1 2 0; stem/a = Mul(x, w); stem/b = Relu(stem/a);"
                     "head/c = Log(stem/a); head/d = Relu(head/c); y = Add(stem/b, head/d); output y"),
            m_folder / "net.onnx");
        saveModel(parseNet("input x float32[2,4]; i = Identity(x); a = LeakyRelu<alpha=0.5>(i); j = Identity(a);"
                           "y = Tanh(j); output y"),
                  m_folder / "plain.onnx");
        writeTensorFolder(m_folder / "in", {{"x", parseTensor("float32[1,4] 1 2 3 4")}});
        QCOMPARE(kerf("profile @net.onnx --device cpu --runs 2 -o @first.kprofile").exitCode, 0);
    }

    void givesStatisticsAndTheFirstNan() {
        const Json result = json("run @net.onnx --inputs @in --device cpu --statistics");
        COMPARE_TEXT(column(result.at("statistics"), "name"), R"(["x","stem/a","stem/b","head/c","head/d","y"])");
        const Json& product = result.at("statistics").at(1);
        COMPARE_TEXT(
            Json({product.at("lowest"), product.at("highest"), product.at("mean"), product.at("zeros")}).dump(),
            "[-2.0,6.0,1.25,1]");
        COMPARE_TEXT(product.at("histogram").back().dump(), "1");
        COMPARE_TEXT(result.at("first_not_finite").dump(), R"({"element":1,"tensor":"head/c"})");
        QCOMPARE(result.at("outputs").size(), size_t{1});
        VERIFY_CONTAINS(kerf("run @net.onnx --inputs @in --statistics").output, "element 1 of \"head/c\"");
        VERIFY_CONTAINS(kerf("run @plain.onnx --statistics").output, "Every value is finite");
    }

    void givesTheStatisticsOfWeights() {
        const Json weights = json("inspect @net.onnx --weights").at("statistics");
        COMPARE_TEXT(column(weights, "name") + column(weights, "mean"), R"(["w"][0.5])");
    }

    void sumsAProfileByModuleTypeOrGroup() {
        const auto rowsBy = [&](const std::string& options) {
            std::map<std::string, Json> ops;
            const Json rows = json("profile @net.onnx --from @first.kprofile --by " + options).at("rows");
            for (const Json& row : rows) {
                if (!row.at("ops").empty()) ops[row.at("name")] = row.at("ops");
            }
            return Json(ops).dump();
        };
        COMPARE_TEXT(rowsBy("module"), R"j({"(no scope)":[4],"head":[2,3],"stem":[0,1]})j");
        COMPARE_TEXT(rowsBy("type"), R"({"Add":[4],"Log":[2],"Mul":[0],"Relu":[1,3]})");
        COMPARE_TEXT(rowsBy("group --target any --block Add"), R"({"Group 0":[0,1,2,3],"Group 1":[4]})");
        VERIFY_CONTAINS(kerf("profile @net.onnx --from @first.kprofile --by kernel").output, "FLOPs/byte");
    }

    void comparesTwoProfiles() {
        const Json first = parseJson(readFile(m_folder / "first.kprofile"));
        const Json result = json("profile @net.onnx --device cpu --runs 2 --against @first.kprofile");
        QVERIFY(result.at("before_total_ms") == first.at("total_ms"));
        const auto log =
            std::ranges::find_if(result.at("rows"), [](const Json& row) { return row.at("name") == "head/c"; });
        QCOMPARE(log->at("before_ms").get<double>(), first.at("ops").at(2).at("ms").get<double>());
        QVERIFY(log->at("ms") == result.at("ops").at(2).at("ms"));
    }

    void givesLiveMemoryAndTheCriticalPath() {
        const Json result = json("profile @plain.onnx --device cpu --runs 1 --memory --critical-path");
        COMPARE_TEXT(result.at("critical_path").dump(), "[0,1,2,3]");
        COMPARE_TEXT(result.at("memory").at("alive_at_peak").dump(), R"({"i":32,"x":32})");
        VERIFY_CONTAINS(kerf("profile @plain.onnx --runs 1 --memory").output, "without weights: 64 B");
    }

    void sweeps() {
        const Json batches = json("profile @net.onnx --runs 1 --shapes x,3,4 --sweep batch").at("sweep");
        QVERIFY(column(batches, "batch").starts_with("[3,6"));
        const Json threads = json("profile @net.onnx --runs 1 --sweep threads").at("sweep").at(0);
        QVERIFY(threads.at("threads") == 1);
        QCOMPARE(threads.at("examples_per_second").get<double>(), 1000 / threads.at("ms").get<double>());
    }

    void measuresPeaks() {
        const Json peaks = json("profile @net.onnx --device cpu --runs 1 --peaks").at("peaks");
        COMPARE_TEXT(column(peaks, "device"), R"(["cpu"])");
        QVERIFY(peaks.at(0).at("flops_per_second") > 0 && peaks.at(0).at("bytes_per_second") > 0);
    }

    void editsACut_data() {
        QTest::addColumn<QString>("options");
        QTest::addColumn<QString>("groups");
        QTest::newRow("as saved") << "" << "[[0,1],[2],[3],[4]]";
        QTest::newRow("unpin") << "--unpin 2" << "[[0,1,2,3],[4]]";
        QTest::newRow("uncut") << "--uncut head/d" << "[[0,1],[2],[3,4]]";
        QTest::newRow("merge") << "--merge 2,3" << "[[0,1],[2],[3,4]]";
        QTest::newRow("pin a scope") << "--pin head=any" << "[[0,1,2,3],[4]]";
        QTest::newRow("pin between") << "--pin x..y=cpu --uncut head/d" << "[[0,1,2,3,4]]";
    }
    void editsACut() {
        QFETCH(QString, options);
        QFETCH(QString, groups);
        kerf("partition @net.onnx --target any --pin 2=cpu --cut-at head/d --save-plan @plan");
        COMPARE_TEXT(column(json("partition @plan " + options.toStdString()).at("groups"), "ops"),
                     groups.toStdString());
    }

    void allowsABlockedType() {
        kerf("partition @net.onnx --target any --block Log --save-plan @blocked");
        QCOMPARE(json("partition @blocked").at("fallbacks").size(), size_t{1});
        QVERIFY(json("partition @blocked --allow Log").at("fallbacks").empty());
    }

    void editsANet() {
        const Json part = json("extract @net.onnx --ops head -o @part.onnx");
        COMPARE_TEXT(part.at("inputs").dump() + part.at("outputs").dump(), R"(["stem/a"]["head/d"])");
        const Json edited = json(
            "extract @plain.onnx --unset a.alpha --add-outputs a --remove-outputs y --rename-ops a=act -o @e.onnx");
        COMPARE_TEXT(edited.at("outputs").dump(), R"(["a"])");
        const Node node = loadModel(m_folder / "e.onnx").graph->nodes.at(1);
        COMPARE_TEXT(node.name, "act");
        QVERIFY(node.attributes.empty());
    }

    void leavesOutARewriteAndTimesBothNets() {
        const Json all = json("optimize @plain.onnx -o @small.onnx --time");
        QVERIFY(all.at("after").at("ops") == 2);
        QVERIFY(all.at("latency").at("before_ms") > 0 && all.at("latency").at("after_ms") > 0);
        const ToolResult some = runKerf({"optimize", m_folder / "plain.onnx", "-o", m_folder / "small.onnx", "--json",
                                         "--leave-out", all.at("rewrites").at(0).at("key").get<std::string>()});
        QVERIFY(parseJson(some.output).at("after").at("ops") == 3);
    }

    void comparesACutWithTheReferenceKernels() {
        const Json result = json("diff @plain.onnx --target any --block Tanh");
        COMPARE_TEXT(result.at("verification").at("outcome"), "passed");
        VERIFY_CONTAINS(kerf("diff @plain.onnx --target any").errors, "any is not a device on this machine");
    }

    void drawsTimesAndSelections() {
        QCOMPARE(kerf("render @net.onnx -o @times.svg --color time --profile @first.kprofile").exitCode, 0);
        VERIFY_CONTAINS(readFile(m_folder / "times.svg"), "Time");
        QCOMPARE(kerf("render @net.onnx -o @head.dot --ops head").exitCode, 0);
        const std::string picture = readFile(m_folder / "head.dot");
        QVERIFY(picture.find("Log") != std::string::npos);
        QVERIFY(picture.find("Mul") == std::string::npos);
    }

    void refuses_data() {
        QTest::addColumn<int>("exitCode");
        QTest::addColumn<QString>("message");
        QTest::newRow("profile @net.onnx --from @first.kprofile --peaks") << 2 << "no effect";
        QTest::newRow("profile @net.onnx --from @first.kprofile --sweep batch") << 2 << "no effect";
        QTest::newRow("profile @net.onnx --sweep cores") << 2 << "batch, threads";
        QTest::newRow("profile @net.onnx --by group") << 2 << "--target";
        QTest::newRow("inspect @net.onnx --weights --max-batch 2") << 2 << "no effect";
        QTest::newRow("render @net.onnx -o @no.svg --profile @first.kprofile") << 2 << "no effect";
        QTest::newRow("render @net.onnx -o @no.svg --color time") << 2 << "--profile";
        QTest::newRow("diff @net.onnx @plain.onnx --target any") << 2 << "no effect";
        QTest::newRow("optimize @plain.onnx -o @no.onnx --leave-out nothing") << 1 << "no effect";
        QTest::newRow("partition @net.onnx --pin tail=cpu") << 1 << "selects no op";
        QTest::newRow("partition @net.onnx --pin 9=cpu") << 1 << "the net has 5 ops";
        QTest::newRow("partition @net.onnx --unpin 0") << 1 << "is pinned";
        QTest::newRow("partition @net.onnx --allow Conv") << 1 << "no op of type";
        QTest::newRow("partition @net.onnx --merge 0,7") << 1 << "the cut has";
    }
    void refuses() {
        QFETCH(int, exitCode);
        QFETCH(QString, message);
        const ToolResult result = kerf(QTest::currentDataTag());
        QCOMPARE(result.exitCode, exitCode);
        VERIFY_CONTAINS(result.errors, message.toStdString());
    }
};

KERF_SUITE(WindowParityTest);
#include "window_parity_test.moc"
