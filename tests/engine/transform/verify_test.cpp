#include "engine/transform/verify.h"

#include <random>

#include "engine/api/model_io.h"
#include "engine/base/text.h"
#include "engine/partition/plan/optimized_plan.h"
#include "engine/transform/rewrite/rewriter.h"
#include "tests/support/nets.h"
#include "tests/support/rewritten.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

using Outcome = Verification::Outcome;

/// Right only where the input cannot be negative.
void removeEveryAbs(Rewriter& rewriter) {
    for (const NodeId id : rewriter.rewritableNodes()) {
        const Node& node = rewriter.net().graph().nodes[id];
        if (node.type == "Abs") rewriter.forward(id, node.inputs[0], "Removed " + rewriter.net().graph().describe(id));
    }
}

OptimizeOptions withWrongPass() {
    OptimizeOptions options;
    options.passes.push_back({"remove-abs", "", removeEveryAbs});
    return options;
}

/// Writes nets whose tensors all are [n,4,4,4], so that any op can read any of them.
class NetDrawer {
public:
    NetDrawer(uint64_t seed, Format format) : m_random(seed), m_isOnnx(format == Format::Onnx) {}

    std::string draw() {
        m_text = "input t0 float32[n,4,4,4];";
        while (m_count < 16) addOps();
        const std::string other = tensor();
        return m_text + "output " + last() + (other == last() || other == "t0" ? "" : ", " + other);
    }

private:
    size_t below(size_t count) { return m_random() % count; }
    std::string last() const { return fmt::format("t{}", m_count); }
    /// Mostly the last, so that chains form.
    std::string tensor() { return below(4) > 0 ? last() : fmt::format("t{}", below(m_count + 1)); }

    std::string weight(std::string_view type) {
        m_text += fmt::format("weight w{} {};", ++m_weights, type);
        return fmt::format("w{}", m_weights);
    }

    std::string inner(const std::string& op) {
        m_text += fmt::format("u{} = {};", ++m_weights, op);
        return fmt::format("u{}", m_weights);
    }

    std::string reshape(const std::string& x, std::string_view dims, int rank) {
        if (!m_isOnnx) return fmt::format("Reshape<shape=[{}]>({})", dims, x);
        return fmt::format("Reshape({}, {})", x, weight(fmt::format("int64[{}] {}", rank, dims)));
    }

    std::string slice(const std::string& x, int start, int end) {
        if (!m_isOnnx) return inner(fmt::format("Slice<starts=[0 {} 0 0] ends=[-1 {} -1 -1]>({})", start, end, x));
        const std::string starts = weight(fmt::format("int64[1] {}", start));
        const std::string ends = weight(fmt::format("int64[1] {}", end));
        return inner(fmt::format("Slice({}, {}, {}, {})", x, starts, ends, weight("int64[1] 1")));
    }

