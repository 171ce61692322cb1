#include "engine/api/model_io.h"
#include "engine/dialects/onnx/records.h"
#include "tests/engine/onnx/messages.h"
#include "tests/support/nets.h"
#include "tests/support/suite.h"

using namespace kerf;
using namespace kerf::test;

namespace {

const std::string ends = onnxValue("input", "x", "float32[2]") + onnxValue("output", "y");
const std::string addsWeight = ends + onnxNode("Add", "x,w", "y");

std::string externalWeight(std::string_view location, std::string_view entries = {}) {
    return fmt::format(
        "initializer {{ name: 'w' dims: 2 data_type: 1 data_location: 1 "
        "external_data {{ key: 'location' value: '{}' }} {} }} ",
        location, entries);
}

std::string bytesOf(const Tensor& tensor) {
    return {reinterpret_cast<const char*>(tensor.raw()), size_t(tensor.bytes())};
}

Tensor weightOf(const Model& model) { return model.graph->values[model.graph->findValue("w")].weight->load(); }

/// A copy of the graph, which the writer cannot tell from an edited one.
Model touched(Model model) {
    model.graph = std::make_shared<Graph>(*model.graph);
    return model;
}

}  // namespace

class OnnxFileTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void refusesBrokenNets_data() {
        QTest::addColumn<std::string>("graph");
        QTest::addColumn<std::string>("message");
        const auto row = [](const char* name, const std::string& graph, const std::string& message) {
            QTest::newRow(name) << graph << message;
        };
        row("cycle", ends + onnxNode("Add", "x,y", "t") + onnxNode("Relu", "t", "y"), "cycle");
        row("two producers", ends + onnxNode("Relu", "x", "y") + onnxNode("Abs", "x", "y"),
            "Abs \"y\": \"y\" is defined twice");
        row("undefined input", addsWeight, "Add \"y\": \"w\" is not an input");
        row("undefined output", ends, "the net's outputs: \"y\"");
        row("undefined capture", ends + onnxNode("If", "x", "y", onnxNested("then_branch", onnxValue("output", "z"))),
            "\"z\" is not");
        row("short weight", addsWeight + "initializer { name: 'w' dims: 2 data_type: 1 float_data: 1 }",
            "weight \"w\": it holds 4 bytes");
        row("short weight on disk",
            addsWeight + "initializer { name: 'w' dims: 4000 data_type: 7 raw_data: '" + std::string(8000, 'a') + "' }",
            "needs 32000");
        row("negative dim", addsWeight + "initializer { name: 'w' dims: -2 data_type: 1 }", "negative dim");
        row("missing data", addsWeight + externalWeight("gone.bin"), "gone.bin");
        row("data cut short", addsWeight + externalWeight("w.bin", "external_data { key: 'offset' value: '4' }"),
            "it holds 4 bytes");
        row("data above", addsWeight + externalWeight("sub/../../outside.bin"), "outside the model's folder");
        row("data through a link", addsWeight + externalWeight("link.bin"), "link that leads outside");
    }
    void refusesBrokenNets() {
        QFETCH(std::string, graph);
        QFETCH(std::string, message);
        const ScratchFolder folder;
        writeFile(folder / "outside.bin", std::string(8, '\0'));
        writeFile(folder / "net/w.bin", std::string(8, '\0'));
        create_symlink(folder / "outside.bin", folder / "net/link.bin");
        VERIFY_ERROR(loadModel(writeOnnx(folder / "net/model.onnx", graph)), message);
    }

    void refusesAnAbsoluteLocation() {
        const ScratchFolder folder;
        writeFile(folder / "w.bin", std::string(8, '\0'));
        VERIFY_ERROR(
            loadModel(writeOnnx(folder / "model.onnx", addsWeight + externalWeight((folder / "w.bin").string()))),
            "outside");
    }

    void followsTheLinksOfAHubCache() {
        const ScratchFolder folder;
        const Tensor weight = parseTensor("float32[2] 3 4");
        writeFile(folder / "blobs/b2", bytesOf(weight));
        writeOnnx(folder / "blobs/a1", addsWeight + externalWeight("model.onnx_data"));
        create_directories(folder / "snapshots/main");
        create_symlink(Path("../../blobs/a1"), folder / "snapshots/main/model.onnx");
        create_symlink(Path("../../blobs/b2"), folder / "snapshots/main/model.onnx_data");
        VERIFY_CLOSE(weightOf(loadModel(folder / "snapshots/main/model.onnx")), weight, 0);
    }

    void decodesWeights_data() {
        QTest::addColumn<std::string>("weight");
        QTest::addColumn<std::string>("expected");
        const auto row = [](const std::string& fields, const std::string& expected) {
            QTest::newRow(expected.c_str()) << "initializer { name: 'w' " + fields + " }" << expected;
        };
        row("dims: 2 data_type: 10 int32_data: [15360, 49152]", "float16[2] 1 -2");
        row("dims: 2 data_type: 16 int32_data: [16256, 49152]", "bfloat16[2] 1 -2");
        row("dims: 3 data_type: 22 int32_data: [248, 7]", "int4[3] -8 -1 7");
        row("dims: 3 data_type: 21 raw_data: '\\xF8\\x07'", "uint4[3] 8 15 7");
        row("dims: 2 data_type: 3 int32_data: [-3, 4]", "int8[2] -3 4");
        row("dims: 2 data_type: 12 uint64_data: [1, 4000000000]", "uint32[2] 1 4000000000");
        row("dims: 2 data_type: 9 raw_data: '\\x00\\x05'", "bool[2] 0 1");
        QTest::newRow("sparse")
            << std::string(
                   "sparse_initializer { dims: [2, 2] values { name: 'w' dims: 1 data_type: 1 float_data: 5 } "
                   "indices { dims: [1, 2] data_type: 7 int64_data: [1, 0] } }")
            << std::string("float32[2,2] 0 0 5 0");
    }
    void decodesWeights() {
        QFETCH(std::string, weight);
        QFETCH(std::string, expected);
        const ScratchFolder folder;
        QVERIFY(weightOf(loadModel(writeOnnx(folder / "read.onnx", addsWeight + weight))) == parseTensor(expected));
        saveModel(parseNet("weight w " + expected + "; output w"), folder / "made.onnx");
        QVERIFY(weightOf(loadModel(folder / "made.onnx")) == parseTensor(expected));
    }

    void sortsOpsAndSavesThemAsTheyWere() {
        const ScratchFolder folder;
        const std::string unknownField = "\xA0\x06\x07";
        writeFile(folder / "in.onnx",
                  onnxBytes(ends + onnxNode("Mystery", "t", "y", "domain: 'acme'") + onnxNode("Relu", "x", "t")) +
                      unknownField);
        const Model model = loadModel(folder / "in.onnx");
        COMPARE_TEXT(model.graph->nodes[0].type, "Relu");
        QVERIFY(model.graph->nodes[1].row == nullptr);
        saveModel(model, folder / "same.onnx");
        QVERIFY(holdEqualMessages(folder / "in.onnx", folder / "same.onnx"));
        saveModel(touched(model), folder / "edited.onnx");
        VERIFY_CONTAINS(onnxText(folder / "edited.onnx"), "100: 7");
        VERIFY_CONTAINS(onnxText(folder / "edited.onnx"), "opset_import { domain: \"acme\" version: 1 }");
    }

    void tellsDefaultsFromWeightsByIrVersion() {
        const ScratchFolder folder;
        const std::string graph = addsWeight + onnxValue("input", "w", "float32[1]") +
                                  "initializer { name: 'w' dims: 1 data_type: 1 float_data: 1 }";
        for (const int version : {3, 4}) {
            const Model model = loadModel(writeOnnx(folder / "in.onnx", graph, fmt::format("ir_version: {}", version)));
            saveModel(touched(model), folder / "out.onnx");
            QCOMPARE(model.graph->inputs.size(), size_t(version - 2));
            QCOMPARE(loadModel(folder / "out.onnx").graph->inputs.size(), size_t(version - 2));
        }
    }

    void savesNetsMadeInMemory() {
        const ScratchFolder folder;
        Model model = parseNet(
            "input x float32[batch,3,5,5]; weight w float32[64,3,3,3]\n"
            "t = Conv<pads=[1 1 1 1] auto_pad=NOTSET>(x, w); t = LeakyRelu<alpha=0.5>(t); output t",
            Format::Onnx, 21);
        model = onnx::withNodeMetadata(model, "layer", {"gpu", ""});
        model.arguments.push_back({"author", std::string("test")});
        saveModel(model, folder / "model.onnx");
        const Model read = loadModel(folder / "model.onnx");
        QCOMPARE(onnx::opsetOf(read), 21);
        COMPARE_TEXT(onnxMetadata(folder / "model.onnx", 0, "layer"), "gpu");
        COMPARE_TEXT(onnxMetadata(folder / "model.onnx", 1, "layer"), "");
        COMPARE_TEXT(*read.arguments.at(0).as<std::string>(), "test");
        COMPARE_TEXT(read.graph->values[read.graph->outputs[0]].source, "t");
        VERIFY_CLOSE(runNet(read)[0], runNet(model)[0], 0);
        QVERIFY(onnx::netText(read).size() < 3000);
    }

    void keepsExternalDataWithTheModel() {
        const ScratchFolder folder;
        const Tensor weight = parseTensor("float32[2,200]");
        writeFile(folder / "a/w.bin", bytesOf(weight));
        std::string stored = externalWeight("w.bin");
        stored.replace(stored.find("dims: 2"), 7, "dims: [2, 200]");
        const Model model = loadModel(writeOnnx(folder / "a/model.onnx", addsWeight + stored));

        saveModel(model, folder / "b/model.onnx");
        QVERIFY(holdEqualMessages(folder / "a/model.onnx", folder / "b/model.onnx"));
        writeFile(folder / "c/w.bin", "another model's");
        saveModel(model, folder / "c/model.onnx");
        COMPARE_TEXT(readFile(folder / "c/w.bin"), "another model's");
        saveModel(touched(loadModel(folder / "c/model.onnx")), folder / "c/model.onnx");
        VERIFY_CONTAINS(onnxText(folder / "c/model.onnx"), "model.onnx.data");
        for (const char* saved : {"b/model.onnx", "c/model.onnx"})
            VERIFY_CLOSE(weightOf(loadModel(folder / saved)), weight, 0);
    }
};

KERF_SUITE(OnnxFileTest);
#include "onnx_file_test.moc"
