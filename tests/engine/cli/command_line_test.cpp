#include <QJsonArray>
#include <QJsonDocument>
#include <QJsonObject>

#include "engine/api/model_io.h"
#include "engine/runtime/npy.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

class CommandLineTest : public QObject {
    Q_OBJECT

    ScratchFolder m_folder;
    std::string m_net = m_folder / "net.onnx";

    static QJsonDocument jsonOf(std::vector<std::string> arguments) {
        arguments.emplace_back("--json");
        return QJsonDocument::fromJson(QByteArray::fromStdString(runKerf(arguments).output));
    }

private Q_SLOTS:
    void initTestCase() {
        saveModel(parseNet("input in/x float32[n,2]; weight w float32[2,1] 1 10; m = MatMul(in/x, w); y = Relu(m); u = "
                           "Mystery(y); output y"),
                  m_net);
    }

    void inspects() {
        const QJsonDocument json = jsonOf({"inspect", m_net, "--max-batch", "4"});
        QCOMPARE(json["ops"], 3);
        QCOMPARE(json["unknown_ops"], QJsonArray{"Mystery"});
        QCOMPARE(json["nodes"][0]["inputs"], (QJsonArray{"in/x", "w"}));
        QCOMPARE(json["tensors"]["m"]["dims"], (QJsonArray{"n", 1}));
        QCOMPARE(json["tensors"]["m"]["bound"], (QJsonArray{4, 1}));
        QVERIFY(json["tensors"]["u"]["dims"].isNull());
        VERIFY_CONTAINS(runKerf({"inspect", m_net}).output, "Mystery \"u\": Kerf does not know this op");
    }

    void runsAndSavesInnerTensors() {
        writeTensorFolder(m_folder / "in", {{"in/x", parseTensor("float32[2,2] 1 2 3 -4")}});
        const ToolResult result =
            runKerf({"run", m_net, "--inputs", m_folder / "in", "--outputs", m_folder / "out", "--tensors", "m"});
        QVERIFY2(result.exitCode == 0, result.errors.c_str());
        VERIFY_CLOSE(readNpy(m_folder / "out/m.npy"), parseTensor("float32[2,1] 21 -37"));
        VERIFY_CLOSE(readNpy(m_folder / "out/y.npy"), parseTensor("float32[2,1] 21 0"));
    }

    void profiles() {
        const QJsonDocument json = jsonOf({"profile", m_net, "--runs", "2", "--device", "cpu"});
        QVERIFY(json["total_ms"].toDouble() > 0);
        QCOMPARE(json["ops"][0]["type"], "MatMul");
        QCOMPARE(json["ops"][0]["device"], "cpu");
    }

    void listsDevices() { QCOMPARE(jsonOf({"devices"})["devices"][0]["name"], "cpu"); }

    void drawsTheCutOfAPlan() {
        runKerf({"partition", m_net, "--target", "any", "--block", "Relu", "--save-plan", m_folder / "plan"});
        QCOMPARE(runKerf({"render", m_folder / "plan", "-o", m_folder / "plan.dot"}).exitCode, 0);
        VERIFY_CONTAINS(readFile(m_folder / "plan.dot"), "subgraph cluster");
    }

    void copesWithABrokenDot_data() {
        QTest::addColumn<QByteArray>("script");
        QTest::addColumn<int>("exitCode");
        QTest::addColumn<QString>("message");
        QTest::newRow("missing") << QByteArray() << 1 << "package graphviz";
        QTest::newRow("failing") << QByteArray("exit 1") << 1 << "without laying out the net";
        QTest::newRow("hanging until a signal")
            << QByteArray("kill -TERM $PPID; exec /bin/sleep 60") << -1 << "interrupted";
    }
    void copesWithABrokenDot() {
        QFETCH(QByteArray, script);
        QFETCH(int, exitCode);
        QFETCH(QString, message);
        const ScratchFolder tools;
        if (!script.isEmpty()) {
            writeFile(tools / "dot", "#!/bin/sh\n" + script.toStdString());
            permissions(tools / "dot", std::filesystem::perms::owner_all);
        }
        const QByteArray usual = qgetenv("PATH");
        qputenv("PATH", tools.path().c_str());
        const ToolResult result =
            runKerf({"render", sourceFolder() / "resources/samples/keyword_spotter", "-o", tools / "net.svg"});
        qputenv("PATH", usual);
        QCOMPARE(result.exitCode, exitCode);
        VERIFY_CONTAINS(result.errors, message.toStdString());
        QVERIFY(!exists(tools / "net.svg"));
    }

    void tellsBadInputFromWrongUsage() {
        const ToolResult missing = runKerf({"inspect", m_folder / "none.onnx"});
        QCOMPARE(missing.exitCode, 1);
        COMPARE_TEXT(missing.output, "");
        VERIFY_CONTAINS(missing.errors, "none.onnx");
        QCOMPARE(runKerf({"run", m_net, "--shapes", "in/x,1,3"}).exitCode, 1);
        QCOMPARE(runKerf({"inspect"}).exitCode, 2);
        QCOMPARE(runKerf({"run", m_net, "--threads", "many"}).exitCode, 2);
        QCOMPARE(runKerf({"run", m_net, "--precision", "fp8"}).exitCode, 2);
    }
};

KERF_SUITE(CommandLineTest);
#include "command_line_test.moc"
