#include "engine/transform/diff.h"

#include "engine/api/model_io.h"
#include "engine/transform/diff_runs.h"
#include "engine/transform/optimize.h"
#include "tests/support/nets.h"
#include "tests/support/rewritten.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

const std::string base =
    "input x float32[n,2]; weight w float32[2,2] 1 2 3 4; a = MatMul(x, w); b = LeakyRelu<alpha=0.5>(a);"
    "c = Tanh(a); y = Sub(b, c); output y";

std::string changesBetween(const std::string& first, const std::string& second) {
    const Model a = parseNet(first);
    const Model b = parseNet(second);
    const NetDiff diff = diffNets(*inferShapes(a.graph), *inferShapes(b.graph));
    std::vector<std::string> lines = diff.interface;
    for (const OpChange& change : diff.changes) {
        lines.push_back(
            fmt::format("{} {}", change.kind,
                        change.before == noNode ? b.graph->label(change.after) : a.graph->label(change.before)));
        lines.insert(lines.end(), change.details.begin(), change.details.end());
    }
    return fmt::format("{}", fmt::join(lines, "; "));
}

RunDiff runBoth(const Model& a, const Model& b, std::vector<NamedTensors> samples = {}) {
    const NetDiff structure = diffNets(*inferShapes(a.graph), *inferShapes(b.graph));
    return diffRuns({a.graph}, {b.graph}, &structure, {.samples = std::move(samples)});
}

bool agree(const Model& a, const Model& b, std::vector<NamedTensors> samples = {}) {
    return runBoth(a, b, std::move(samples)).verdict.outcome == Verdict::Outcome::Passed;
}

}  // namespace

class DiffTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void findsChanges_data() {
        QTest::addColumn<QString>("net");
        QTest::addColumn<QString>("changes");
        const QString head = "input i float32[k,2]; weight m float32[2,2] 1 2 3 4; p = MatMul(i, m); ";
        QTest::newRow("other names and order")
            << head + "r = Tanh(p); q = LeakyRelu<alpha=0.5>(p); o = Sub(q, r); output o" << "";
        QTest::newRow("attribute") << head + "q = LeakyRelu<alpha=0.25>(p); r = Tanh(p); o = Sub(q, r); output o"
                                   << "changed b; alpha: 0.5 -> 0.25";
        QTest::newRow("added") << head + "q = LeakyRelu<alpha=0.5>(p); e = Exp(p); r = Tanh(e); o = Sub(q, r); output o"
                               << "added e";
        QTest::newRow("removed") << head + "r = Tanh(p); o = Sub(p, r); output o" << "removed b";
        QTest::newRow("swapped inputs") << head + "q = LeakyRelu<alpha=0.5>(p); r = Tanh(p); o = Sub(r, q); output o"
                                        << R"(changed y; input 0: "b" -> "r"; input 1: "c" -> "q")";
        QTest::newRow("another output") << head + "q = LeakyRelu<alpha=0.5>(p); r = Tanh(p); o = Sub(q, r); output o, r"
                                        << "output \"r\" is added";
        QTest::newRow("weight") << QString::fromStdString(base).replace("3 4", "3 5")
                                << "changed a; weight \"w\": [1, 2, 3, 4] -> [1, 2, 3, 5]";
    }

    void findsChanges() {
        QFETCH(QString, net);
        QFETCH(QString, changes);
        COMPARE_TEXT(changesBetween(base, net.toStdString()), changes.toStdString());
    }

    void findsChangedShapes() {
        COMPARE_TEXT(
            changesBetween("input x float32[2]; y = Relu(x); output y", "input x float32[3]; y = Relu(x); output y"),
            "input \"x\": float32[2] -> float32[3]; output \"y\": float32[2] -> float32[3]; changed y; shape: "
            "float32[2] -> float32[3]");
    }

    void findsOneChangeAmongRepeatedOps() {
        const auto chain = [](char name, int odd) {
            std::string net = fmt::format("input {}0 float32[2];", name);
            for (int i = 0; i < 2000; ++i)
                net += fmt::format("{0}{1} = {2}({0}{3});", name, i + 1, i == odd ? "Tanh" : "Relu", i);
            return net + fmt::format("output {}2000", name);
        };
        COMPARE_TEXT(changesBetween(chain('a', -1), chain('b', 700)), "removed a701; added b701");
    }

    void namesTheFirstTensorWhereNetsPart() {
        const Model a = parseNet(base);
        const Model b = parseNet(
            "input i float32[k,2]; weight m float32[2,2] 1 2 3 4; p = MatMul(i, m); r = Tanh(p);"
            "q = LeakyRelu<alpha=0.25>(p); o = Sub(q, r); output o");
        const RunDiff found = runBoth(a, b, {{{"x", parseTensor("float32[1,2] -1 -2")}}});
        QVERIFY(found.divergence);
        VERIFY_CONTAINS(toString(found), "\"b\", which LeakyRelu");
        COMPARE_TEXT(b.graph->values[found.divergence->after].name, "q");
        QVERIFY(agree(a, b, {{{"x", parseTensor("float32[1,2] 0.1 0.2")}}}));
    }

    void anOptimizedNetDoesNotPart() {
        const Model model = parseNet(
            "input x float32[1,2]; weight w float32[2,2]; a = MatMul(x, w); b = Neg(a); y = Tanh(b); output y");
        QVERIFY(agree(model, optimize(model).model));
    }

    void aSavedCaffe2NetDoesNotPartFromItsSource() {
        const Model model = loadModel(sourceFolder() / "resources/samples/keyword_spotter");
        const Model optimized = savedAndLoaded(optimize(model).model);
        QVERIFY(agree(model, optimized));
        QVERIFY(agree(optimized, model));
    }

    void drawsInputsOnWhichTheNetsGiveNumbers() {
        const std::string head = "input x float32[n,32]; weight w float32[32,4]; l = Log(x); m = MatMul(l, w);";
        const Model model = parseNet(head + "y = Identity(m); output y");
        VERIFY_CONTAINS(toString(runBoth(model, parseNet(head + "y = Neg(m); output y"))), "They part at \"y\"");
        QVERIFY(agree(model, model));
    }

    void wakesAnOpThatADeadReluHides() {
        const auto net = [](const char* factor) {
            return parseNet(
                fmt::format("input x float32[8]; weight b float32[] 9; weight f float32[] {}; s = Sub(x, b);"
                            "r = Relu(s); m = Mul(r, f); y = Concat<axis=0>(x, m); output y",
                            factor));
        };
        VERIFY_CONTAINS(toString(runBoth(net("2"), net("3"))), "They part at \"m\"");
    }

    void namesTheOpThatOverflowsInFloat16() {
        const auto net = [](const char* type, const char* factor) {
            return parseNet(
                fmt::format("input x {0}[16]; weight k {0}[] {1}; a = Mul(x, k); square = Mul(a, a);"
                            "y = Sqrt(square); output y",
                            type, factor));
        };
        VERIFY_CONTAINS(toString(runBoth(net("float32", "400"), net("float16", "400"))),
                        "\"square\", which Mul \"square\" makes: the second overflows float16");
        QVERIFY(agree(net("float32", "4"), net("float16", "4")));
    }

    void drawsTheSizesThatTheSecondNetFixes() {
        QVERIFY(
            agree(parseNet("input x float32[n,3]; y = Exp(x); output y"),
                  parseNet("input x float32[5,3]; weight s int64[2] 5 3; r = Reshape(x, s); y = Exp(r); output y")));
    }

    void theCommandFailsACheckOnlyOnRequest() {
        const ScratchFolder folder;
        saveModel(parseNet(base), folder / "a.onnx");
        saveModel(parseNet(QString::fromStdString(base).replace("Tanh", "Exp").toStdString()), folder / "b.onnx");
        const ToolResult result = runKerf({"diff", folder / "a.onnx", folder / "b.onnx", "--run"});
        QCOMPARE(result.exitCode, 0);
        VERIFY_CONTAINS(result.output, "- Tanh \"c\"\n+ Exp \"c\"");
        VERIFY_CONTAINS(result.output, "They part at \"c\"");
        QCOMPARE(runKerf({"diff", folder / "a.onnx", folder / "b.onnx", "--check"}).exitCode, 1);
        QCOMPARE(runKerf({"diff", folder / "a.onnx", "--device", "cpu", "--check"}).exitCode, 0);
    }
};

KERF_SUITE(DiffTest);
#include "diff_test.moc"
