#include "engine/api/model_io.h"
#include "engine/base/json.h"
#include "engine/base/text.h"
#include "engine/runtime/npy.h"
#include "tests/engine/cli/kerf_in_folder.h"
#include "tests/support/nets.h"
#include "tests/support/programs.h"

using namespace kerf;
using namespace kerf::test;

/// What the commands say and save when a check proves nothing, or an option would do nothing.
class VerdictsTest : public QObject {
    Q_OBJECT

    ScratchFolder m_folder;

    ToolResult kerf(std::string_view line) const { return runKerfIn(m_folder, line); }

private Q_SLOTS:
    void initTestCase() {
        const std::string head = "input x float32[n,4]; i = Identity(x); e = Exp(i);";
        saveModel(parseNet(head + "y = Tanh(e); output y"), m_folder / "good.onnx");
        saveModel(parseNet(head + "m = Neg(e); y = Log(m); output y"), m_folder / "nan.onnx");
        saveModel(parseNet(head + "m = Neg(e); y = Acosh(m); output y"), m_folder / "other_nan.onnx");
        saveModel(parseNet("input x float32[2,4]; y = Sub(x, x); output y", Format::Caffe2), m_folder / "zeros");
        writeTensorFolder(m_folder / "in", {{"x", parseTensor("float32[2,4]")}});
        writeTensorFolder(m_folder / "doubles", {{"x", parseTensor("float64[2,4]")}});
    }

    void saysWhereItSaved() {
        const std::string path = m_folder / "small/model.onnx";
        VERIFY_CONTAINS(kerf("optimize @good.onnx -o @small").output, "Saved as " + path);
        COMPARE_TEXT(parseJson(kerf("convert @small -o @small --json").output).at("output"), path);
    }

    void anUnverifiedResultNeverReplacesItsSource() {
        const std::string source = readFile(m_folder / "nan.onnx");
        std::filesystem::create_symlink(m_folder / "nan.onnx", m_folder / "link.onnx");
        VERIFY_CONTAINS(kerf("optimize @nan.onnx -o @nan.onnx").errors, "is the source");
        VERIFY_CONTAINS(kerf("optimize @nan.onnx -o @link.onnx").errors, "is the source");
        QVERIFY(readFile(m_folder / "nan.onnx") == source);
        QCOMPARE(kerf("optimize @nan.onnx -o @copy.onnx").exitCode, 0);

        QCOMPARE(kerf("convert @good.onnx -o @place/model.onnx").exitCode, 0);
        VERIFY_CONTAINS(kerf("optimize @place -o @place --no-verify").errors, "is the source");
        QCOMPARE(kerf("optimize @place -o @place --strict").exitCode, 0);
        QCOMPARE(loadModel(m_folder / "place").graph->nodes.size(), size_t{2});
    }

    void strictFailsWhatIsNotVerified_data() {
        QTest::addColumn<QString>("line");
        QTest::newRow("optimize") << "optimize @nan.onnx -o @out.onnx";
        QTest::newRow("convert") << "convert @zeros -o @out.onnx --shapes x,2,4";
        QTest::newRow("diff") << "diff @nan.onnx @other_nan.onnx --run";
        QTest::newRow("check") << "check @nan.onnx --device cpu";
    }
    void strictFailsWhatIsNotVerified() {
        QFETCH(QString, line);
        const ToolResult strict = kerf(line.toStdString() + " --strict --json");
        QCOMPARE(strict.exitCode, 1);
        VERIFY_CONTAINS(parseJson(strict.output).at("error"), "on every input that was tried");
        QVERIFY(!exists(m_folder / "out.onnx"));
        const ToolResult lenient = kerf(line.toStdString());
        QCOMPARE(lenient.exitCode, 0);
        VERIFY_CONTAINS(lowercase(lenient.output), "not verified: \"y\" is");
        remove(m_folder / "out.onnx");
    }

    void runsThatProveNothingDoNotExcuseADifference() {
        QCOMPARE(kerf("diff @nan.onnx @other_nan.onnx --run --check").exitCode, 1);
    }

    void savesNothingAfterBadInputs() {
        for (const char* options : {"--inputs @doubles", "--inputs @doubles --fix-shapes --no-verify", "--shapes x,2,5",
                                    "--shapes e,2,4", "--shapes x,3,4 --inputs @in"}) {
            QCOMPARE(kerf(fmt::format("optimize @good.onnx -o @out.onnx {}", options)).exitCode, 1);
            QVERIFY(!exists(m_folder / "out.onnx"));
        }
    }

    void saysThatMemoryRanOut() {
        if (qEnvironmentVariableIsSet("ASAN_OPTIONS") || qEnvironmentVariableIsSet("TSAN_OPTIONS"))
            QSKIP("the sanitizers need more address space than this test allows");
        saveModel(parseNet("input x float32[1]; weight s int64[1] 2000000000; e = Expand(x, s); y = Relu(e); output y"),
                  m_folder / "huge.onnx");
        const ToolResult result =
            runProgram("/bin/sh", {"-c", "ulimit -v 3000000; exec \"$@\"", "sh", binaryFolder() / "kerf", "optimize",
                                   m_folder / "huge.onnx", "--threads", "1", "-o", m_folder / "saved.onnx"});
        VERIFY_CONTAINS(result.output + result.errors, "Not verified: out of memory");
    }

    void refusesAnOptionWithNoEffect_data() {
        QTest::addColumn<QString>("line");
        for (const char* line :
             {"diff @good.onnx --run --precision fp16", "diff @good.onnx @nan.onnx --tolerance 0.1",
              "diff @good.onnx --device cpu --other-init @zeros", "run @good.onnx --device cpu --precision bf16",
              "run @good.onnx --inputs @in --max-batch 3", "check --device cpu --inputs @in",
              "check --device cpu --block Relu", "optimize @good.onnx -o @out.onnx --no-verify --tolerance 0.1",
              "optimize @good.onnx -o @out.onnx --no-verify --inputs @in",
              "optimize @good.onnx -o @out.onnx --passes remove-no-ops --max-growth 9",
              "convert @good.onnx -o @out.onnx --shapes x,2,4", "extract @good.onnx -o @out.onnx --max-batch 2",
              "profile @good.onnx --from @none --runs 2", "tune @good.onnx --devices cpu,fpga --estimate --threads 1",
              "split @good.onnx --parts 2 --block Exp", "ops --markdown"})
            QTest::newRow(line) << line;
    }
    void refusesAnOptionWithNoEffect() {
        QFETCH(QString, line);
        const ToolResult result = kerf(line.toStdString() + " --json");
        QCOMPARE(result.exitCode, 2);
        VERIFY_CONTAINS(parseJson(result.output).at("error"), "no effect");
        QVERIFY(!exists(m_folder / "out.onnx"));
    }

    void printsEachFailureAsOneJsonObject() {
        VERIFY_CONTAINS(parseJson(kerf("inspect @none.onnx --json").output).at("error"), "none.onnx");
        VERIFY_CONTAINS(parseJson(kerf("inspect --json").output).at("error"), "required");
        const Json cut = parseJson(kerf("partition @good.onnx --max-groups 0 --json").output);
        VERIFY_CONTAINS(cut.at("error"), "--max-groups is 0");
        QVERIFY(!cut.at("groups").empty());
    }
};

KERF_SUITE(VerdictsTest);
#include "verdicts_test.moc"
