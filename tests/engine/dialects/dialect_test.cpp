#include "engine/ir/dialect.h"

#include "engine/api/model_io.h"
#include "engine/api/plugins.h"
#include "tests/support/nets.h"
#include "tests/support/programs.h"

using namespace kerf;
using namespace kerf::test;

/// A third format, which tests/plugins/toy_dialect.cpp adds with no other change.
class DialectTest : public QObject {
    Q_OBJECT

    static constexpr std::string_view text = "toy net\ninput x 2 3\nTwice y x\nPlus z y x\nTwice w z\noutput w\n";
    const ScratchFolder m_folder;
    const Path m_net = m_folder / "model/net.toy";
    const NamedTensors m_inputs = {{"x", parseTensor("float32[2,3] 1 2 3 -1 0 5")}};
    const Tensor m_expected = parseTensor("float32[2,3] 6 12 18 -6 0 30");

    static std::string printedBy(const std::vector<std::string>& arguments) {
        const ToolResult result = runKerf(arguments);
        return result.exitCode == 0 ? result.output : "failed: " + result.errors;
    }

private Q_SLOTS:
    void initTestCase() {
        qputenv("KERF_PLUGINS", (binaryFolder() / "libtoy_dialect.so").c_str());
        loadPlugins();
        create_directories(m_net.parent_path());
        writeFile(m_net, text);
    }

    void opensByContentAndRuns() {
        writeFile(m_folder / "misnamed.onnx", text);
        for (const Path& path : {m_net, m_net.parent_path(), m_folder / "misnamed.onnx"}) {
            const Model model = loadModel(path);
            COMPARE_TEXT(model.dialect->name(), "Toy");
            QCOMPARE(dialectOf(*model.graph), model.dialect);
            VERIFY_CLOSE(runNet(model, m_inputs)[0], m_expected);
        }
    }

    void savesOnlyAsItsOwnFormat() {
        const Model model = loadModel(m_net);
        COMPARE_TEXT(readFile(saveModel(model, m_folder / "copy.toy")), text);
        VERIFY_ERROR(saveModel(model, m_folder / "copy.onnx"), "the net is in Toy format");
        VERIFY_ERROR(saveModel(parseNet("input x; y = Relu(x); output y"), m_folder / "other.toy"), "in ONNX format");
    }

    void reachesTheCommandLine() {
        VERIFY_CONTAINS(printedBy({"ops"}), "Twice");
        VERIFY_CONTAINS(printedBy({"inspect", m_net, "--json"}), "\"format\": \"toy\"");
        VERIFY_CONTAINS(printedBy({"inspect", m_net}), "float32[2,3]");
        VERIFY_CONTAINS(printedBy({"profile", m_net, "--runs", "1"}), "Plus");
        VERIFY_CONTAINS(printedBy({"optimize", m_net, "-o", m_folder / "small.toy"}), "cannot rewrite a net in Toy");
    }

    void isCutIntoPartsThatChain() {
        const Path parts = m_folder / "parts";
        VERIFY_CONTAINS(printedBy({"partition", m_net, "--target", "any", "--block", "Plus", "-o", parts}), "3 groups");
        NamedTensors tensors = m_inputs;
        for (const char* name : {"part_0.toy", "part_1.toy", "part_2.toy"}) {
            const Model part = loadModel(parts / name);
            const auto nameOf = [&](ValueId value) { return part.graph->values[value].source; };
            NamedTensors fed;
            for (const ValueId input : part.graph->inputs) fed[nameOf(input)] = tensors.at(nameOf(input));
            tensors[nameOf(part.graph->outputs.at(0))] = runNet(part, fed).at(0);
        }
        VERIFY_CLOSE(tensors.at("w"), m_expected);

        VERIFY_CONTAINS(printedBy({"partition", m_net, "--target", "any", "-o", parts}), "1 group");
        QVERIFY(!exists(parts / "part_1.toy"));
    }

    void isNotReplacedByAnotherFile() {
        writeFile(m_folder / "kept.toy", text);
        VERIFY_CONTAINS(printedBy({"partition", m_net, "--save-plan", m_folder / "kept.toy"}), "would replace a net");
        COMPARE_TEXT(readFile(m_folder / "kept.toy"), text);
    }
};

KERF_SUITE(DialectTest);

#include "dialect_test.moc"