    std::string nextOp(const std::string& x) {
        const std::array arithmetic{"Add", "Sub", "Mul"};
        const std::array constants{"float32[]",    "float32[4]",   "float32[4,1,1]",
                                   "float32[1] 1", "float32[1] 0", "float32[4,4,1]"};
        const std::array perms{"0 2 3 1", "0 3 1 2", "0 1 3 2", "0 2 1 3"};
        const std::array pointwise{"Relu", "Tanh", "Abs", m_isOnnx ? "Neg" : "Negative",
                                   m_isOnnx ? "Identity" : "Copy"};
        const auto any = [&](const auto& list) { return list[below(list.size())]; };
        const char* kernel = m_isOnnx ? "kernel_shape=[3 3]" : "kernel=3";
        const std::string vector = weight("float32[4]");
        const std::string other = tensor();
        switch (below(11)) {
        case 0: return fmt::format("{}({})", any(pointwise), x);
        case 1: return fmt::format("{}({}, {})", any(arithmetic), x, other);
        case 2:
        case 3: {
            const std::string constant = weight(any(constants));
            return fmt::format("{}({}, {})", any(arithmetic), x, constant);
        }
        case 4: return fmt::format("Transpose<{}=[{}]>({})", m_isOnnx ? "perm" : "axes", any(perms), x);
        case 5:
            return fmt::format("{}<{} pads=[1 1 1 1] group=2>({}, {}, {})", below(2) ? "Conv" : "ConvTranspose", kernel,
                               x, weight("float32[4,2,3,3]"), vector);
        case 6:
            return fmt::format("{}({}, {}, {}, {}, {})", m_isOnnx ? "BatchNormalization" : "SpatialBN<is_test=1>", x,
                               vector, vector, vector, weight("float32[4] 1 2 3 4"));
        case 7: return reshape(inner(reshape(x, "-1 8", 2)), "-1 4 4 4", 4);
        case 8: {
            const std::string first = slice(x, 0, 1);
            const std::string second = slice(other, 1, 4);
            return below(2) ? fmt::format("Concat<axis=1>({}, {})", first, second)
                            : fmt::format("Concat<axis=1>({}, {})", second, first);
        }
        case 9: {
            const std::string padded =
                inner(m_isOnnx ? fmt::format("Pad({}, {})", x, weight("int64[8] 0 0 1 1 0 0 1 1"))
                               : "PadImage<pad=1>(" + x + ")");
            return fmt::format("{}<{}>({})", below(2) ? "MaxPool" : "AveragePool", kernel, padded);
        }
        default: {
            const std::string rows = inner(reshape(x, "-1 4", 2));
            const std::string product = inner(fmt::format("MatMul({}, {})", rows, weight("float32[4,4]")));
            return reshape(inner(fmt::format("Add({}, {})", product, vector)), "-1 4 4 4", 4);
        }
        }
    }

    void addOps() {
        const std::string op = nextOp(tensor());
        m_text += fmt::format("t{} = {};", ++m_count, op);
    }

    std::mt19937_64 m_random;
    bool m_isOnnx;
    std::string m_text;
    size_t m_count = 0;
    int m_weights = 0;
};

}  // namespace

class VerifyTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void namesAWrongRewriteAndLeavesItOut() {
        const Model model = parseNet(
            "input x float32[n,8]; a = Identity(x); r = Relu(a); fine = Abs(r); t = Tanh(a); guilty = Abs(t);"
            "s = Add(fine, guilty); y = Identity(s); output y");
        QVERIFY(!mismatchOf(model, optimize(model, withWrongPass()).model).empty());
        const VerifiedOptimization result = optimizeVerified(model, withWrongPass());
        QVERIFY(result.verification.outcome == Outcome::Passed);
        QCOMPARE(result.verification.runs, 2);
        QCOMPARE(result.verification.rejected.size(), size_t{1});
        COMPARE_TEXT(result.verification.rejected[0].rewrite.pass, "remove-abs");
        COMPARE_TEXT(result.verification.rejected[0].rewrite.summary, "Removed Abs \"guilty\"");
        VERIFY_CONTAINS(result.verification.rejected[0].mismatch, "output \"y\" has");
        COMPARE_TEXT(opTypes(*result.optimization.model.graph), "Relu Tanh Abs Add");
        COMPARE_TEXT(opTypes(*optimize(model, result.options).model.graph), "Relu Tanh Abs Add");
    }

    void usesTheUsersSamples() {
        const Model model = parseNet("input x float32[2]; a = Abs(x); y = Exp(a); output y");
        const auto rejections = [&](const char* sample) {
            return optimizeVerified(model, withWrongPass(), {.samples = {{{"x", parseTensor(sample)}}}})
                .verification.rejected.size();
        };
        QCOMPARE(rejections("float32[2] 1 2"), size_t{0});
        QCOMPARE(rejections("float32[2] 1 -2"), size_t{1});
    }

    void verifiesUpToAnUnknownOpAndListsTheRest() {
        const Model model = parseNet(
            "input x float32[8]; a = Abs(x); b = Identity(a); m = my.Mystery(b); c = Identity(m); y = Relu(c); output "
            "y");
        const VerifiedOptimization result = optimizeVerified(model, withWrongPass());
        QVERIFY(result.verification.outcome == Outcome::Partial);
        VERIFY_CONTAINS(result.verification.reason, "Mystery");
        COMPARE_TEXT(opTypes(*result.optimization.model.graph), "Abs Mystery Relu");
        QCOMPARE(result.verification.unverified.size(), size_t{1});
        VERIFY_CONTAINS(result.optimization.rewrites[result.verification.unverified[0]].summary, "Identity \"c\"");
    }

    void listsRewritesInABranchThatNoRunTakes() {
        Model model = parseNet(
            "input x float32[8]; weight big float32[] 1000; s = ReduceSum<keepdims=0>(x); c = Less(s, big); y = If(c); "
            "output y");
        model = withNestedNet(model, "y", "then_branch", "input x; taken = Identity(x); a = Exp(taken); output a");
        model = withNestedNet(model, "y", "else_branch", "input x; missed = Identity(x); b = Tanh(missed); output b");
        const VerifiedOptimization result = optimizeVerified(model);
        QVERIFY(result.verification.outcome == Outcome::Partial);
        QCOMPARE(result.verification.unverified.size(), size_t{1});
        VERIFY_CONTAINS(result.optimization.rewrites[result.verification.unverified[0]].summary, "missed");
    }

    void saysWhenNothingRan() {
        const VerifiedOptimization result =
            optimizeVerified(parseNet("input x; a = Identity(x); y = Relu(a); output y"));
        QVERIFY(result.verification.outcome == Outcome::NotRun);
        VERIFY_CONTAINS(result.verification.reason, "shape of \"x\"");
        QCOMPARE(result.verification.unverified.size(), size_t{1});
    }

    void drawsInputsThatGiveInformativeOutputs_data() {
        QTest::addColumn<QString>("net");
        // Each ends in `v`, which the usual inputs make uninformative and others make signed.
        QTest::newRow("NaN") << "l = Log(x); v = MatMul(l, w);";
        QTest::newRow("NaN below 1") << "l = Acosh(x); v = MatMul(l, w);";
        QTest::newRow("dead") << "weight t float32[] 9; s = Sub(x, t); r = Relu(s); v = MatMul(r, w);";
    }
    void drawsInputsThatGiveInformativeOutputs() {
        QFETCH(QString, net);
        const std::string head =
            "input x float32[2,16]; weight w float32[16,16]; weight bias float32[16];" + net.toStdString();
        for (const char* tail :
             {"a = Abs(v); y = Exp(a); output y", "a = Abs(v); y = Add(a, bias); output y",
              "a = Abs(v); y = Concat<axis=1>(x, a); output y", "a = Abs(v); y = Tanh(a); z = Exp(x); output z, y"}) {
            const Verification verification = optimizeVerified(parseNet(head + tail), withWrongPass()).verification;
            QVERIFY2(verification.outcome == Outcome::Passed, toString(verification).c_str());
            QVERIFY2(verification.rejected.size() == 1, tail);
        }
    }

    void comparesInnerTensorsWhereOutputsProveNothing_data() {
        QTest::addColumn<QString>("tail");
        QTest::addColumn<QString>("reason");
        QTest::newRow("NaN") << "weight k float32[] -2; s = Add(t, k); v = Log(s);" << "NaN";
        QTest::newRow("empty") << "weight k float32[] 2; g = Greater(t, k); v = NonZero(g);" << "empty";
        QTest::newRow("constant") << "v = Sub(t, t);" << "constant";
    }
    void comparesInnerTensorsWhereOutputsProveNothing() {
        QFETCH(QString, tail);
        QFETCH(QString, reason);
        const Model model = parseNet("input x float32[n,8]; i = Identity(x); a = Abs(i); t = Tanh(a);" +
                                     tail.toStdString() + "late = Identity(v); y = Neg(late); output y");
        const auto [optimization, verification, options] = optimizeVerified(model, withWrongPass());
        QVERIFY(verification.outcome == Outcome::Partial);
        VERIFY_CONTAINS(verification.reason, "\"y\" is " + reason.toStdString());
        QCOMPARE(verification.rejected.size(), size_t{1});
        QCOMPARE(verification.unverified.size(), size_t{1});
        VERIFY_CONTAINS(optimization.rewrites[verification.unverified[0]].summary, "late");
        QVERIFY(verifyNets(model, model).outcome == Outcome::NotRun);
    }

    void innerTensorsKeepTheirValuesUnderTheirNames() {
        for (uint64_t seed = 0; seed < 40; ++seed) {
            std::string net = NetDrawer(seed, Format::Onnx).draw();
            net = net.substr(0, net.rfind("output")) + "y = Sub(t16, t16); output y";
            QVERIFY2(optimizeVerified(parseNet(net)).verification.rejected.empty(), net.c_str());
        }
    }

    void largeElementsHideNoErrorInSmallOnes_data() {
        QTest::addColumn<QString>("shape");
        QTest::addColumn<QString>("scales");
        QTest::newRow("columns") << "[8,6]" << "[6] 640 640 640 640 640 0.1";
        QTest::newRow("rows") << "[1,6,50]" << "[6,1] 640 640 640 640 640 0.1";
        QTest::newRow("one row") << "[1,6]" << "[6] 640 640 640 640 640 0.1";
        QTest::newRow("scattered") << "[3,3]" << "[3,3] 0.1 1e9 1e9 1e9 0.1 1e9 1e9 1e9 0.1";
    }
    void largeElementsHideNoErrorInSmallOnes() {
        QFETCH(QString, shape);
        QFETCH(QString, scales);
        const auto net = [&](const char* small) {
            return parseNet(
                fmt::format("input x float32{}; weight k float32{}; s = Sigmoid(x); y = Mul(s, k); output y",
                            shape.toStdString(), QString(scales).replace("0.1", small).toStdString()));
        };
        QVERIFY(verifyNets(net("0.1"), net("0.11")).outcome == Outcome::Failed);
        QVERIFY(verifyNets(net("0.1"), net("0.2"), {.tolerance = 3e-2}).outcome == Outcome::Failed);
        QVERIFY(verifyNets(net("0.1"), net("0.10001")).outcome == Outcome::Passed);
    }

    void aMaskHidesNoErrorInWhatItLetsThrough() {
        const auto net = [](const char* factor) {
            return parseNet(fmt::format(
                "input x float32[4,4]; weight keep float32[4,4] 1 0 0 0 1 1 0 0 0 1 1 0 0 0 1 1;"
                "weight one float32[] 1; weight low float32[] -1e9; weight f float32[] {}; off = Sub(one, keep);"
                "bias = Mul(off, low); s = Mul(x, f); y = Add(s, bias); output y",
                factor));
        };
        QVERIFY(verifyNets(net("0.3"), net("0.31")).outcome == Outcome::Failed);
    }

    void allowsForRoundingWhereLargeTermsCancel() {
        const std::string head = "input x float32[64,2]; weight k float32[2] 1 1000.001; weight l float32[2] 0 1000;";
        const Verification verification =
            verifyNets(parseNet(head + "a = Mul(x, k); b = Mul(x, l); y = Sub(a, b); output y"),
                       parseNet(head + "d = Sub(k, l); y = Mul(x, d); output y"));
        QVERIFY2(verification.outcome == Outcome::Passed, toString(verification).c_str());
        QVERIFY(verification.largestError > 1e-5);
    }

    void drawsDistinctSizesAndEmptyDims() {
        const auto lengthOf = [](const char* input) {
            return parseNet(fmt::format("input a float32[1,p]; input b float32[1,q]; y = Shape({}); output y", input));
        };
        QVERIFY(verifyNets(lengthOf("a"), lengthOf("b")).outcome == Outcome::Failed);

        const std::string head =
            "input x float32[1,seq]; input cache float32[1,old]; weight one int64[] 1; s = Shape(cache);"
            "z = Concat<axis=1>(cache, x);";
        const Verification verification = verifyNets(parseNet(head + "y = Identity(s); output y, z"),
                                                     parseNet(head + "y = Max(s, one); output y, z"));
        VERIFY_CONTAINS(verification.reason, "with old = 0");
    }

    void findsThatAMaskIsAsLongAsTwoOtherDims() {
        const Model model = parseNet(
            "input x float32[1,seq]; input cache float32[1,old]; input mask float32[1,all];"
            "k = Concat<axis=1>(cache, x); i = Identity(k); y = Mul(i, mask); output y");
        const Verification verification = optimizeVerified(model).verification;
        QVERIFY(verification.outcome == Outcome::Passed);
        QVERIFY(verification.runs >= 3);
    }

    void verifiesWithAnEmptyCache() {
        const Model model = parseNet(
            "input x float32[1,seq]; input cache float32[1,old]; i = Identity(cache);"
            "y = Concat<axis=1>(i, x); output y");
        const NamedTensors prompt{{"x", parseTensor("float32[1,3]")}, {"cache", parseTensor("float32[1,0]")}};
        QVERIFY(optimizeVerified(model, {}, {.samples = {prompt}}).verification.outcome == Outcome::Passed);
    }

    void drawsSmallVolumesAndImages() {
        const auto drawn = [](const char* net) { return drawInputs(*inferShapes(parseNet(net).graph)).at("x").dims(); };
        QCOMPARE(drawn("input x float32[n,2,d,h,w]; y = Relu(x); output y"), (Ints{1, 2, 32, 32, 32}));
        QCOMPARE(
            drawn("input x float32[1,1,h,w]; f = Flatten<axis=4>(x); t = Transpose(f); y = MatMul(f, t); output y"),
            (Ints{1, 1, 64, 64}));
    }

    void refusesInputsAndShapesThatDoNotRun() {
        const Model model = parseNet(
            "input x float32[n,m]; input i int64[1]; weight w float32[3,3]; p = MatMul(x, w);"
            "y = Gather(p, i); output y");
        const auto sample = [](const char* x, const char* index) {
            return NamedTensors{{"x", parseTensor(x)}, {"i", parseTensor(index)}};
        };
        const NamedTensors good = sample("float32[2,3]", "int64[1] 1");
        for (const NamedTensors& bad : {sample("float64[2,3]", "int64[1] 1"), sample("float32[2,4]", "int64[1] 1"),
                                        sample("float32[2,3]", "int64[1] 7"), NamedTensors{{"x", good.at("x")}}}) {
            VERIFY_ERROR(optimizeVerified(model, {}, {.samples = {bad, good}}), "sample 1");
            VERIFY_ERROR(optimizeVerified(model, {}, {.samples = {good, bad}}), "sample 2");
            VERIFY_ERROR(verifyNets(model, model, {.samples = {bad}}), "do not run");
        }
        OptimizeOptions fixing{.passes = {passNamed("fix-shapes")}};
        for (const char* hints : {"x,2,4", "x,2,3,float16", "x,3"}) {
            fixing.shapes = parseShapeHints(hints);
            VERIFY_ERROR(optimizeVerified(model, fixing, {.isOn = false}), "the given shapes do not run");
        }
        fixing.shapes = hintsFrom(good);
        VERIFY_ERROR(optimizeVerified(model, fixing, {.samples = {good, sample("float32[5,3]", "int64[1] 1")}}),
                     "does not take sample 2");
    }

    void blamesNoSampleForAnUnknownOp() {
        const Model model = parseNet(
            "input x float32[2]; input i int64[1]; a = Identity(x); g = Gather(a, i); y = my.Mystery(g); output y");
        const auto verify = [&](const char* index) {
            return optimizeVerified(model, {},
                                    {.samples = {{{"x", parseTensor("float32[2] 2 3")}, {"i", parseTensor(index)}}}})
                .verification;
        };
        QVERIFY(verify("int64[1] 1").outcome == Outcome::Partial);
        VERIFY_ERROR(verify("int64[1] 5"), "the given inputs do not run");
    }

    void pinsFollowTheirOpsAndPlansReplay() {
        const Model model = parseNet(
            "input x float32[1,2,3,3]; weight w float32[2,2,1,1]; i = Identity(x); c = Conv(i, w); n = Neg(c); y = "
            "Relu(n); output y");
        const Optimization none = optimize(model, {.passes = {}});
        const Optimization all = optimize(model);
        QVERIFY(all.origins == (Origins{{NodeId(1), NodeId(2)}, {NodeId(3)}}));
        Plan plan = carryPlan({.blockedPositions = {3}, .pins = {{{"c", "Conv"}, "cpu"}}}, none, all);
        QVERIFY(plan.pins == (Placement{{{"n", "Conv"}, "cpu"}}));
        QVERIFY(plan.blockedPositions == std::set{1});
        QCOMPARE(carryPlan(plan, all, none).pins.size(), size_t{2});

        plan.passes = recipeOf({.leftOut = {all.rewrites[0].key}});
        COMPARE_TEXT(opTypes(*replayPasses(plan, model).model.graph), "Identity Conv Relu");
        plan.passes = {"fold-constant"};
        VERIFY_ERROR(replayPasses(plan, model), "did you mean \"fold-constants\"");
    }

    void randomNetsKeepTheirAnswers() {
        size_t rewrites = 0;
        for (uint64_t seed = 0; seed < 300; ++seed) {
            const Format format = seed % 2 == 0 ? Format::Onnx : Format::Caffe2;
            const std::string net = NetDrawer(seed, format).draw();
            const Model model = parseNet(net, format);
            const Optimization result = optimize(model);
            const Model partial = result.upTo(seed % (result.rewrites.size() + 1)).model;
            const std::string mismatch = mismatchOf(model, result.model) + mismatchOf(model, partial);
            QVERIFY2(mismatch.empty(), (mismatch + " in " + net).c_str());
            QVERIFY2(result.model.graph->nodes.size() <= model.graph->nodes.size(), net.c_str());
            QVERIFY2(optimize(result.model).rewrites.empty(), net.c_str());
            rewrites += result.rewrites.size();
        }
        QVERIFY(rewrites > 1000);
    }

    void trapsKeepTheirAnswersUnverified() {
        SKIP_WITHOUT_SHARED();
        for (const auto& entry : std::filesystem::directory_iterator(sharedFolder() / "traps")) {
            if (!entry.is_directory()) continue;
            const Model model = loadModel(entry.path());
            const Model optimized = savedAndLoaded(optimize(model).model);
            for (const std::string& line : splitList(readTextFile(entry.path() / "inputs.txt"), '\n')) {
                const Verification verification = verifyNets(model, optimized, {.shapes = parseShapeHints(line)});
                QVERIFY2(verification.outcome == Outcome::Passed,
                         (entry.path().string() + ": " + toString(verification)).c_str());
            }
            QVERIFY(totalsOf(*inferShapes(optimized.graph)).weightBytes <=
                    2 * totalsOf(*inferShapes(model.graph)).weightBytes + 64);
        }
    }

    void theCommandReportsAndSaves() {
        const ScratchFolder folder;
        saveModel(parseNet("input x float32[n,2]; a = Identity(x); y = Relu(a); output y"), folder / "in.onnx");
        const ToolResult result = runKerf({"optimize", folder / "in.onnx", "-o", folder / "out.onnx", "--rewrites"});
        VERIFY_CONTAINS(result.output, "Removed Identity \"a\"");
        VERIFY_CONTAINS(result.output, "Verified on 2 sets");
        COMPARE_TEXT(opTypes(*loadModel(folder / "out.onnx").graph), "Relu");
        QCOMPARE(runKerf({"optimize", folder / "in.onnx", "-o", folder / "out.onnx", "--skip", "nothing"}).exitCode, 2);
    }
};

KERF_SUITE(VerifyTest);
#include "verify_test.moc"
